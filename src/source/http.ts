/** Fetches a URL that a profile names, within limits on time, size and where it may lead. */
import { lookup, promises as dns } from "node:dns";
import { isIP, type LookupFunction, type Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import { createDeflate } from "node:zlib";
import type { Dispatcher } from "undici";
import { messageOf } from "../api/failure.ts";
import { bareHost, dial } from "../kube/http/dial.ts";
import { proxyFor } from "../kube/http/hosts.ts";
import { addressRefusal, type AddressRule, refuseLinkLocal } from "./address.ts";

export type Credentials =
  | { readonly token: string }
  | {
      readonly username: string;
      readonly password: string;
      /** An OAuth 2 refresh token, which a registry's token service takes in place of the password. */
      readonly identityToken?: string;
    };

interface OpenOptions {
  /** For a caller with no `signal`: how long to wait for a connection, for the headers or for more of the body. */
  readonly idleMs?: number;
  /** Sent only to the origin of the first URL, and not once a redirect has left it. */
  readonly credentials?: Credentials;
  /** Lets the credentials follow a redirect to any origin. */
  readonly passCredentialsAll?: boolean;
  readonly accept?: string;
  /** Makes the request a POST. The form may be secret, so it never follows a redirect to another origin. */
  readonly form?: URLSearchParams;
  /** Makes the request a POST, like `form`. Its type goes in `headers`. */
  readonly body?: Buffer;
  readonly headers?: Readonly<Record<string, string>>;
  /** Makes a redirect the final answer, for a request whose headers or body must go nowhere else. */
  readonly isDirect?: boolean;
  /** PEM certificates to trust in place of the system's. */
  readonly ca?: string;
  readonly insecureSkipVerify?: boolean;
  /** Asked about every address before connecting to it. By default it refuses link-local ones. */
  readonly addressRule?: AddressRule;
  /** Where HTTPS_PROXY and NO_PROXY are looked up. Without it, no proxy is used. */
  readonly env?: NodeJS.ProcessEnv;
  readonly signal?: AbortSignal;
}

export interface FetchOptions extends Omit<OpenOptions, "idleMs"> {
  /** For everything together: redirects and the body included. */
  readonly timeoutMs: number;
  readonly maxBytes: number;
  /** If set, the body is deflated as it arrives, and so is never held in full. */
  readonly maxDeflatedBytes?: number;
}

export interface Fetched<Body = Buffer> {
  /** Who answered, after redirects. */
  readonly origin: string;
  readonly url: string;
  readonly status: number;
  /** A repeated header's values are joined with commas. */
  readonly headers: Readonly<Record<string, string | undefined>>;
  readonly body: Body;
}

export interface Download extends Fetched {
  /** Of the body as it was sent. */
  readonly size: number;
}

/** No answer could be had. The message leaves out credentials and the query, which may hold a token. */
export class FetchError extends Error {
  override readonly name = "FetchError";
}

/** The cause of a FetchError that retrying cannot help. */
export class DownloadTooLargeError extends Error {
  override readonly name = "DownloadTooLargeError";
}

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

/** Resolves with any final answer, whatever its status. */
export async function fetchUrl(address: string, options: FetchOptions): Promise<Download> {
  const url = httpUrl(address);
  const stop = new AbortController();
  const cancel = (): void => stop.abort(new Error("it was cancelled"));
  const timer = setTimeout(() => stop.abort(new Error(`no full answer in ${options.timeoutMs} ms`)), options.timeoutMs);
  options.signal?.addEventListener("abort", cancel);
  if (options.signal?.aborted) cancel();
  try {
    const response = await openUrl(url, { ...options, signal: stop.signal });
    return { ...response, ...(await read(response.body, options)) };
  } catch (error) {
    const problem = messageOf(stop.signal.aborted ? stop.signal.reason : error);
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

type Stream = Dispatcher.ResponseData["body"];

/** Follows redirects. The connection closes once the caller has read the body or discarded it. */
export async function openUrl(first: URL, options: OpenOptions): Promise<Fetched<Stream>> {
  let url = first;
  let { credentials = credentialsIn(first) } = options;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await send(url, { ...options, credentials });
    const { status, headers, body } = response;
    if (!REDIRECTS.includes(status) || !headers.location || options.isDirect) return response;
    body.destroy();
    const next = httpUrl(headers.location, url);
    if (url.protocol === "https:" && next.protocol === "http:") throw new Error("it redirects from https to http");
    if (next.origin !== url.origin && options.form) throw new Error("it redirects a login to another server");
    if (next.origin !== url.origin && !options.passCredentialsAll) credentials = undefined;
    url = next;
  }
  throw new Error(`it redirects more than ${MAX_REDIRECTS} times`);
}

async function send(url: URL, options: OpenOptions): Promise<Fetched<Stream>> {
  const { credentials, form, accept = "*/*", idleMs = 0, signal } = options;
  // Loaded on first use: it takes 20 MB, and many fleets download nothing.
  const { Client } = await import("undici");
  // A client for each request, because a pooled connection may have been opened under another address rule.
  const client = new Client(url.origin, {
    headersTimeout: idleMs,
    bodyTimeout: idleMs,
    connect(_, done) {
      connect(url, options).then(
        (socket) => done(null, socket),
        (error: Error) => done(error, null),
      );
    },
  });
  try {
    const response = await client.request({
      method: form || options.body ? "POST" : "GET",
      path: url.pathname + url.search,
      headers: {
        accept,
        "user-agent": "fleetwright",
        ...options.headers,
        ...(credentials && { authorization: header(credentials) }),
        ...(form && { "content-type": "application/x-www-form-urlencoded" }),
      },
      body: options.body ?? form?.toString(),
      signal,
    });
    // Discarding a body makes it emit an error, which only a reader needs to hear.
    const body = response.body.on("error", () => {}).on("close", () => void client.destroy());
    const headers = Object.entries(response.headers).map(([name, value]) => [name, [value].flat().join(", ")]);
    return {
      origin: url.origin,
      url: url.href,
      status: response.statusCode,
      headers: Object.fromEntries(headers),
      body,
    };
  } catch (error) {
    await client.destroy();
    throw error;
  }
}

export async function connect(url: URL, options: OpenOptions): Promise<Socket> {
  const { ca, insecureSkipVerify, addressRule = refuseLinkLocal, env = {}, idleMs = 60_000 } = options;
  const host = bareHost(url);
  // Node looks up only names, so an address has to be judged here.
  const refusal = isIP(host) ? addressRule(host, url) : undefined;
  if (refusal) throw new Error(refusal);
  const proxy = proxyFor(url, env);
  if (proxy) {
    // The proxy resolves the name itself, so the rule can judge only what it resolves to here, if it does at all.
    const found = await dns.lookup(host, { all: true }).catch(() => [{}]);
    const refused = addressRefusal(url, found, addressRule);
    if (refused) throw refused;
  }
  return dial(url, {
    proxy,
    lookup: guardedLookup(url, addressRule),
    tls: { ca, rejectUnauthorized: !insecureSkipVerify },
    signal: options.signal ?? AbortSignal.timeout(idleMs),
  });
}

/** The addresses that are judged are the very ones that are dialled, so a name cannot change its answer in between. */
function guardedLookup(url: URL, rule: AddressRule): LookupFunction {
  return (hostname, options, callback) => {
    lookup(hostname, { ...options, all: true }, (error, found) => {
      if (error) return callback(error, []);
      const refusal = addressRefusal(url, found, rule);
      if (refusal) return callback(refusal, []);
      return options.all ? callback(null, found) : callback(null, found[0]?.address ?? "", found[0]?.family);
    });
  };
}

async function read(
  body: AsyncIterable<Buffer>,
  { maxBytes, maxDeflatedBytes }: FetchOptions,
): Promise<Pick<Download, "body" | "size">> {
  let size = 0;
  async function* counted(): AsyncGenerator<Buffer> {
    for await (const chunk of body) {
      size += chunk.length;
      if (size > maxBytes) throw new DownloadTooLargeError(`the answer is larger than ${maxBytes} bytes`);
      yield chunk;
    }
  }
  const chunks: Buffer[] = [];
  const keep = async (from: AsyncIterable<Buffer>): Promise<void> => {
    let kept = 0;
    for await (const chunk of from) {
      kept += chunk.length;
      if (maxDeflatedBytes !== undefined && kept > maxDeflatedBytes)
        throw new DownloadTooLargeError(`the answer is larger than ${maxDeflatedBytes} bytes even when compressed`);
      chunks.push(chunk);
    }
  };
  if (maxDeflatedBytes === undefined) await keep(counted());
  else {
    const deflate = createDeflate({ level: 1, chunkSize: 2 ** 17 });
    await Promise.all([keep(deflate), pipeline(counted(), deflate)]);
  }
  return { body: Buffer.concat(chunks), size };
}

function credentialsIn({ username, password }: URL): Credentials | undefined {
  if (!username && !password) return undefined;
  return { username: decodeURIComponent(username), password: decodeURIComponent(password) };
}

function header(credentials: Credentials): string {
  if ("token" in credentials) return `Bearer ${credentials.token}`;
  return `Basic ${Buffer.from(`${credentials.username}:${credentials.password}`).toString("base64")}`;
}
