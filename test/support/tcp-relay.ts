/** A relay below TLS, for what the fault proxy cannot be: a `proxy-url`, or a network that silently loses packets. */
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { type AddressInfo, connect, createServer, type Server } from "node:net";
import type { Duplex } from "node:stream";
import { onTestFinished } from "vitest";

export interface TunnelRequest {
  readonly target: string;
  readonly authorization?: string;
}

/** Whatever a client asks for, it is connected to the one server given. It is closed when the test ends. */
export class TcpRelay {
  readonly tunnels: TunnelRequest[] = [];
  readonly #sockets: Duplex[] = [];
  readonly #targetPort: number;

  constructor(serverUrl: string) {
    this.#targetPort = Number(new URL(serverUrl).port);
  }

  /** Each of these returns the address that it listens on, as `host:port`. */
  plain(): Promise<string> {
    return this.#listen(createServer((client) => this.#join(client)));
  }

  httpConnect(): Promise<string> {
    const server = createHttpServer().on("connect", ({ url = "", headers }, client) => {
      this.tunnels.push({ target: url, authorization: headers["proxy-authorization"] });
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      this.#join(client);
    });
    return this.#listen(server);
  }

  /** Anonymous, and for targets given by IPv4 address. */
  socks5(): Promise<string> {
    const server = createServer((client) => {
      client.once("data", () => {
        client.write(Buffer.from([5, 0]));
        client.once("data", (request) => {
          this.tunnels.push({ target: `${request.subarray(4, -2).join(".")}:${request.subarray(-2).readUInt16BE()}` });
          client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
          this.#join(client);
        });
      });
    });
    return this.#listen(server);
  }

  /** Connections that are open now stay open, and carry nothing ever again. New ones work. */
  freeze(): void {
    for (const socket of this.#sockets) socket.unpipe().pause();
  }

  #join(client: Duplex): void {
    const server = connect({ host: "127.0.0.1", port: this.#targetPort, noDelay: true });
    this.#sockets.push(client, server);
    client.on("error", () => server.destroy()).pipe(server);
    server.on("error", () => client.destroy()).pipe(client);
  }

  async #listen(server: Server): Promise<string> {
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => {
      server.close();
      for (const socket of this.#sockets) socket.destroy();
    });
    return `127.0.0.1:${(server.address() as AddressInfo).port}`;
  }
}
