/** `fleetwright status`. */
import { setTimeout as sleep } from "node:timers/promises";
import { type ClusterId, describeCluster } from "../../api/identity.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { withClient } from "../common/connect.ts";
import { printData } from "../common/data.ts";
import { CliError } from "../common/errors.ts";
import { Feed } from "../common/feed.ts";
import type { Io } from "../common/io.ts";
import type { GlobalFlags, OutputFlags } from "../common/options.ts";
import { readClusters, readProfile, readProfiles, viewOfCluster, viewOfProfile } from "./fleet.ts";
import { nameOf, parseProfile } from "./reference.ts";
import { type ClusterLine, clusterReport, detailReport, fleetReport } from "../../status/reports.ts";
import { clusterText, detailText, fleetText, type Lines } from "./text.ts";

export interface StatusFlags extends GlobalFlags, OutputFlags {
  readonly cluster?: string;
  readonly watch?: boolean;
}

interface Frame {
  readonly data: unknown;
  readonly lines: Lines;
}

/** A large fleet changes far more often than anyone can read. */
const FRAME_MS = 200;

export function runStatus(profile: string | undefined, flags: StatusFlags, io: Io): Promise<void> {
  const { output, watch = false } = flags;
  const format = output === "json" || output === "yaml" ? output : undefined;
  return withClient(flags, io, async (client) => {
    const feed = new Feed(client, io, watch);
    try {
      for (let previous = ""; ; await feed.changed()) {
        const { data, lines } = await frameOf(feed, profile, flags);
        const shown = JSON.stringify(format ? data : lines);
        if (shown === previous) continue;
        if (previous && format === "yaml") io.out.line("---");
        if (previous && !format && !io.out.isTerminal) io.out.line();
        if (format) printData(io.out, format, data);
        else if (watch) io.out.redraw(lines);
        else io.out.lines(lines);
        if (!watch) return;
        previous = shown;
        await sleep(FRAME_MS, undefined, { signal: io.signal });
      }
    } finally {
      feed.close();
    }
  });
}

async function frameOf(feed: Feed, profile: string | undefined, flags: StatusFlags): Promise<Frame> {
  const { namespace, cluster, output, watch = false } = flags;
  const layout = { wide: output === "wide", bars: watch };
  const fallback = feed.client.endpoint.namespace;
  if (cluster !== undefined) {
    const data = await oneCluster(feed, cluster, namespace);
    // Here -n belongs to the cluster, so a bare name may be of either kind.
    const wanted = profile?.includes("/") ? parseProfile(profile, undefined, data.namespace) : undefined;
    const profiles = data.profiles.filter((each) =>
      wanted ? nameOf(each) === nameOf(wanted) : !profile || each.name === profile,
    );
    if (profile && profiles.length === 0) throw new CliError(`no profile ${profile} selects ${describeCluster(data)}`);
    return { data: { ...data, profiles }, lines: clusterText({ ...data, profiles }, layout) };
  }
  if (profile !== undefined) {
    const object = await readProfile(feed, parseProfile(profile, namespace, fallback));
    const data = detailReport(await viewOfProfile(feed, object), object);
    return { data, lines: detailText(data, layout) };
  }
  const data = fleetReport(...(await Promise.all([readProfiles(feed, namespace), readClusters(feed, namespace)])));
  return { data, lines: fleetText(data, layout) };
}

async function oneCluster(feed: Feed, text: string, namespace: string | undefined): Promise<ClusterLine> {
  const clusters = await readClusters(feed, namespace);
  const id = findCluster(clusters, text, namespace);
  const report = clusterReport(await viewOfCluster(feed, id, clusters), id);
  if (!report.registered && report.profiles.length === 0) throw unknownCluster(text, namespace);
  return report;
}

/** `[[TYPE/]NAMESPACE/]NAME`. One that is not registered may still be named by a profile's `clusterRefs`. */
export function findCluster(clusters: readonly Cluster[], text: string, flag: string | undefined): ClusterId {
  const [name = "", namespace = flag, type, excess] = text.split("/").reverse();
  const found = clusters.filter(
    (each) =>
      each.name === name &&
      (!namespace || each.namespace === namespace) &&
      (!type || each.type.toLowerCase() === type.toLowerCase()),
  );
  const [first, second] = found;
  if (second) {
    const keys = found.slice(0, 5).map(({ key }) => key);
    throw new CliError(`${found.length} clusters are called ${text}; name one in full, such as ${keys.join(" or ")}`);
  }
  if (first && excess === undefined) return first;
  if (!namespace || type || !/^[a-z0-9.-]+\/[a-z0-9.-]+$/.test(`${namespace}/${name}`))
    throw unknownCluster(text, flag);
  return { type: "Sveltos", namespace, name };
}

function unknownCluster(text: string, namespace: string | undefined): CliError {
  const where = namespace ? ` in the namespace ${namespace}` : "";
  return new CliError(`there is no cluster "${text}"${where}; "kubectl get sveltosclusters -A" lists registered ones`);
}
