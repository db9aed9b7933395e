"""gRPC failures, as exceptions that say what was wrong."""

from collections.abc import Iterable
from typing import cast

import grpc
from google.rpc.error_details_pb2 import BadRequest
from google.rpc.status_pb2 import Status


class RetakeError(Exception):
    """A call failed, and trying again did not help or would not."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


class InvalidRequestError(RetakeError):
    """The server refused a plan, or another part of a request."""

    field: str = ""
    """The field at fault, such as `tasks[1].needs[0]`. Empty if no single one is."""

    description: str = ""
    """What is wrong with it."""


def explain(failure: grpc.RpcError) -> RetakeError:
    code, message = failure.code(), failure.details() or ""
    if code != grpc.StatusCode.INVALID_ARGUMENT:
        return RetakeError(code, message)
    error = InvalidRequestError(code, message)
    error.description = message
    trailers = cast("Iterable[tuple[str, str | bytes]]", failure.trailing_metadata() or ())
    for key, value in trailers:
        if key == "grpc-status-details-bin" and isinstance(value, bytes):
            for detail in Status.FromString(value).details:
                bad = BadRequest()
                if detail.Unpack(bad) and bad.field_violations:
                    error.field = bad.field_violations[0].field
                    error.description = bad.field_violations[0].description
    return error
