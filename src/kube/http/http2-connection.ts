/** One HTTP/2 connection, which drops itself when the server stops answering pings. */
import { type ClientHttp2Session, connect, constants } from "node:http2";
import type { Socket } from "node:net";
import { type HttpRequest, type HttpResponse, NotProcessedError } from "./message.ts";

/** The default window of 64 KiB would cost a round trip for every 64 KiB of a large list. */
const windowBytes = 4 * 1024 * 1024;
/** A cap in megabytes, not an allocation. At the default of 10, a burst of large writes resets streams. */
const maxSessionMemory = 512;
const resetCheckMs = 500;

export class Http2Connection {
  /** Settles once the server has said how many streams it allows. */
  readonly ready: Promise<void>;
  readonly #socket: Socket;
  readonly #session: ClientHttp2Session;
  readonly #pingTimeoutMs: number;
  #pingDeadline: NodeJS.Timeout | undefined;
  #resetCheck: NodeJS.Timeout | undefined;
  #unanswered = 0;
  #maxStreams = 0;
  #streams = 0;
  #isRetired = false;
  #lastAcceptedStream = Number.POSITIVE_INFINITY;

  constructor(origin: string, socket: Socket, pingIntervalMs: number, onClose: () => void) {
    this.#socket = socket;
    this.#pingTimeoutMs = pingIntervalMs / 2;
    this.#session = connect(origin, {
      createConnection: () => socket,
      maxSessionMemory,
      settings: { enablePush: false, initialWindowSize: windowBytes },
    });
    const pings = setInterval(() => this.check(), pingIntervalMs).unref();
    this.ready = new Promise((resolve, reject) => {
      this.#session
        .once("connect", () => this.#session.destroyed || this.#session.setLocalWindowSize(windowBytes))
        .on("remoteSettings", ({ maxConcurrentStreams = Number.POSITIVE_INFINITY }) => {
          this.#maxStreams = maxConcurrentStreams;
          resolve();
        })
        .on("goaway", (_code, lastStream) => {
          this.#lastAcceptedStream = lastStream;
        })
        .on("error", reject)
        .on("close", () => {
          clearInterval(pings);
          clearTimeout(this.#pingDeadline);
          clearTimeout(this.#resetCheck);
          reject(new Error("the server closed the connection"));
          onClose();
        });
    });
  }

  get hasRoom(): boolean {
    return !this.#isRetired && !this.#session.closed && !this.#session.destroyed && this.#streams < this.#maxStreams;
  }

  get idle(): boolean {
    return this.#streams === 0;
  }

  send({ method, path, headers, body }: HttpRequest, signal: AbortSignal): Promise<HttpResponse> {
    return new Promise((resolve, reject) => {
      const stream = this.#session.request(
        { ":method": method, ":path": path, ...headers },
        { endStream: body === undefined, signal },
      );
      let failure: Error | undefined;
      let replied = false;
      if (this.#streams++ === 0) this.#session.ref();
      this.#unanswered++;
      this.#watchForReset();
      stream
        .on("response", (received) => {
          replied = true;
          this.#unanswered--;
          resolve({ status: received[":status"] ?? 0, headers: received, body: stream });
        })
        .on("error", (error) => {
          failure = error;
        })
        .on("close", () => {
          if (--this.#streams === 0) this.#session.unref();
          if (this.#isRetired && this.idle) this.destroy();
          if (replied) return;
          this.#unanswered--;
          const refused =
            stream.rstCode === constants.NGHTTP2_REFUSED_STREAM || (stream.id ?? 0) > this.#lastAcceptedStream;
          reject(refused ? new NotProcessedError() : (failure ?? new Error("the connection was lost")));
        });
      if (body !== undefined) stream.end(body);
    });
  }

  /** Pings now, unless a ping is already waiting for its answer. */
  check(): void {
    if (this.#pingDeadline || this.#session.destroyed || this.#session.closed) return;
    const giveUp = (): void => this.destroy(new Error("the connection stopped answering"));
    this.#pingDeadline = setTimeout(giveUp, this.#pingTimeoutMs).unref();
    this.#session.ping(() => {
      clearTimeout(this.#pingDeadline);
      this.#pingDeadline = undefined;
    });
  }

  /** Takes no more requests, and closes once those that it carries have ended. */
  retire(): void {
    this.#isRetired = true;
    if (this.idle) this.destroy();
  }

  destroy(error?: Error): void {
    this.#session.destroy(error);
    // The session alone would wait for a dead peer to take its last bytes.
    this.#socket.destroy();
  }

  /**
   * When a write meets a connection that the peer has just reset, Node drops the error, waits for the next write to
   * end and reads nothing meanwhile. It never sees the end, and every request would hang until its deadline.
   */
  #watchForReset(): void {
    this.#resetCheck ??= setTimeout(() => {
      this.#resetCheck = undefined;
      if (this.#unanswered === 0) return;
      if (isReset(this.#socket)) this.destroy(new Error("the connection was reset"));
      else this.#watchForReset();
    }, resetCheckMs).unref();
  }
}

/** Asks the kernel, since `remoteAddress` keeps its first answer. Without the handle, pings find out later. */
function isReset(socket: Socket): boolean {
  const { _handle } = socket as { readonly _handle?: { getpeername?(address: object): number } };
  return Boolean(_handle?.getpeername?.({}));
}
