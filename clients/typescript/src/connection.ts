import { Client, credentials, Metadata } from "@grpc/grpc-js";

/** PEM data for an `https://` server. */
export interface Tls {
  /** The authorities that vouch for the server. Default: Node's own list. */
  ca?: Buffer;
  /** The client's certificate chain, for mutual TLS. */
  cert?: Buffer;
  /** Its private key. */
  key?: Buffer;
}

export interface ClientOptions {
  /** `https://HOST:PORT`, `http://HOST:PORT` or `unix:PATH`. Default: RETAKE_SERVER. */
  server?: string;
  /** Default: RETAKE_TOKEN. */
  token?: string;
  /** Default: RETAKE_NAMESPACE. */
  namespace?: string;
  tls?: Tls;
  /** For how long a call is sent again while the server is away. Default: a minute. */
  patienceMs?: number;
}

const CHANNEL_OPTIONS = {
  // A watch may be silent for hours, so only pings tell that its server is gone.
  "grpc.keepalive_time_ms": 30_000,
  "grpc.max_reconnect_backoff_ms": 2_000,
};

export function connect({ server = process.env.RETAKE_SERVER ?? "", tls }: ClientOptions): Client {
  const target = /^unix:./.test(server) ? server : /^https?:\/\/([^/]+)\/?$/.exec(server)?.[1];
  if (!target) {
    const forms = "https://HOST:PORT, http://HOST:PORT or unix:PATH";
    throw new TypeError(`give a server, or set RETAKE_SERVER, as ${forms}, not "${server}"`);
  }
  if (server.startsWith("https:")) {
    return new Client(target, credentials.createSsl(tls?.ca, tls?.key, tls?.cert), CHANNEL_OPTIONS);
  }
  if (tls) throw new TypeError(`\`tls\` needs an https:// server, not "${server}"`);
  return new Client(target, credentials.createInsecure(), CHANNEL_OPTIONS);
}

export function headers(options: ClientOptions): Metadata {
  const { token = process.env.RETAKE_TOKEN, namespace = process.env.RETAKE_NAMESPACE } = options;
  const metadata = new Metadata();
  if (token) metadata.set("authorization", `Bearer ${token.trim()}`);
  if (namespace) metadata.set("retake-namespace", namespace);
  return metadata;
}
