/** JSON calls to one API server: credentials, deadlines, 429s, and a typed error for everything else. */
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import { messageOf } from "../../api/failure.ts";
import type { Endpoint } from "../endpoint.ts";
import { ApiError, ConnectionError, ResponseTooLargeError, SilenceError } from "../errors.ts";
import { announce, type Verb } from "../traffic.ts";
import { BodyTooLargeError, maxBodyBytes, readLines, readText } from "./body.ts";
import { Concurrency } from "./concurrency.ts";
import { type HttpRequest, type HttpResponse, NotProcessedError } from "./message.ts";
import { Transport } from "./transport.ts";

export interface ClientOptions {
  /** The deadline of each request, connecting included. 30 s by default. */
  readonly timeoutMs?: number;
  /** How often a connection is pinged; it has half as long to answer. 30 s by default. */
  readonly pingIntervalMs?: number;
  readonly userAgent?: string;
  /** Called on every 401, before the request fails. */
  readonly onUnauthorized?: () => void;
  /** Asked whenever the last request ends. By default the connection stays open for the next. */
  readonly mayStayConnected?: () => boolean;
  /**
   * For a workload cluster, shared by all its identities. With it, a request that is throttled gets more time while
   * the server is completing others.
   */
  readonly concurrency?: Concurrency;
}

export interface CallOptions {
  /** An aborted call rejects with the signal's reason. */
  readonly signal?: AbortSignal;
  readonly timeoutMs?: number;
}

interface Call {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Where the method does not tell. */
  readonly verb?: Verb;
  readonly path: string;
  readonly accept?: string;
  readonly contentType?: string;
  readonly body?: unknown;
}

interface Deadline {
  readonly signal: AbortSignal;
  /** Whether there is time to wait so long. It may put the deadline off to make some. */
  allows(waitMs: number): boolean;
  /** Puts a limit on silence in place of whatever time was left. */
  restart(silenceMs: number): void;
}

const verbs = { GET: "get", POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" } as const;

const maxResends = 3;
const minThrottleMs = 50;
const maxExtensions = 4;
/** Long enough that the requests of one reconcile, sent one after another, share a connection. */
const lingerMs = 2000;

export class Requester {
  readonly concurrency: Concurrency;
  readonly #endpoint: Endpoint;
  readonly #options: ClientOptions;
  readonly #timeoutMs: number;
  readonly #prefix: string;
  readonly #transport: Transport;
  readonly #inFlight = new Set<(reason: unknown) => void>();
  #state: "open" | "retired" | "closed" = "open";
  #linger: NodeJS.Timeout | undefined;

  constructor(endpoint: Endpoint, options: ClientOptions) {
    const { timeoutMs = 30_000, pingIntervalMs = 30_000 } = options;
    this.concurrency = options.concurrency ?? new Concurrency();
    this.#endpoint = endpoint;
    this.#options = options;
    this.#timeoutMs = timeoutMs;
    this.#prefix = new URL(endpoint.server).pathname.replace(/\/$/, "");
    this.#transport = new Transport(endpoint, { timeoutMs, pingIntervalMs });
  }

  get isOpen(): boolean {
    return this.#state === "open";
  }

  json<R>(call: Call, options: CallOptions): Promise<R> {
    return this.#withDeadline(options, async (deadline) => {
      const { body } = await this.#send(call, deadline);
      return parse(await readText(body)) as R;
    });
  }

  /** Hands over one JSON value per line until the server ends the response. Too long a pause is a SilenceError. */
  stream(call: Call, options: CallOptions, silenceMs: number, onValue: (value: unknown) => void): Promise<void> {
    return this.#withDeadline(options, async (deadline) => {
      const { body } = await this.#send(call, deadline);
      deadline.restart(silenceMs);
      await readLines(body, (line) => {
        deadline.signal.throwIfAborted();
        deadline.restart(silenceMs);
        if (line.trim() !== "") onValue(parse(line));
      });
    });
  }

  /** Sends another program's request with our credentials. `receive` is given the response, whatever its status. */
  forward(
    request: HttpRequest,
    options: CallOptions,
    receive: (response: HttpResponse) => Promise<void>,
  ): Promise<void> {
    return this.#withDeadline(options, async ({ signal }) => {
      const { login } = this.#endpoint;
      const headers = { ...request.headers, ...(await login.credentials()).headers };
      const send = (): Promise<HttpResponse> =>
        this.#transport.send({ ...request, path: this.#prefix + request.path, headers }, signal);
      const shouldRetry = ({ error }: { error: Error }): boolean => error instanceof NotProcessedError;
      const response = await pRetry(send, { retries: maxResends, minTimeout: 0, shouldRetry });
      if (response.status === 401) login.invalidate();
      await receive(response);
    });
  }

  close(): void {
    this.#state = "closed";
    for (const abort of this.#inFlight) abort(this.#failure("the client was closed"));
    this.#transport.disconnect();
  }

  closeWhenIdle(): void {
    if (this.#state === "open") this.#state = "retired";
    this.#disconnectIfSpare();
  }

  #disconnectIfSpare(): void {
    if (this.#state === "closed" || this.#inFlight.size > 0) return;
    if (this.#state === "open" && (this.#options.mayStayConnected?.() ?? true)) return;
    clearTimeout(this.#linger);
    this.#linger = setTimeout(() => this.#transport.disconnect(), lingerMs).unref();
  }

  async #send(call: Call, deadline: Deadline): Promise<HttpResponse> {
    const { signal } = deadline;
    const body = call.body === undefined ? undefined : serialize(call.body);
    const request = { type: "request", server: this.#endpoint.server, verb: call.verb ?? verbs[call.method] } as const;
    for (let resends = 0, wasThrottled = false; ; ) {
      const credentials = await this.#endpoint.login.credentials();
      const headers = {
        ...credentials.headers,
        "user-agent": this.#options.userAgent ?? "fleetwright",
        accept: call.accept ?? "application/json",
        ...(body !== undefined && {
          "content-type": call.contentType ?? "application/json",
          "content-length": String(Buffer.byteLength(body)),
        }),
      };
      let response: HttpResponse;
      try {
        const message = { method: call.method, path: this.#prefix + call.path, headers, body };
        response = await this.concurrency.pace(() => this.#transport.send(message, signal), wasThrottled);
      } catch (error) {
        if (error instanceof NotProcessedError && resends++ < maxResends) continue;
        const isCalledOff = this.#state === "closed" || (signal.aborted && !(signal.reason instanceof ConnectionError));
        if (!isCalledOff) announce(request);
        throw error;
      }
      announce({ ...request, code: response.status });
      if (response.status >= 200 && response.status < 300) return response;

      const refusal = ApiError.fromResponse(response.status, await readText(response.body));
      if (refusal.code === 401) {
        this.#endpoint.login.invalidate();
        this.#options.onUnauthorized?.();
      }
      const waitMs = retryAfterMs(response);
      // A server error may have come after a write took effect, so only a read is sent again on its invitation.
      const isInvited = refusal.code >= 500 && call.method === "GET" && "retry-after" in response.headers;
      if (!(refusal.code === 429 || isInvited) || !deadline.allows(waitMs)) throw refusal;
      wasThrottled = refusal.code === 429 && this.#options.concurrency !== undefined;
      await sleep(waitMs, undefined, { signal });
    }
  }

  /** Rejects the moment the call is aborted or late, whatever `work` is waiting for. */
  async #withDeadline<R>(options: CallOptions, work: (deadline: Deadline) => Promise<R>): Promise<R> {
    const { signal, timeoutMs = this.#timeoutMs } = options;
    signal?.throwIfAborted();
    if (this.#state === "closed") throw this.#failure("the client was closed");

    const controller = new AbortController();
    const abort = (reason: unknown): void => controller.abort(reason);
    const onCallerAbort = (): void => abort(signal?.reason);
    let timer: NodeJS.Timeout | undefined;
    const failAfter = (ms: number, failure: () => Error): void => {
      clearTimeout(timer);
      timer = setTimeout(() => {
        abort(failure());
        this.#transport.check();
      }, ms);
    };
    const restart = (ms: number): void => failAfter(ms, () => new SilenceError(this.#endpoint.server, ms));

    let at = 0;
    let successes = 0;
    const begin = (waitMs: number): void => {
      at = performance.now() + waitMs + timeoutMs;
      ({ successes } = this.concurrency);
      failAfter(waitMs + timeoutMs, () => this.#failure(`no answer within ${timeoutMs / 1000} s`));
    };
    let extensions = this.#options.concurrency && options.timeoutMs === undefined ? maxExtensions : 0;
    const allows = (waitMs: number): boolean => {
      // Half is kept in hand, for the request's turn to come and for its answer.
      const isShort = performance.now() + waitMs >= at - timeoutMs / 2;
      if (isShort && waitMs < 2 * timeoutMs && this.concurrency.successes > successes && extensions-- > 0)
        begin(waitMs);
      return performance.now() + waitMs < at;
    };

    begin(0);
    clearTimeout(this.#linger);
    this.#inFlight.add(abort);
    // One shutdown signal is shared by every call in flight, which Node would report as a leak.
    if (signal) setMaxListeners(0, signal);
    signal?.addEventListener("abort", onCallerAbort);
    try {
      return await new Promise<R>((resolve, reject) => {
        controller.signal.addEventListener("abort", () => reject(controller.signal.reason));
        work({ signal: controller.signal, allows, restart }).then(resolve, (error) => reject(this.#classify(error)));
      });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", onCallerAbort);
      this.#inFlight.delete(abort);
      this.#disconnectIfSpare();
    }
  }

  #classify(error: unknown): Error {
    if (error instanceof ApiError) return error;
    if (error instanceof BodyTooLargeError) return new ResponseTooLargeError(this.#endpoint.server, maxBodyBytes);
    // A name with several addresses fails with one error for each, and no message of its own.
    const cause: unknown = error instanceof AggregateError ? error.errors[0] : error;
    return this.#failure(messageOf(cause).trim().slice(0, 500), { cause });
  }

  #failure(problem: string, options?: ErrorOptions): ConnectionError {
    return new ConnectionError(this.#endpoint.server, problem, options);
  }
}

function retryAfterMs({ headers }: HttpResponse): number {
  const seconds = Number(headers["retry-after"]);
  return Math.max(Number.isFinite(seconds) ? seconds * 1000 : 1000, minThrottleMs);
}

/** The server reads an apply as YAML, which refuses these characters or folds them as line breaks unless escaped. */
const unsafeInYaml = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

function serialize(body: unknown): string {
  return JSON.stringify(body).replace(unsafeInYaml, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's message quotes the text, which may be a Secret.
    throw new Error("the answer is not JSON, or was cut short");
  }
}
