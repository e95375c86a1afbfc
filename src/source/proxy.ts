/** Reaching https servers through the proxy that HTTPS_PROXY names. */
import { lookup } from "node:dns/promises";
import { request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { isIP, type Socket } from "node:net";
import { type AddressRule, bareHost, covers, refusalOf } from "./address.ts";

/** As in Go programs, this machine is always reached directly. */
const LOCAL = ["localhost", "127.0.0.0/8", "::1"];

export function proxyFor(url: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const proxy = env.HTTPS_PROXY || env.https_proxy;
  if (!proxy || url.protocol !== "https:") return undefined;
  const exceptions = (env.NO_PROXY || env.no_proxy || "")
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);
  if ([...LOCAL, ...exceptions].some((exception) => covers(exception, url))) return undefined;
  const address = proxy.includes("://") ? proxy : `http://${proxy}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  throw new Error("HTTPS_PROXY is not an http or https URL");
}

/** The proxy resolves the name itself, so the rule can judge only what it resolves to here, if it does at all. */
export async function tunnel(proxy: URL, url: URL, rule: AddressRule, signal?: AbortSignal): Promise<Socket> {
  const found = await lookup(bareHost(url), { all: true }).catch(() => [{}]);
  const refusal = refusalOf(url, found, rule);
  if (refusal) throw refusal;

  const target = `${url.hostname}:${url.port || 443}`;
  const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString("base64");
  const headers = { host: target, ...(proxy.username && { "proxy-authorization": `Basic ${login}` }) };
  const options = { hostname: bareHost(proxy), port: proxy.port, method: "CONNECT", path: target, headers, signal };
  return new Promise((resolve, reject) => {
    const servername = isIP(options.hostname) ? "" : options.hostname;
    const request = (proxy.protocol === "https:" ? secureRequest : plainRequest)({
      ...options,
      servername,
      agent: false,
    });
    request.on("connect", ({ statusCode }, socket) => {
      if (statusCode === 200) return resolve(socket);
      socket.destroy();
      reject(new Error(`the proxy answered HTTP ${statusCode}`));
    });
    request.on("error", (cause) => reject(new Error(`the proxy failed: ${cause.message}`, { cause }))).end();
  });
}
