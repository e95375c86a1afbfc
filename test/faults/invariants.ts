/** What must hold at every moment. These read the journal alone, and share no logic with the controller. */
import { isDeepStrictEqual } from "node:util";
import type { AnyObject } from "../support/admin.ts";
import type { Journal } from "./journal.ts";
import type { Scenario } from "./scenarios.ts";

/** A ConfigMap beside the deployed ones that is no profile's. */
export const FOREIGN = "foreign";

export function violationsIn(journal: Journal, scenario: Scenario): string[] {
  return [...trespasses(journal, scenario), ...excesses(journal, scenario), ...falseClaims(journal)];
}

function* trespasses({ entries }: Journal, { unwanted = [] }: Scenario): Generator<string> {
  for (const { cluster, write } of entries) {
    const isLoss = write.verb === "delete" && !unwanted.includes(write.name);
    if (cluster && (isLoss || write.name === FOREIGN)) yield `${cluster} must not have had: ${String(write)}`;
  }
}

function* excesses({ entries }: Journal, { cap = Infinity }: Scenario): Generator<string> {
  const versions = entries
    .filter(({ object }) => object.kind === "ClusterSummary")
    .map(({ object }) => object)
    .sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion));
  const observed = new Set<string>();
  const updating = new Set<string>();
  for (const summary of versions) {
    const attempt = `${summary.metadata.name}/${desired(summary, "attempt")}`;
    // A summary that a backup brought back starts nothing until it is assigned to its new cluster.
    if (!summary.status?.attempt && observed.has(attempt)) continue;
    if (isObserved(summary)) observed.add(attempt);
    const isOver = isObserved(summary) && (summary.status.stage === "Healthy" || isGivenUp(summary));
    const isStarted = desired(summary, "revision") && !desired(summary, "held");
    if (isStarted && !isOver) updating.add(summary.spec.clusterName);
    else updating.delete(summary.spec.clusterName);
    if (updating.size > cap) yield `${[...updating].join(" and ")} were updating at once`;
  }
}

function* falseClaims(journal: Journal): Generator<string> {
  const live = new Map<string, unknown>();
  const reached = new Set<string>();
  for (const { cluster, write, object } of journal.entries) {
    // An apply is observed with metadata alone, and a patch of the ownership metadata leaves the data as it is.
    const data = write.body<AnyObject>()?.data;
    if (cluster && (data || write.verb === "delete")) live.set(`${cluster}/${write.name}`, data);
    const isReady = object.status?.conditions && readyOf(object)?.status === "True";
    if (cluster || !isReady) continue;
    const isClaim = write.subresource === "status";
    if (object.kind === "ClusterSummary" && isObserved(object)) {
      const { clusterName } = object.spec;
      const content = journal.contentOf(object.status.revision);
      const runsIt = content.every(([name, data]) => isDeepStrictEqual(live.get(`${clusterName}/${name}`), data));
      if (runsIt) reached.add(goalOf(clusterName, object.spec.clusterProfileSpec, desired(object, "rollout")));
      else if (isClaim) yield `${object.metadata.name} was Ready for a revision that ${clusterName} did not run`;
    }
    if (object.kind !== "ClusterProfile" || !isClaim) continue;
    for (const { name } of object.status.matchingClusters ?? []) {
      if (!reached.has(goalOf(name, object.spec, object.status.rollout?.id)))
        yield `${write.name} was Ready before ${name} was`;
    }
  }
}

/** A OneTime profile is content with whichever rollout came first. */
function goalOf(cluster: string, spec: { syncMode?: string }, rollout: string | undefined): string {
  return `${cluster}/${spec.syncMode === "OneTime" ? "pinned" : rollout}`;
}

export function desired({ metadata }: AnyObject, key: string): string | undefined {
  return metadata.annotations?.[`fleetwright.io/${key}`];
}

export function readyOf({ status }: AnyObject): { status: string; reason: string } | undefined {
  return status?.conditions?.find(({ type }: { type: string }) => type === "Ready");
}

function isObserved(summary: AnyObject): boolean {
  const { attempt, revision } = summary.status ?? {};
  return String(attempt) === desired(summary, "attempt") && revision === desired(summary, "revision");
}

function isGivenUp(summary: AnyObject): boolean {
  return readyOf(summary)?.reason === "RetriesExhausted";
}
