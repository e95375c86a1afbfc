/** A request and its response, the same for both versions of HTTP. */
import type { IncomingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import type { RequestHeaders } from "../endpoint.ts";

export interface HttpRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: RequestHeaders;
  readonly body?: string | Uint8Array;
}

export interface HttpResponse {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Readable;
}

/** The request had no effect, so it is safe to send again. */
export class NotProcessedError extends Error {
  constructor() {
    super("the server closed the connection without taking the request");
  }
}
