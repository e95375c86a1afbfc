/** `fetchUrl` with the limits of a source, and with failures that have a reason. */
import { createHash } from "node:crypto";
import type { Socket } from "node:net";
import { messageOf, ReconcileError } from "../api/failure.ts";
import { machineRoots } from "../kube/http/trust.ts";
import { type AddressRule, refusePrivate } from "./address.ts";
import { connect, type Download, DownloadTooLargeError, type Fetched, type FetchOptions, fetchUrl } from "./http.ts";
import type { Confinable } from "./scope.ts";

export const maxDownloadBytes = 20 * 1024 * 1024;

export type RequestOptions = Omit<FetchOptions, "timeoutMs" | "maxBytes"> & Access & { readonly maxBytes?: number };

/** How to sign in to a server, and whom to trust. Caches are keyed by it, so none serves what its asker could not fetch. */
export type Access = Pick<FetchOptions, "credentials" | "ca" | "insecureSkipVerify" | "passCredentialsAll"> &
  Confinable & {
    /** The host of a registry's token service that may have the credentials, whatever its domain. */
    readonly tokenService?: string;
  };

export class Downloader {
  constructor(
    private readonly defaults: Omit<FetchOptions, "maxBytes">,
    private readonly confinedRule: AddressRule = refusePrivate(),
  ) {}

  /** Resolves with any final answer, whatever its status. */
  async request(url: string, options: RequestOptions = {}): Promise<Download> {
    // Beside the public ones: a private server may send us on to a public store.
    const ca = options.ca && `${options.ca}\n${machineRoots()}`;
    const rule = options.confined && { addressRule: this.confinedRule };
    try {
      return await fetchUrl(url, { ...this.defaults, maxBytes: maxDownloadBytes, ...options, ...rule, ca });
    } catch (cause) {
      const isTooLarge = cause instanceof Error && cause.cause instanceof DownloadTooLargeError;
      throw new ReconcileError(isTooLarge ? "TooLarge" : "SourceUnavailable", messageOf(cause), { cause });
    }
  }

  /** A bare connection, for another protocol. */
  connect(url: URL, { confined }: Confinable): Promise<Socket> {
    const { timeoutMs: idleMs, env } = this.defaults;
    return connect(url, { idleMs, env, ...(confined && { addressRule: this.confinedRule }) });
  }

  async get(url: string, options?: RequestOptions): Promise<Buffer> {
    return bodyOf(await this.request(url, options), url);
  }
}

/** Even a 404 is worth retrying: nothing tells us when the file is published. */
export class StatusError extends ReconcileError {
  constructor(
    readonly status: number,
    url: string,
  ) {
    const advice = status === 401 || status === 403 ? "; check the credentials" : "";
    super("SourceUnavailable", `${describeUrl(url)} answered HTTP ${status}${advice}`);
  }
}

export function bodyOf({ status, body }: Fetched, url: string): Buffer {
  if (status === 200) return body;
  throw new StatusError(status, url);
}

/** Without the user, the password and the query, any of which may be secret. */
export function describeUrl(address: string): string {
  if (!URL.canParse(address)) return "(not a valid URL)";
  const { protocol, host, pathname } = new URL(address);
  return host ? `${protocol}//${host}${pathname}` : "(not a valid URL)";
}

/** As it was written, but for a login over HTTP, where even the user may be a token. */
export function withoutLogin(address: string): string {
  return address.replace(/^((?:git\+)?https?:\/\/|oci:\/\/)[^/]*@/i, "$1");
}

/** `digest` is `ALGORITHM:HEX`. A mismatch may be a publication that is half done, so it is worth retrying. */
export function checkDigest(bytes: Uint8Array, digest: string, origin: string): void {
  const [, algorithm, expected] = /^(sha256|sha384|sha512):([0-9a-f]+)$/i.exec(digest) ?? [];
  if (!algorithm || !expected) {
    throw new ReconcileError("SourceInvalid", `${origin}: its digest must be SHA-256, SHA-384 or SHA-512`);
  }
  const actual = createHash(algorithm).update(bytes).digest("hex");
  if (actual === expected.toLowerCase()) return;
  throw new ReconcileError(
    "SourceUnavailable",
    `${origin}: the download has digest ${algorithm}:${actual}, not ${digest}`,
  );
}

export function requireHttp(address: string): URL {
  if (/^https?:\/\//i.test(address) && URL.canParse(address)) return new URL(address);
  throw new ReconcileError("InvalidSpec", `${describeUrl(address)} must be an http, https or oci URL`);
}
