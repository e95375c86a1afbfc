/** Which addresses a URL from a profile may lead to. */
import { isIP } from "node:net";
import { networkInterfaces } from "node:os";
import { bareHost } from "../kube/http/dial.ts";
import { covers, isIn, rangesOf, withoutZone } from "../kube/http/hosts.ts";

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

/** Why a name must not be connected to, given all that it resolves to. */
export function addressRefusal(
  url: URL,
  found: readonly { readonly address?: string }[],
  rule: AddressRule,
): Error | undefined {
  const refusal = found.map(({ address }) => rule(address, url)).find(Boolean);
  return refusal ? new Error(`${url.hostname} is refused: ${refusal}`) : undefined;
}
