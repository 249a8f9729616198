import { readFileSync } from "node:fs";
import { isIP, isIPv4 } from "node:net";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { credentials, Metadata, type ChannelCredentials, type ClientOptions } from "@grpc/grpc-js";

export interface Config {
  /** host:port */
  address: string;
  token: string;
  /** Paths of PEM files. The link is TLS if one is set, and always beyond loopback. */
  ca?: string;
  cert?: string;
  key?: string;
  /** How long to keep trying while the orchestrator is away; 20 s by default. */
  patienceMs?: number;
  /** The deadline of each call but `watch`; 300 s by default. */
  timeoutMs?: number;
}

/** Reads CREWLINE_ADDRESS, CREWLINE_TOKEN and CREWLINE_TLS_CA, _CERT and _KEY. */
export function configFromEnv(): Config {
  const { env } = process;
  return {
    address: env.CREWLINE_ADDRESS ?? "",
    token: env.CREWLINE_TOKEN ?? "",
    ca: env.CREWLINE_TLS_CA,
    cert: env.CREWLINE_TLS_CERT,
    key: env.CREWLINE_TLS_KEY,
  };
}

/** What a generated client's constructor takes. */
export function channelFor({ address, ca, cert, key }: Config): [string, ChannelCredentials, ClientOptions] {
  const [, bracketed, host = bracketed] = /^(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):\d{1,5}$/.exec(address) ?? [];
  if (!host) throw new TypeError(`"${address}" is not an address; set CREWLINE_ADDRESS to host:port`);
  if (!cert !== !key) throw new TypeError("a client certificate needs both CREWLINE_TLS_CERT and CREWLINE_TLS_KEY");
  const loopback = host === "localhost" || host === "::1" || (isIPv4(host) && host.startsWith("127."));
  const read = (path?: string) => (path ? readFileSync(path) : null);
  const verify = { checkServerIdentity: (_: string, shown: PeerCertificate) => checkServerIdentity(host, shown) };
  const plain = loopback && !ca && !cert;
  return [
    `dns:${address}`,
    plain ? credentials.createInsecure() : credentials.createSsl(read(ca), read(key), read(cert), verify),
    {
      // A run carries the results of all its steps, each of up to 16 MiB.
      "grpc.max_receive_message_length": -1,
      "grpc-node.max_session_memory": Number.MAX_SAFE_INTEGER,
      "grpc.keepalive_time_ms": 20_000,
      "grpc.keepalive_timeout_ms": 20_000,
      "grpc.initial_reconnect_backoff_ms": 200,
      "grpc.max_reconnect_backoff_ms": 1000,
      "grpc.dns_min_time_between_resolutions_ms": 1000,
      // Node objects to an IP address as the TLS server name. `verify` still holds the certificate to `host`.
      ...(isIP(host) && !plain && { "grpc.ssl_target_name_override": "unnamed.invalid" }),
      "grpc.enable_http_proxy": loopback ? 0 : 1,
    },
  ];
}

export function metadataFor({ token }: Config): Metadata {
  // Checked here because gRPC's own complaint would quote the token.
  if (!/^[!-~]+$/.test(token.trim())) {
    throw new TypeError("the token is missing or malformed; set CREWLINE_TOKEN to what `crewline token` prints");
  }
  const metadata = new Metadata();
  metadata.set("authorization", `Bearer ${token.trim()}`);
  return metadata;
}
