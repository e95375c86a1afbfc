/** A TLS proxy in front of a real API server. It records every request, and brings about faults on demand. */
import { buffer } from "node:stream/consumers";
import type { Status } from "../../src/kube/errors.ts";
import { Listeners } from "../../src/runtime/listeners.ts";
import type { ApiServer } from "../../src/sandbox/api-server.ts";
import { eventually } from "./eventually.ts";
import { Exchange, type Match, matches, type WatchLine, writeVerbs } from "./proxy/exchange.ts";
import { Listener, type Request, type Response } from "./proxy/listener.ts";
import { type Rule, type RuleOptions, Rules, statusObject } from "./proxy/rule.ts";
import { type Reply, Upstream } from "./proxy/upstream.ts";
import { WatchRelay } from "./proxy/watch-relay.ts";

export type { Exchange, Match, Rule };

export interface ProxyOptions {
  readonly http1Only?: boolean;
  /** Such as `/k8s/clusters/one`. It is part of `url`, and anything outside it is a 404. */
  readonly pathPrefix?: string;
}

export class FaultProxy {
  /** Every request since the start, whatever `forget` has hidden. */
  readonly history: Exchange[] = [];
  /** Fires before any rule is asked, so a listener can still keep the request from the server. */
  readonly arrivals = new Listeners<[exchange: Exchange]>();
  /** Fires with what the server answered, before the client hears it and even if it never does. Not for watches. */
  readonly replies = new Listeners<[exchange: Exchange, code: number]>();
  readonly #rules = new Rules();
  readonly #watches = new Set<WatchRelay>();
  readonly #listener: Listener;
  readonly #upstream: Upstream;
  readonly #prefix: string;
  #port = 0;
  #forgotten = 0;

  static async start(server: ApiServer, options: ProxyOptions = {}): Promise<FaultProxy> {
    const proxy = new FaultProxy(server, options);
    proxy.#port = await proxy.#listener.listen();
    return proxy;
  }

  private constructor(
    readonly server: ApiServer,
    { http1Only = false, pathPrefix = "" }: ProxyOptions,
  ) {
    this.#prefix = pathPrefix;
    this.#upstream = new Upstream(server);
    this.#listener = new Listener(server.servingCert, http1Only, (request, response) => {
      this.#serve(request, response).catch((error) => response.destroy(error));
    });
  }

  get url(): string {
    return `https://127.0.0.1:${this.#port}${this.#prefix}`;
  }

  /** How many connections clients have opened. */
  get connections(): number {
    return this.#listener.accepted;
  }

  /** How many HTTP/2 connections are open now. */
  get openConnections(): number {
    return this.#listener.open;
  }

  /** A kubeconfig that leads through this proxy, as admin unless a token is given. */
  kubeconfig(token = this.server.token): string {
    return this.server.kubeconfig({ server: this.url, token });
  }

  /** Requests in order of arrival, since the last `forget`. Those for an agent's own state are only in `history`. */
  requests(match: Match = {}): Exchange[] {
    return this.history.slice(this.#forgotten).filter((exchange) => !exchange.isAgentState && matches(exchange, match));
  }

  /** Attempts to change something, successful or not. Leases and dry runs do not count. */
  writes(match: Match = {}): Exchange[] {
    return this.requests(match).filter(
      ({ verb, resource, dryRun }) => writeVerbs.includes(verb) && resource !== "leases" && !dryRun,
    );
  }

  forget(): void {
    this.#forgotten = this.history.length;
  }

  /** Answers with a Status, and the API server hears nothing. */
  fail(match: Match, status: number | Status, options: RuleOptions & { retryAfterSeconds?: number } = {}): Rule {
    const { retryAfterSeconds } = options;
    const full = typeof status === "number" ? { code: status } : status;
    return this.#rules.add({ type: "fail", status: full, retryAfterSeconds }, match, options);
  }

  /** Neither forwards nor answers until released. A request whose client has given up by then is dropped. */
  hang(match: Match = {}, options?: RuleOptions): Rule {
    return this.#rules.add({ type: "holdRequest" }, match, options);
  }

  /** Lets the request take effect, and keeps the answer until released. It strikes once the answer is in. */
  holdResponse(match: Match, options?: RuleOptions): Rule {
    return this.#rules.add({ type: "holdResponse" }, match, options);
  }

  /** Lets the request take effect, then resets it. */
  loseResponse(match: Match, options?: RuleOptions): Rule {
    return this.#rules.add({ type: "loseResponse" }, match, options);
  }

  /** Like the other rules for events, `match` picks watches, and those already open are affected too. */
  delayEvents(ms: number, match: Match = {}): Rule {
    return this.#rules.add({ type: "delayEvents", ms }, match);
  }

  holdEvents(match: Match = {}, options?: RuleOptions): Rule {
    return this.#rules.add({ type: "holdEvents" }, match, options);
  }

  /** Without `only`, watches stay open and say nothing at all, not even a bookmark. */
  dropEvents(match: Match = {}, options: RuleOptions & { only?: (event: WatchLine) => boolean } = {}): Rule {
    return this.#rules.add({ type: "dropEvents", only: options.only ?? (() => true) }, match, options);
  }

  dropBookmarks(match: Match = {}): Rule {
    return this.dropEvents(match, { only: ({ type }) => type === "BOOKMARK" });
  }

  /** The watches that the API server has accepted and that are still open. */
  watches(match: Match = {}): Exchange[] {
    return this.#relays(match).map(({ exchange }) => exchange);
  }

  /** Waits for such a watch to be open. */
  watching(match: Match = {}): Promise<Exchange> {
    return eventually(() => {
      const [watch] = this.watches(match);
      if (!watch) throw new Error(`no such watch is open, only: ${this.watches().join(", ")}`);
      return watch;
    });
  }

  /** Ends open watches with a 410, so that their clients must list again. */
  expireWatches(match: Match = {}): void {
    for (const relay of this.#relays(match)) relay.expire();
  }

  cutWatches(match: Match = {}): void {
    for (const relay of this.#relays(match)) relay.cut();
  }

  cutConnections(): void {
    for (const exchange of this.history) exchange.open = false;
    this.#listener.cut();
  }

  /** Cuts every connection, and every new one until `comeBack`. */
  goDown(): void {
    this.#listener.refusing = true;
    this.cutConnections();
  }

  get isDown(): boolean {
    return this.#listener.refusing;
  }

  comeBack(): void {
    this.#listener.refusing = false;
  }

  /** Ends every fault. */
  heal(): void {
    this.comeBack();
    this.#rules.releaseAll();
  }

  /** Resolves once clients have read everything sent to them so far. */
  flush(): Promise<void> {
    return this.#listener.flush();
  }

  close(): void {
    this.cutConnections();
    this.#listener.close();
    this.#rules.releaseAll();
    this.#upstream.close();
  }

  #relays(match: Match): WatchRelay[] {
    return [...this.#watches].filter(({ exchange }) => exchange.open && matches(exchange, match));
  }

  async #serve(request: Request, response: Response): Promise<void> {
    const { method = "GET", url = "", headers, httpVersion } = request;
    if (!url.startsWith(`${this.#prefix}/`)) return refuse(response, { code: 404 });
    const exchange = new Exchange(method, url.slice(this.#prefix.length), headers, httpVersion, await buffer(request));
    this.history.push(exchange);
    response.once("close", () => {
      exchange.open = false;
    });

    this.arrivals.notify(exchange);
    await this.#rules.strike("holdRequest", exchange)?.released;
    if (!exchange.open) return;
    const failure = this.#rules.strike("fail", exchange)?.fault;
    if (failure) {
      exchange.code = failure.status.code;
      exchange.injected = true;
      return refuse(response, failure.status, failure.retryAfterSeconds);
    }

    const reply = await this.#upstream.send(exchange);
    if (exchange.verb === "watch" && reply.code === 200) return this.#relayWatch(exchange, reply, response);
    exchange.responseBytes = await buffer(reply.body);
    this.replies.notify(exchange, reply.code);
    await this.#rules.strike("holdResponse", exchange)?.released;
    if (this.#rules.strike("loseResponse", exchange)) throw new Error("lost by the proxy");
    if (!exchange.open) return;
    exchange.code = reply.code;
    response.writeHead(reply.code, reply.headers).end(exchange.responseBytes);
  }

  async #relayWatch(exchange: Exchange, { code, headers, body }: Reply, response: Response): Promise<void> {
    if (!exchange.open) return void body.destroy();
    const relay = new WatchRelay(exchange, response, this.#rules);
    this.#watches.add(relay);
    response.once("close", () => {
      this.#watches.delete(relay);
      body.destroy();
    });
    exchange.code = code;
    response.writeHead(code, headers);
    // HTTP/1.1 would keep the headers back until the first event.
    if ("flushHeaders" in response) response.flushHeaders();
    await relay.run(body);
  }
}

function refuse(response: Response, status: Status, retryAfterSeconds?: number): void {
  if (retryAfterSeconds !== undefined) response.setHeader("retry-after", retryAfterSeconds);
  response.writeHead(status.code, { "content-type": "application/json" }).end(JSON.stringify(statusObject(status)));
}
