/** A proxy's own connection to its API server. */
import { type ClientHttp2Session, type ClientHttp2Stream, connect, type IncomingHttpHeaders } from "node:http2";
import type { Exchange } from "./exchange.ts";

export interface Reply {
  readonly code: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: ClientHttp2Stream;
}

/** Without `accept-encoding` the server compresses nothing, so that every body can be read. */
const withheld = /^(:|(host|connection|keep-alive|transfer-encoding|upgrade|te|accept-encoding)$)/;

/** With the default of 64 KiB, a burst of events backs up and the server ends the watch: a fault nobody asked for. */
const windowBytes = 4 * 1024 * 1024;

export class Upstream {
  #session: ClientHttp2Session | undefined;

  constructor(private readonly server: { readonly url: string; readonly ca: string }) {}

  send({ method, url, headers, bytes }: Exchange): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const endStream = bytes.length === 0;
      const body = this.#connected().request({ ...endToEnd(headers), ":method": method, ":path": url }, { endStream });
      body
        .on("response", (received) => resolve({ code: received[":status"] ?? 0, headers: endToEnd(received), body }))
        .on("error", reject)
        .on("close", () => reject(new Error("the API server closed the stream")));
      if (!endStream) body.end(bytes);
    });
  }

  close(): void {
    this.#session?.destroy();
  }

  #connected(): ClientHttp2Session {
    if (!this.#session || this.#session.closed || this.#session.destroyed) {
      const settings = { initialWindowSize: windowBytes };
      const session = connect(this.server.url, { ca: this.server.ca, maxSessionMemory: 512, settings });
      session.once("connect", () => session.destroyed || session.setLocalWindowSize(windowBytes));
      // Each stream hears of a failure for itself.
      this.#session = session.on("error", () => {});
    }
    return this.#session;
  }
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !withheld.test(name)));
}
