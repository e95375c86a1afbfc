/** Lists of hosts as NO_PROXY has them, and which hosts are reached through a proxy. */
import { BlockList, isIP } from "node:net";
import { bareHost } from "./dial.ts";

/** As in Go programs, this machine is always reached without a proxy. */
const LOCAL = ["localhost", "127.0.0.0/8", "::1"];

export function isLoopback(host: string): boolean {
  return host === "localhost" || (isIP(host) !== 0 && isIn(rangesOf(["127.0.0.0/8", "::1/128"]), host));
}

/** The proxy that HTTPS_PROXY names, for an https URL that neither NO_PROXY nor `direct` exempts. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv, direct: readonly string[] = []): URL | undefined {
  const proxy = env.HTTPS_PROXY || env.https_proxy;
  if (!proxy || url.protocol !== "https:") return undefined;
  const exceptions = (env.NO_PROXY || env.no_proxy || "")
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);
  if ([...LOCAL, ...direct, ...exceptions].some((exception) => covers(exception, url))) return undefined;
  const address = proxy.includes("://") ? proxy.replace(/^socks5h:/i, "socks5:") : `http://${proxy}`;
  if (/^(https?|socks5):/i.test(address) && URL.canParse(address)) return new URL(address);
  throw new Error("HTTPS_PROXY is not an http, https or socks5 URL");
}

/** Whether an entry as in NO_PROXY stands for a URL: a domain, an address, either with a port, a CIDR range or `*`. */
export function covers(entry: string, url: URL, address = bareHost(url)): boolean {
  const [, network = ""] = /^(.+)\/\d+$/.exec(entry) ?? [];
  if (isIP(network)) return isIP(withoutZone(address)) === isIP(network) && isIn(rangesOf([entry]), address);
  const domain = entry.replace(/^\*?\./, "");
  const names = [bareHost(url), `${url.hostname}:${url.port || (url.protocol === "http:" ? 80 : 443)}`];
  return entry === "*" || entry === address || names.some((name) => name === domain || name.endsWith(`.${domain}`));
}

export function withoutZone(address: string): string {
  return address.replace(/%.*/, "");
}

export function isIn(ranges: BlockList, address: string): boolean {
  const bare = withoutZone(address);
  return ranges.check(bare, isIP(bare) === 4 ? "ipv4" : "ipv6");
}

export function rangesOf(cidrs: readonly string[]): BlockList {
  const ranges = new BlockList();
  for (const cidr of cidrs) {
    const [network = "", written] = cidr.split("/");
    const isV4 = isIP(network) === 4;
    const bits = Math.min(Number(written), isV4 ? 32 : 128);
    ranges.addSubnet(network, bits, isV4 ? "ipv4" : "ipv6");
    // IPv4 addresses in IPv6 dress: mapped, compatible (which takes in :: and ::1) and NAT64.
    if (isV4)
      for (const prefix of ["::ffff:", "::", "64:ff9b::"]) ranges.addSubnet(prefix + network, 96 + bits, "ipv6");
  }
  return ranges;
}
