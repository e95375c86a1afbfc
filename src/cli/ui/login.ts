/** How the dashboard knows who is asking. On loopback, that is whoever has opened the printed link. */
import { randomBytes } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { sha256 } from "../../api/digest.ts";
import type { Viewer } from "./viewer.ts";

export interface Login {
  /** Where the page sends someone who is not signed in, if it can send them anywhere. */
  readonly signInPath?: string;
  viewerOf(request: IncomingMessage): Viewer | undefined;
  /** For the paths under `/auth/`. False if it has no such path. */
  handle(request: IncomingMessage, response: ServerResponse, url: URL): Promise<boolean>;
}

export function newSecret(): string {
  return randomBytes(32).toString("base64url");
}

/**
 * The page exchanges the link's token for a key, and sends that in a header. A cookie would also go to every other
 * server on this machine, whatever its port. Both are compared by their digests, which takes no telling time.
 */
export class LinkLogin implements Login {
  readonly #keys = new Set<string>();
  #token = "";

  constructor(
    private readonly viewer: Viewer,
    private readonly onUsed: () => void,
  ) {}

  /** It replaces the last one. */
  newLink(origin: string): string {
    const token = newSecret();
    this.#token = sha256(token);
    return `${origin}/#token=${token}`;
  }

  viewerOf(request: IncomingMessage): Viewer | undefined {
    return this.#keys.has(bearerDigest(request)) ? this.viewer : undefined;
  }

  async handle(request: IncomingMessage, response: ServerResponse, { pathname }: URL): Promise<boolean> {
    if (pathname !== "/auth/link" || request.method !== "POST") return false;
    if (bearerDigest(request) !== this.#token) {
      response.writeHead(401).end();
      return true;
    }
    const key = newSecret();
    this.#keys.add(sha256(key));
    this.#token = "";
    response.writeHead(200, { "content-type": "text/plain" }).end(key);
    this.onUsed();
    return true;
  }
}

function bearerDigest({ headers }: IncomingMessage): string {
  return sha256(headers.authorization?.replace(/^Bearer /, "") ?? "");
}
