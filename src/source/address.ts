/** Which addresses a URL from a profile may lead to, and which are reached through a proxy. */
import { BlockList, isIP } from "node:net";
import { networkInterfaces } from "node:os";
import { bareHost } from "../kube/http/dial.ts";

/**
 * Says why an IP address of a URL's host must not be connected to, or nothing if it may. The address is undefined
 * for a name that only a proxy can resolve.
 */
export type AddressRule = (address: string | undefined, url: URL) => string | undefined;

const ALLOW_FLAG = "--profile-allowed-hosts";

/** EC2's IPv6 range is not link-local by its prefix, but it serves the same things. */
const LINK_LOCAL = rangesOf(["169.254.0.0/16", "fe80::/10", "fd00:ec2::/32"]);

/** Every range that is not routed on the internet. Clusters take pod and Service addresses from all of them. */
const PRIVATE = rangesOf(
  `0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15
  198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 64:ff9b:1::/48 2001:db8::/32 fc00::/7 fec0::/10 ff00::/8`.split(/\s+/),
);

/** As in Go programs, this machine is always reached without a proxy. */
const LOCAL = ["localhost", "127.0.0.0/8", "::1"];

const LOCAL_NAME = /^[^.]*\.?$|\.(svc|local|localhost|internal)\.?$|\.svc\./;

/** Clouds serve a machine's own credentials on these, to whoever asks from that machine. */
export function refuseLinkLocal(address: string | undefined): string | undefined {
  if (address === undefined) return undefined;
  if (isIP(withoutZone(address)) === 0) return `${address} is not an IP address`;
  return isIn(LINK_LOCAL, address) ? `${address} is a link-local address` : undefined;
}

/** For a namespaced Profile, whose author must not get at what only the controller's network can reach. */
export function refusePrivate(allowedHosts: readonly string[] = [], own = ownNetworks(process.env)): AddressRule {
  const nearby = rangesOf(own);
  const problemOf = (address: string | undefined, url: URL): string | undefined => {
    if (address === undefined) return "its address is not known here";
    if (isIn(PRIVATE, address) || isIn(nearby, address)) return `${address} is a loopback, private or cluster address`;
    return !isIP(bareHost(url)) && LOCAL_NAME.test(url.hostname) ? "it is a name inside the cluster" : undefined;
  };
  return (address, url) => {
    const refusal = refuseLinkLocal(address);
    if (refusal || allowedHosts.some((entry) => covers(entry, url, address))) return refusal;
    const problem = problemOf(address, url);
    return problem && `${problem}, so a Profile may use it only if the controller's ${ALLOW_FLAG} lists it`;
  };
}

/** A cluster may give its pods and Services public addresses. Only the first Service's is known, not their range. */
export function ownNetworks({ KUBERNETES_SERVICE_HOST: service = "" }: NodeJS.ProcessEnv): string[] {
  const interfaces = Object.values(networkInterfaces()).flatMap(
    (each) => each?.flatMap(({ cidr }) => cidr ?? []) ?? [],
  );
  return isIP(service) ? [...interfaces, `${service}/${isIP(service) === 4 ? 20 : 108}`] : interfaces;
}

/** The proxy that HTTPS_PROXY names, for an https URL that NO_PROXY does not exempt. */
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

/** Whether an entry as in NO_PROXY stands for a URL: a domain, an address, either with a port, a CIDR range or `*`. */
function covers(entry: string, url: URL, address = bareHost(url)): boolean {
  const [, network = ""] = /^(.+)\/\d+$/.exec(entry) ?? [];
  if (isIP(network)) return isIP(withoutZone(address)) === isIP(network) && isIn(rangesOf([entry]), address);
  const domain = entry.replace(/^\*?\./, "");
  const names = [bareHost(url), `${url.hostname}:${url.port || (url.protocol === "http:" ? 80 : 443)}`];
  return entry === "*" || entry === address || names.some((name) => name === domain || name.endsWith(`.${domain}`));
}

/** Why a name must not be connected to, given all that it resolves to. */
export function addressRefusal(
  url: URL,
  found: readonly { readonly address?: string }[],
  rule: AddressRule,
): Error | undefined {
  const refusal = found.map(({ address }) => rule(address, url)).find(Boolean);
  return refusal ? new Error(`${url.hostname} is refused: ${refusal}`) : undefined;
}

function withoutZone(address: string): string {
  return address.replace(/%.*/, "");
}

function isIn(ranges: BlockList, address: string): boolean {
  const bare = withoutZone(address);
  return ranges.check(bare, isIP(bare) === 4 ? "ipv4" : "ipv6");
}

function rangesOf(cidrs: readonly string[]): BlockList {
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
