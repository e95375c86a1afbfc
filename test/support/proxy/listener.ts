/** The side of a proxy that clients connect to: TLS on loopback, and every connection it has accepted. */
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createSecureServer, type Http2ServerRequest, type Http2ServerResponse, type Http2Session } from "node:http2";
import { createServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import type { Server } from "node:tls";

export type Request = IncomingMessage | Http2ServerRequest;
export type Response = ServerResponse | Http2ServerResponse;

export class Listener {
  /** Connections that have completed a TLS handshake, closed ones included. */
  accepted = 0;
  refusing = false;
  readonly #server: Server;
  readonly #sockets = new Set<Socket>();
  readonly #sessions = new Set<Http2Session>();

  constructor(tls: { cert: string; key: string }, http1Only: boolean, serve: (req: Request, res: Response) => void) {
    const options = { ...tls, noDelay: true };
    this.#server = http1Only
      ? createServer({ ...options, keepAliveTimeout: 0 }, serve)
      : createSecureServer({ ...options, allowHTTP1: true, maxSessionMemory: 512 }, serve);
    this.#server
      .on("connection", (socket: Socket) => this.#track(socket))
      .on("secureConnection", (socket: Socket) => {
        this.accepted++;
        this.#track(socket);
      })
      .on("session", (session: Http2Session) => {
        this.#sessions.add(session.on("close", () => this.#sessions.delete(session)));
      });
  }

  get open(): number {
    return this.#sessions.size;
  }

  async listen(): Promise<number> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return (this.#server.address() as AddressInfo).port;
  }

  /** Resolves once every HTTP/2 client has read what was sent to it before the call. */
  async flush(): Promise<void> {
    const ping = (session: Http2Session) =>
      new Promise((resolve) => (session.destroyed ? resolve(undefined) : session.ping(resolve)));
    // A ping may overtake data that was queued with it, but not data from a round trip earlier.
    await Promise.all([...this.#sessions].map((session) => ping(session).then(() => ping(session))));
  }

  cut(): void {
    // Newest first, so that a TLS socket goes before the TCP socket beneath it.
    for (const socket of [...this.#sockets].reverse()) socket.destroy();
  }

  close(): void {
    this.refusing = true;
    this.#server.close();
    this.cut();
  }

  #track(socket: Socket): void {
    if (this.refusing) socket.destroy();
    else this.#sockets.add(socket.on("close", () => this.#sockets.delete(socket)));
  }
}
