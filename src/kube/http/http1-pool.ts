/** Kept-alive HTTP/1.1 connections, for endpoints that do not speak HTTP/2. */
import { Agent, request } from "node:http";
import type { Socket } from "node:net";
import { type HttpRequest, type HttpResponse, NotProcessedError } from "./message.ts";

const idleTimeoutMs = 50_000;

export class Http1Pool {
  readonly #agent = new Agent({ keepAlive: true, maxFreeSockets: 32, timeout: idleTimeoutMs });
  readonly #host: string;

  constructor(host: string, open: () => Promise<Socket>) {
    this.#host = host;
    Object.assign(this.#agent, {
      createConnection(_options: unknown, done: (error: unknown, socket?: Socket) => void): void {
        open().then((socket) => done(null, socket), done);
      },
    });
  }

  send({ method, path, headers, body }: HttpRequest, signal: AbortSignal): Promise<HttpResponse> {
    return new Promise((resolve, reject) => {
      const outgoing = request({ agent: this.#agent, method, path, headers: { ...headers, host: this.#host }, signal });
      outgoing
        .on("response", (response) => {
          resolve({ status: response.statusCode ?? 0, headers: response.headers, body: response });
        })
        .on("error", (error: NodeJS.ErrnoException) => {
          // A server may close an idle connection just as we reuse it. Only a read is known to be harmless.
          const stale = outgoing.reusedSocket && error.code === "ECONNRESET" && method === "GET";
          reject(stale ? new NotProcessedError() : error);
        })
        .end(body);
    });
  }

  /** Closes the idle connections now, and each of the others when its request ends. */
  retire(): void {
    this.#agent.maxFreeSockets = 0;
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }

  disconnect(): void {
    this.#agent.destroy();
  }
}
