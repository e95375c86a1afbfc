/** What the demo reports. All of it is read back from the API servers, never taken from the controller's memory. */
import { conditionIn, type Reason } from "../../api/conditions.ts";
import type { ResourceType } from "../../api/object.ts";
import { type ConfigMap, configMaps } from "../../api/resources/builtin.ts";
import { type ClusterCounts, clusterProfiles, type Profile } from "../../api/resources/profile.ts";
import { sveltosClusters } from "../../api/resources/sveltos-cluster.ts";
import type { WatchEvent } from "../../kube/client.ts";
import { poll } from "../../sandbox/poll.ts";
import type { ApiServer } from "../../sandbox/sandbox.ts";
import { paint, type Span } from "../common/output.ts";
import { fleetNamespace, type DemoFleet } from "./fleet.ts";

const resourceQuotas: ResourceType = { ...configMaps, kind: "ResourceQuota", plural: "resourcequotas" };
const sampleNamespace = "storefront";
/** The others pass too quickly to be worth a line. */
const narrated: readonly string[] = ["CheckFailed", "AwaitingWave"] satisfies Reason[];
const messageWidth = 80;

/** Prints each change in a profile's counts until it is Ready on `matched` clusters. */
export async function followProfile(fleet: DemoFleet, name: string, matched: number): Promise<Profile> {
  const { management, out, signal } = fleet;
  let shown: string | undefined;
  const expectReady = async (): Promise<Profile> => {
    const profile = await management.client.get(clusterProfiles, { name });
    const { conditions, clusters } = profile.status ?? {};
    const ready = conditions?.find(({ type }) => type === "Ready");
    const isReady = ready?.status === "True" && ready.observedGeneration === profile.metadata.generation;
    // Relabelling a cluster leaves the profile's generation alone, so only the count tells the new Ready from the old.
    if (isReady && clusters?.matched === matched) return profile;
    const counts = clusters && describeCounts(clusters);
    if (counts && !isReady && counts !== shown) out.progress(counts);
    shown = counts;
    throw new Error(
      `ClusterProfile ${name} is not Ready on ${matched} clusters: ${ready?.message ?? "it has no status"}`,
    );
  };
  const profile = await poll(expectReady, { signal });
  out.done(`ClusterProfile ${name} is Ready on ${matched} clusters`);
  return profile;
}

/** Prints why clusters fail or wait, until the profile's reason is `expected`. */
export async function followRollout(fleet: DemoFleet, name: string, expected: Reason): Promise<Profile> {
  const { management, out, signal } = fleet;
  const shown = new Set<string>();
  const expectReason = async (): Promise<Profile> => {
    const profile = await management.client.get(clusterProfiles, { name });
    const { conditions, failures = [], waiting = [] } = profile.status ?? {};
    const condition = conditionIn(conditions);
    if (condition?.reason === expected) return profile;
    for (const { reason, message, clusters } of [...failures, ...waiting]) {
      const line = `${clusters.join(", ")}: ${reason}: ${message}`;
      if (!shown.has(line) && narrated.includes(reason)) out.progress(line);
      shown.add(line);
    }
    throw new Error(`ClusterProfile ${name} is ${condition?.reason}, not ${expected}: ${condition?.message}`);
  };
  return poll(expectReason, { signal });
}

function describeCounts({ matched, ready, ...others }: ClusterCounts): string {
  const rest = Object.entries(others).flatMap(([state, count]) => (count > 0 ? `${count} ${state}` : []));
  return [`${ready} of ${matched} ready`, ...rest].join(", ");
}

export function showConditions({ out }: DemoFleet, profile: Profile): void {
  const rows = (profile.status?.conditions ?? []).flatMap(({ type, status, reason, message }): Span[][] => {
    if (status !== "True") return [[type, status]];
    const [first = "", ...rest] = wrap(message);
    return [
      [type, paint(type === "Ready" ? "green" : "red", status), reason, first],
      ...rest.map((line) => ["", "", "", line]),
    ];
  });
  out.table(["CONDITION", "STATUS", "REASON", "MESSAGE"], rows);
}

function wrap(text: string): string[] {
  return text.match(new RegExp(`\\S.{0,${messageWidth - 1}}(?=\\s|$)|\\S+`, "g")) ?? [];
}

export async function showClusters({ management, workloads, out }: DemoFleet): Promise<void> {
  const rowFor = async (server: ApiServer): Promise<Span[]> => {
    const { metadata } = await management.client.get(sveltosClusters, { namespace: fleetNamespace, name: server.name });
    const found = (await contentsOf(server)).join(", ");
    return [server.name, metadata.labels?.env ?? "", found ? paint("green", found) : paint("dim", "nothing")];
  };
  out.table(["CLUSTER", "ENV", `FOUND IN ITS NAMESPACE ${sampleNamespace}`], await Promise.all(workloads.map(rowFor)));
}

async function contentsOf({ client }: ApiServer): Promise<string[]> {
  const lists = await Promise.all(
    [configMaps, resourceQuotas].map((type) => client.list(type, { namespace: sampleNamespace })),
  );
  return lists.flatMap(({ items }) => items.map(({ kind, metadata }) => `${kind}/${metadata.name}`));
}

const settings = { namespace: sampleNamespace, name: "settings" };

/** Runs `action`, then prints every write that it caused: the end state cannot tell untouched from rolled back. */
export async function withHistory({ workloads, out, signal }: DemoFleet, action: () => Promise<void>): Promise<void> {
  const done = new AbortController();
  try {
    const watching = AbortSignal.any([signal, done.signal]);
    const recordings = await Promise.all(workloads.map((server) => record(server, watching)));
    await action();
    out.table(["CLUSTER", "EVERY logLevel IT HAS RUN"], await Promise.all(recordings.map((rowOf) => rowOf())));
  } finally {
    done.abort();
  }
}

async function record({ name, client }: ApiServer, signal: AbortSignal): Promise<() => Promise<string[]>> {
  const scope = { namespace: settings.namespace, fieldSelector: `metadata.name=${settings.name}` };
  const { items, resourceVersion } = await client.list(configMaps, scope);
  const versions = [...items];
  const onEvent = (event: WatchEvent<ConfigMap>): void => {
    if (event.type !== "BOOKMARK") versions.push(event.object);
  };
  let failure: unknown;
  client.watch(configMaps, onEvent, { ...scope, resourceVersion, signal }).catch((error: unknown) => {
    failure = error;
  });

  return async () => {
    const { metadata } = await client.get(configMaps, settings);
    const expectCaughtUp = async (): Promise<void> => {
      if (versions.some((each) => each.metadata.resourceVersion === metadata.resourceVersion)) return;
      throw failure ?? new Error(`the watch on ${name} is behind`);
    };
    await poll(expectCaughtUp, { signal });
    return [name, versions.map(({ data }) => data?.logLevel).join(" → ")];
  };
}
