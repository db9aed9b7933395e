"""Where the server is, and what to show it."""

import os
from dataclasses import dataclass, field

import grpc

_OPTIONS: list[tuple[str, int | str]] = [
    # A watch may be silent for hours, so only pings tell that its server is gone.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_reconnect_backoff_ms", 2_000),
]


@dataclass(frozen=True)
class Tls:
    """PEM data for an `https://` server."""

    ca: bytes | None = None
    """The authorities that vouch for the server. Default: gRPC's own list."""

    cert: bytes | None = None
    """The client's certificate chain, for mutual TLS."""

    key: bytes | None = field(default=None, repr=False)
    """Its private key."""


class Connection:
    def __init__(
        self, server: str | None, token: str | None, namespace: str | None, tls: Tls | None
    ) -> None:
        server = server or os.environ.get("RETAKE_SERVER", "")
        token = (token or os.environ.get("RETAKE_TOKEN", "")).strip()
        namespace = namespace or os.environ.get("RETAKE_NAMESPACE", "")

        scheme, _, rest = server.partition(":")
        self.options = list(_OPTIONS)
        if scheme == "unix" and rest:
            self.target = server
            self.options.append(("grpc.default_authority", "localhost"))
        elif scheme in ("http", "https") and rest.startswith("//") and rest.strip("/"):
            self.target = rest.strip("/")
        else:
            raise ValueError(
                "give a server, or set RETAKE_SERVER, as https://HOST:PORT, http://HOST:PORT "
                f"or unix:PATH, not {server!r}"
            )

        self.credentials = None
        if scheme == "https":
            tls = tls or Tls()
            self.credentials = grpc.ssl_channel_credentials(tls.ca, tls.key, tls.cert)
        elif tls:
            raise ValueError(f"`tls` needs an https:// server, not {server!r}")

        headers = {"authorization": token and f"Bearer {token}", "retake-namespace": namespace}
        self.metadata = tuple((name, value) for name, value in headers.items() if value)
