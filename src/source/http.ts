/** Fetches a URL that a profile names, within limits on time, size and where it may lead. */
import { lookup } from "node:dns";
import { type IncomingHttpHeaders, type IncomingMessage, request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { isIP, type LookupFunction } from "node:net";
import { connect } from "node:tls";
import { messageOf } from "../api/failure.ts";
import { type AddressRule, bareHost, refusalOf, refuseLinkLocal } from "./address.ts";
import { proxyFor, tunnel } from "./proxy.ts";

export type Credentials = { readonly token: string } | { readonly username: string; readonly password: string };

export interface FetchOptions {
  /** For everything together: redirects and the body included. */
  readonly timeoutMs: number;
  readonly maxBytes: number;
  /** Sent only to the origin of the first URL, and not once a redirect has left it. */
  readonly credentials?: Credentials;
  /** Lets the credentials follow a redirect to any origin. */
  readonly passCredentialsAll?: boolean;
  readonly accept?: string;
  /** PEM certificates to trust in place of the system's. */
  readonly ca?: string;
  readonly insecureSkipVerify?: boolean;
  /** Asked about every address before connecting to it. By default it refuses link-local ones. */
  readonly addressRule?: AddressRule;
  /** Where HTTPS_PROXY and NO_PROXY are looked up. Without it, no proxy is used. */
  readonly env?: NodeJS.ProcessEnv;
  readonly signal?: AbortSignal;
}

export interface Fetched {
  /** Who answered, after redirects. */
  readonly origin: string;
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

/** No answer could be had. The message leaves out credentials and the query, which may hold a token. */
export class FetchError extends Error {
  override readonly name = "FetchError";
}

/** The cause of a FetchError that retrying cannot help. */
export class BodyTooLargeError extends Error {
  override readonly name = "AnswerTooLargeError";
}

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

/** Resolves with any final answer, whatever its status. */
export async function fetchUrl(address: string, options: FetchOptions): Promise<Fetched> {
  const url = httpUrl(address);
  const stop = new AbortController();
  const cancel = (): void => stop.abort(new Error("it was cancelled"));
  const timer = setTimeout(() => stop.abort(new Error(`no full answer in ${options.timeoutMs} ms`)), options.timeoutMs);
  options.signal?.addEventListener("abort", cancel);
  if (options.signal?.aborted) cancel();
  try {
    return await follow(url, { ...options, signal: stop.signal });
  } catch (error) {
    const problem = messageOf(stop.signal.aborted ? stop.signal.reason : firstOf(error));
    throw new FetchError(`fetching ${url.origin}${url.pathname} failed: ${problem}`, { cause: error });
  } finally {
    clearTimeout(timer);
    options.signal?.removeEventListener("abort", cancel);
  }
}

export function httpUrl(address: string, base?: URL): URL {
  const url = URL.canParse(address, base?.href) ? new URL(address, base) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new FetchError("the address is not an http or https URL");
}

async function follow(first: URL, options: FetchOptions): Promise<Fetched> {
  let url = first;
  let { credentials = credentialsIn(first) } = options;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await send(url, { ...options, credentials });
    const { statusCode: status = 0, headers } = response;
    if (!REDIRECTS.includes(status) || !headers.location) {
      return { origin: url.origin, status, headers, body: await read(response, options.maxBytes) };
    }
    response.destroy();
    const next = httpUrl(headers.location, url);
    if (url.protocol === "https:" && next.protocol === "http:") throw new Error("it redirects from https to http");
    if (next.origin !== url.origin && !options.passCredentialsAll) credentials = undefined;
    url = next;
  }
  throw new Error(`it redirects more than ${MAX_REDIRECTS} times`);
}

async function send(url: URL, options: FetchOptions): Promise<IncomingMessage> {
  const { credentials, accept = "*/*", ca, insecureSkipVerify, addressRule = refuseLinkLocal, signal } = options;
  const hostname = bareHost(url);
  // Node looks up only names, so an address has to be judged here.
  const refusal = isIP(hostname) ? addressRule(hostname, url) : undefined;
  if (refusal) throw new Error(refusal);
  const trust = { rejectUnauthorized: !insecureSkipVerify, ca };
  const proxy = proxyFor(url, options.env ?? {});
  const socket = proxy && (await tunnel(proxy, url, addressRule, signal));
  const servername = isIP(hostname) ? undefined : hostname;
  const route = socket
    ? { defaultPort: 443, createConnection: () => connect({ ...trust, socket, host: hostname, servername }) }
    : // A pooled connection may have been opened under another rule.
      { ...trust, agent: false, lookup: guardedLookup(url, addressRule) };
  return new Promise((resolve, reject) => {
    const request = (url.protocol === "https:" ? secureRequest : plainRequest)({
      hostname,
      port: url.port,
      path: url.pathname + url.search,
      headers: { accept, "user-agent": "fleetwright", ...(credentials && { authorization: header(credentials) }) },
      ...route,
      signal,
    });
    request.on("response", resolve).on("error", reject).end();
  });
}

/** The addresses that are judged are the very ones that are dialled, so a name cannot change its answer in between. */
function guardedLookup(url: URL, rule: AddressRule): LookupFunction {
  return (hostname, options, callback) => {
    lookup(hostname, { ...options, all: true }, (error, found) => {
      if (error) return callback(error, []);
      const refusal = refusalOf(url, found, rule);
      if (refusal) return callback(refusal, []);
      return options.all ? callback(null, found) : callback(null, found[0]?.address ?? "", found[0]?.family);
    });
  };
}

async function read(response: IncomingMessage, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > maxBytes) throw new BodyTooLargeError(`the answer is larger than ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function credentialsIn({ username, password }: URL): Credentials | undefined {
  if (!username && !password) return undefined;
  return { username: decodeURIComponent(username), password: decodeURIComponent(password) };
}

function header(credentials: Credentials): string {
  if ("token" in credentials) return `Bearer ${credentials.token}`;
  return `Basic ${Buffer.from(`${credentials.username}:${credentials.password}`).toString("base64")}`;
}

/** When every address of a name fails, Node reports them in an error that has no message of its own. */
function firstOf(error: unknown): unknown {
  return error instanceof AggregateError ? error.errors[0] : error;
}
