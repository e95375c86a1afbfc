/** A network between a controller and its clusters. It works below TLS, so it is cheap and the same for every client. */
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import type { ApiServer } from "../../src/sandbox/api-server.ts";
import { loopback } from "../../src/sandbox/ports.ts";

export class Relay {
  readonly #listeners: Server[] = [];
  readonly #sockets = new Set<Socket>();
  #isSilent = false;

  constructor(private readonly roundTripMs = 0) {}

  /** Returns a new address for the server. */
  async before({ url }: Pick<ApiServer, "url">): Promise<string> {
    const options = { noDelay: true, allowHalfOpen: true };
    const listener = createServer(options, (client) => {
      const server = connect({ ...options, host: loopback, port: Number(new URL(url).port) });
      this.#forward(client, server);
      this.#forward(server, client);
    });
    this.#listeners.push(listener);
    await once(listener.listen(0, loopback), "listening");
    return `https://${loopback}:${(listener.address() as AddressInfo).port}`;
  }

  /** From now on, connections stay open and are accepted, but carry nothing. */
  silence(): void {
    this.#isSilent = true;
  }

  close(): void {
    for (const listener of this.#listeners) listener.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Timers of one length fire in order, and a chunk does not wait for the one before it, so bandwidth is not limited. */
  #forward(from: Socket, to: Socket): void {
    const later = (deliver: () => void): void => {
      if (this.#isSilent) return;
      if (this.roundTripMs > 0) setTimeout(deliver, this.roundTripMs / 2);
      else deliver();
    };
    this.#sockets.add(from);
    from.on("data", (chunk) => later(() => to.write(chunk)));
    from.on("end", () => later(() => to.end()));
    from.on("error", () => later(() => to.destroy()));
    from.on("close", () => this.#sockets.delete(from));
  }
}
