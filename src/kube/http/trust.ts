/** Which certificate authorities a connection trusts. */
import { X509Certificate } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type ConnectionOptions, createSecureContext, rootCertificates, type SecureContext } from "node:tls";

interface Roots {
  readonly variables: string;
  readonly pem: string;
  context?: SecureContext;
}

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

let known: Roots | undefined;

/** As in Go, any trusted certificate ends a chain. Left to itself, Node goes on to look for a self-signed one. */
export function withTrust(tls: ConnectionOptions): ConnectionOptions {
  const allowPartialTrustChain = true;
  if (tls.ca) return { ...tls, allowPartialTrustChain };
  if (!process.env.SSL_CERT_FILE && !process.env.SSL_CERT_DIR) return tls;
  const roots = loadRoots();
  if (tls.cert) return { ...tls, ca: roots.pem, allowPartialTrustChain };
  // Shared, because each new context would parse every root again.
  roots.context ??= createSecureContext({ ca: roots.pem, allowPartialTrustChain });
  return { ...tls, secureContext: roots.context };
}

/** As PEM: the public authorities, and those that Go's variables or Node's add. */
export function machineRoots(): string {
  return loadRoots().pem;
}

function loadRoots(): Roots {
  const { SSL_CERT_FILE = "", SSL_CERT_DIR = "", NODE_EXTRA_CA_CERTS = "" } = process.env;
  const variables = JSON.stringify([SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS]);
  if (known?.variables === variables) return known;
  const listed = SSL_CERT_DIR.split(delimiter).flatMap(
    (directory) => attempt(() => readdirSync(directory).map((name) => join(directory, name))) ?? [],
  );
  const found = [SSL_CERT_FILE, NODE_EXTRA_CA_CERTS, ...listed].flatMap(
    (path) => attempt(() => readFileSync(path, "utf8").match(CERTIFICATE)) ?? [],
  );
  // Node would stop reading at a damaged one.
  const sound = [...new Set(found)].filter((pem) => attempt(() => new X509Certificate(pem)));
  known = { variables, pem: [...sound, ...rootCertificates].join("\n") };
  return known;
}

/** Go and Node both pass over what they cannot read here, and machines have stale values that rely on it. */
function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
