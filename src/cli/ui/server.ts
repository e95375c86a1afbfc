/** The dashboard's HTTP interface: its files, a stream of the one view that is open, and the rollout commands. */
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import type { IncomingMessage, ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../api/failure.ts";
import type { Frame, View } from "../../dashboard/model.ts";
import { packagePath } from "../../sandbox/shipped.ts";
import { CliError, explain, isForbidden } from "../common/errors.ts";
import { Feed } from "../common/feed.ts";
import type { Io } from "../common/io.ts";
import { Output } from "../common/output.ts";
import { verbs } from "../rollout/steer.ts";
import { Session } from "../wait/session.ts";
import type { Fleet } from "./fleet.ts";
import type { Login } from "./login.ts";
import type { Viewer } from "./viewer.ts";
import { profileIdIn, viewAt } from "./views/index.ts";

interface Dependencies {
  readonly fleet: Fleet;
  readonly login: Login;
  /** As browsers reach it. */
  readonly origins: readonly string[];
  readonly controllerNamespace: string;
  readonly io: Io;
}

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "same-origin",
  "cache-control": "no-store",
};
const TYPES = {
  "index.html": "text/html",
  "app.js": "text/javascript",
  "app.css": "text/css",
  "icon.svg": "image/svg+xml",
};
const VERBS = ["promote", "pause", "resume", "retry", "undo", "approve"] as const;
/** An empty line this often tells the page that we are there. Rights and sessions are looked at again as well. */
const BEAT_MS = 10_000;
const ACTION_MS = 60_000;

export class Dashboard {
  static async create(deps: Dependencies): Promise<Dashboard> {
    const files = await Promise.all(
      Object.keys(TYPES).map(async (name) => [name, await readFile(packagePath(`dist/dashboard/${name}`))] as const),
    );
    return new Dashboard(deps, new Map(files));
  }

  private constructor(
    private readonly deps: Dependencies,
    private readonly files: ReadonlyMap<string, Buffer>,
  ) {}

  respond(request: IncomingMessage, response: ServerResponse): void {
    for (const [name, value] of Object.entries(HEADERS)) response.setHeader(name, value);
    this.#route(request, response).catch((error: unknown) => {
      if (response.headersSent) response.destroy();
      else say(response, isForbidden(error) ? 403 : error instanceof CliError ? 409 : 502, explain(error));
    });
  }

  async #route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { login, origins } = this.deps;
    const { method, url: path = "", headers } = request;
    if (path === "/healthz") return say(response, 200, "ok");
    // Another name is how a page elsewhere would reach a server on loopback.
    const origin = origins.find((each) => new URL(each).host === headers.host);
    if (!origin || !path.startsWith("/")) return say(response, 421, "this server does not answer to that name");
    const isRead = method === "GET" || method === "HEAD";
    if (headers.origin === undefined ? !isRead : headers.origin !== origin)
      return say(response, 403, "the request comes from another site");

    const url = new URL(origin + path);
    if (url.pathname.startsWith("/auth/"))
      return (await login.handle(request, response, url)) ? undefined : say(response, 404, "not found");
    if (!url.pathname.startsWith("/api/"))
      return isRead ? this.#sendFile(response, url.pathname.slice(1)) : say(response, 405, "method not allowed");
    const viewer = login.viewerOf(request);
    if (!viewer) return say(response, 401, login.signInPath ?? "");
    if (method === "GET" && url.pathname.startsWith("/api/view/"))
      return this.#stream(request, response, viewer, new URL(origin + path.slice("/api/view".length)));
    if (method === "POST" && url.pathname.startsWith("/api/profiles/"))
      return say(response, 200, await this.#steer(viewer, url));
    say(response, 404, "not found");
  }

  #sendFile(response: ServerResponse, asked: string): void {
    const name = (this.files.has(asked) ? asked : "index.html") as keyof typeof TYPES;
    response.writeHead(200, { "content-type": `${TYPES[name]}; charset=utf-8` }).end(this.files.get(name));
  }

  /** A line of JSON whenever the view has changed. */
  async #stream(request: IncomingMessage, response: ServerResponse, viewer: Viewer, url: URL): Promise<void> {
    const { fleet, login, controllerNamespace } = this.deps;
    const closed = new AbortController();
    response.on("close", () => closed.abort());
    response.writeHead(200, { "content-type": "application/x-ndjson", "x-accel-buffering": "no" });
    let change = new AbortController();
    fleet.changes.until(closed.signal, () => fleet.changes.add(() => change.abort()));
    closed.signal.addEventListener("abort", () => change.abort());
    let view: View | undefined;
    for (let sent = "", sentAt = 0; !closed.signal.aborted && login.viewerOf(request) === viewer; ) {
      change = new AbortController();
      // Two stored rollouts never change.
      if (view?.kind !== "diff") {
        const asking = { viewer, url, controllerNamespace };
        view = await fleet
          .seenBy(viewer)
          .then((sight) => viewAt(sight, asking))
          .catch((error: unknown): View => ({ kind: "error", message: messageOf(error) }));
      }
      const frame: Frame = { user: viewer.name, maySignOut: viewer.isImpersonated, trouble: fleet.feed.trouble, view };
      const text = JSON.stringify(frame);
      if (text !== sent || Date.now() - sentAt >= BEAT_MS / 2) {
        if (!response.write(`${text === sent ? "" : text}\n`)) await once(response, "drain", closed);
        [sent, sentAt] = [text, Date.now()];
      }
      await sleep(BEAT_MS, undefined, change).catch(() => {});
    }
    response.end();
  }

  /** Runs the command line's own code with the person's rights, and returns what it printed. */
  async #steer({ client }: Viewer, { pathname, searchParams }: URL): Promise<string> {
    const verb = VERBS.find((each) => each === searchParams.get("verb"));
    const target = searchParams.get("target") ?? undefined;
    const parts = pathname.split("/").slice(3);
    if (!verb || parts.length > 2 || !parts.every((part) => /^[a-z0-9][a-z0-9.-]*$/.test(part)))
      throw new CliError("there is no such action");
    let printed = "";
    const output = new Output({ write: (text) => (printed += text) }, {});
    const deadline = new AbortController();
    const timer = setTimeout(
      () => deadline.abort(new CliError("the controller has not answered; check that it runs")),
      ACTION_MS,
    );
    const io = { ...this.deps.io, out: output, err: output, signal: deadline.signal };
    const feed = new Feed(client, io, true);
    try {
      const flags = { id: target, to: target, timeout: ACTION_MS, controllerNamespace: this.deps.controllerNamespace };
      await verbs[verb](new Session(feed, profileIdIn(parts)), io, flags);
      return printed.replace(/^Follow it with .*\n/m, "").trim();
    } finally {
      clearTimeout(timer);
      feed.close();
    }
  }
}

function say(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, { "content-type": "text/plain; charset=utf-8" }).end(text);
}
