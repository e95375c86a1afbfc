/** How a request to an API server fails: with an answer, or without one. */
import type { V1Status, V1StatusCause, V1StatusDetails } from "@kubernetes/client-node";
import type { Json } from "../api/resources/builtin.ts";
import { shorten } from "../api/wording.ts";

type StatusCause = V1StatusCause;
type StatusDetails = Pick<V1StatusDetails, "name" | "kind" | "group">;

/** A failed `Status` object. */
export type Status = Json<V1Status> & { readonly code: number };

const maxMessageLength = 2000;
const maxForeignBodyLength = 120;

/** The server answered, and refused. Its message may quote values from the request. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly code: number;
  /** Empty when the answer did not come from Kubernetes. */
  readonly reason: string;
  readonly causes: readonly StatusCause[];
  readonly details?: StatusDetails;

  constructor({ code, reason = "", message, details }: Status) {
    super(shorten(message || `the server answered HTTP ${code}`, maxMessageLength));
    this.code = code;
    this.reason = reason;
    this.causes = Array.isArray(details?.causes) ? details.causes : [];
    this.details = details ? { name: details.name, kind: details.kind, group: details.group } : undefined;
  }

  /** Reads the body of a failed response, which a proxy or load balancer may have written. */
  static fromResponse(code: number, body: string): ApiError {
    const status = parseStatus(body);
    if (status) return new ApiError({ ...status, code });
    const excerpt = shorten(body, maxForeignBodyLength).replace(/\s+/g, " ").trim();
    return new ApiError({ code, message: excerpt && `the server answered HTTP ${code}: ${excerpt}` });
  }
}

/** No usable answer came: refused, TLS failed, reset or past the deadline. A write may still have happened. */
export class ConnectionError extends Error {
  override readonly name = "ConnectionError";

  constructor(
    readonly server: string,
    problem: string,
    options?: ErrorOptions,
  ) {
    super(`request to ${server} failed: ${problem}`, options);
  }
}

export class ResponseTooLargeError extends ConnectionError {
  constructor(server: string, maxBytes: number) {
    super(server, `the answer is larger than ${maxBytes} bytes`);
  }
}

export class SilenceError extends ConnectionError {
  constructor(server: string, ms: number) {
    super(server, `the stream carried nothing for ${ms / 1000} s`);
  }
}

/** The server is behind a version that it once gave out. This is our own finding, worded as an expiry. */
export class RewoundError extends ApiError {
  constructor(from: string, to: string) {
    super({ code: 410, message: `resource versions went back from ${from} to ${to}, as after a restore of etcd` });
  }
}

export function isNotFound(error: unknown): boolean {
  return hasCode(error, 404);
}

/** Any 409: a stale resourceVersion, a failed precondition, or a name that is taken. */
export function isConflict(error: unknown): boolean {
  return hasCode(error, 409);
}

export function isUnauthorized(error: unknown): boolean {
  return hasCode(error, 401);
}

export function isMethodNotAllowed(error: unknown): boolean {
  return hasCode(error, 405);
}

export function isInvalid(error: unknown): boolean {
  return hasCode(error, 422);
}

export function isNamespaceTerminating(error: unknown): boolean {
  return hasCause(error, "NamespaceTerminating");
}

/** The server cannot continue a watch or a paged list from the version it was given. */
export function isExpired(error: unknown): boolean {
  return hasCode(error, 410) || hasCause(error, "ResourceVersionTooLarge");
}

export function isTooLarge(error: unknown): boolean {
  // etcd's limits come back as a 500 with no reason, so only the text tells them from a passing fault.
  return hasCode(error, 413) || (hasCode(error, 500) && /request is too large|larger than max/.test(error.message));
}

/** A UID precondition showed that another object has the name. Only the text tells this 409 from others. */
export function isUidMismatch(error: unknown): boolean {
  return hasCode(error, 409) && /UID in (the )?precondition/.test(error.message);
}

function hasCode(error: unknown, code: number): error is ApiError {
  return error instanceof ApiError && error.code === code;
}

function hasCause(error: unknown, reason: string): boolean {
  return error instanceof ApiError && error.causes.some((cause) => cause.reason === reason);
}

function parseStatus(body: string): Status | undefined {
  try {
    const parsed = JSON.parse(body) as Status & { readonly kind?: string };
    return parsed.kind === "Status" && typeof (parsed.message ?? "") === "string" ? parsed : undefined;
  } catch {
    return undefined;
  }
}
