/** The connections to one API server: one over HTTP/2 as a rule, more only while it has no streams left. */
import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import type { Endpoint, KubeCredentials } from "../endpoint.ts";
import { dial } from "./dial.ts";
import { Http1Pool } from "./http1-pool.ts";
import { Http2Connection } from "./http2-connection.ts";
import type { HttpRequest, HttpResponse } from "./message.ts";

interface TransportOptions {
  readonly timeoutMs: number;
  readonly pingIntervalMs: number;
}

export class Transport {
  readonly #endpoint: Endpoint;
  readonly #options: TransportOptions;
  readonly #dials = new Set<AbortController>();
  #connections: readonly Http2Connection[] = [];
  #opening: Promise<void> | undefined;
  #http1: Http1Pool | undefined;
  /** What the connections that take requests have presented. */
  #certificate: Pick<KubeCredentials, "cert" | "key"> = {};
  /** Resuming it spares both ends the certificates, which counts for a client that does not stay connected. */
  #session: Buffer | undefined;

  constructor(endpoint: Endpoint, options: TransportOptions) {
    this.#endpoint = endpoint;
    this.#options = options;
    if (endpoint.server.startsWith("http:")) this.#useHttp1();
  }

  async send(request: HttpRequest, signal: AbortSignal): Promise<HttpResponse> {
    this.#present(await this.#endpoint.login.credentials());
    for (;;) {
      signal.throwIfAborted();
      const carrier = this.#http1 ?? this.#connectionWithRoom();
      if (carrier) return carrier.send(request, signal);
      this.#opening ??= this.#dialing((deadline) => this.#open(deadline)).finally(() => {
        this.#opening = undefined;
      });
      await this.#opening;
    }
  }

  /** Finds out now whether the connections are alive, rather than at the next regular ping. */
  check(): void {
    for (const connection of this.#connections) connection.check();
  }

  /** Drops every connection. A later request opens a new one. */
  disconnect(): void {
    for (const attempt of this.#dials) attempt.abort(new Error("the client was closed"));
    for (const connection of this.#connections) connection.destroy();
    this.#http1?.disconnect();
  }

  /** A certificate is presented once, in the handshake, so a new one needs new connections. */
  #present({ cert, key }: KubeCredentials): void {
    if (cert === this.#certificate.cert) return;
    this.#certificate = { cert, key };
    this.#session = undefined;
    for (const connection of this.#connections) connection.retire();
    this.#http1?.retire();
    if (this.#http1) this.#useHttp1();
  }

  #connectionWithRoom(): Http2Connection | undefined {
    const [chosen, ...spare] = this.#connections.filter((connection) => connection.hasRoom);
    if (chosen?.idle) for (const connection of spare) if (connection.idle) connection.destroy();
    return chosen;
  }

  async #open(signal: AbortSignal): Promise<void> {
    const presented = this.#certificate;
    const socket = await this.#dial(["h2", "http/1.1"], signal);
    if (!(socket instanceof TLSSocket) || socket.alpnProtocol !== "h2") {
      socket.destroy();
      this.#useHttp1();
      return;
    }
    const { origin } = new URL(this.#endpoint.server);
    const connection = new Http2Connection(origin, socket, this.#options.pingIntervalMs, () => {
      this.#connections = this.#connections.filter((other) => other !== connection);
    });
    signal.addEventListener("abort", () => connection.destroy());
    await connection.ready;
    if (presented !== this.#certificate) return connection.destroy();
    if (!connection.hasRoom) {
      connection.destroy();
      throw new Error("the server accepts no requests on a new connection");
    }
    this.#connections = [...this.#connections, connection];
  }

  async #dial(ALPNProtocols: string[], signal: AbortSignal): Promise<Socket> {
    const { server, proxyUrl, tlsServerName, ca, insecureSkipTlsVerify } = this.#endpoint;
    const presented = this.#certificate;
    const session = this.#session;
    // Used once, so that a session which a server chokes on cannot fail every later attempt.
    this.#session = undefined;
    const socket = await dial(new URL(server), {
      proxy: proxyUrl ? new URL(proxyUrl) : undefined,
      serverName: tlsServerName,
      tls: { ...presented, ca, session, rejectUnauthorized: !insecureSkipTlsVerify, ALPNProtocols },
      signal,
    });
    return socket.on("session", (next: Buffer) => {
      if (presented === this.#certificate) this.#session = next;
    });
  }

  #useHttp1(): void {
    const open = (): Promise<Socket> => this.#dialing((deadline) => this.#dial(["http/1.1"], deadline));
    this.#http1 = new Http1Pool(new URL(this.#endpoint.server).host, open);
  }

  /** A connection outlives the request that asked for it, so opening it has a deadline of its own. */
  async #dialing<R>(open: (deadline: AbortSignal) => Promise<R>): Promise<R> {
    const { timeoutMs } = this.#options;
    const attempt = new AbortController();
    const timer = setTimeout(() => attempt.abort(new Error(`no connection within ${timeoutMs / 1000} s`)), timeoutMs);
    this.#dials.add(attempt);
    try {
      return await open(attempt.signal);
    } catch (error) {
      throw attempt.signal.reason ?? error;
    } finally {
      clearTimeout(timer);
      this.#dials.delete(attempt);
    }
  }
}
