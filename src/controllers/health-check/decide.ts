/** What a ClusterHealthCheck makes of its clusters. Every function is pure. */
import { type Condition, conditionsFor } from "../../api/conditions.ts";
import { digestOf } from "../../api/digest.ts";
import { type ClusterId, clusterKey, describeProfile, pairOf, referenceTo } from "../../api/identity.ts";
import { unlessEmpty } from "../../api/json.ts";
import { describeObject, isTerminating, keyOf } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { MAX_LISTED } from "../../api/resources/common.ts";
import type {
  ClusterCondition,
  ClusterHealthCheck,
  LivenessCheck,
  ResourceStatus,
} from "../../api/resources/health-check.ts";
import type { NotificationRecord } from "../../api/spec/notifications.ts";
import { counted, firstFew, shorten } from "../../api/wording.ts";
import { withWorkloadHealth, type WorkloadHealth, workloadHealthIn } from "../../api/workload-health.ts";
import type { Outcome } from "../../cluster/answers.ts";
import { describeGroup, groupsOf } from "../../status/groups.ts";
import type { Occasion, Situation } from "../notification/record.ts";

export interface Verdict {
  readonly status: "True" | "False" | "Unknown";
  readonly message?: string;
}

export interface Checked {
  readonly cluster: ClusterId;
  /** In the order of `livenessChecks`. */
  readonly verdicts: readonly Verdict[];
}

const PASSES: Verdict = { status: "True" };
const MAX_MESSAGE = 1000;
const MAX_STATUS_BYTES = 512 * 1024;
/** A check that goes on failing is spoken of again if its clusters change, but not more often than this. */
const REPEAT_MS = 300_000;

function verdictOf(troubles: readonly string[]): Verdict {
  return troubles.length > 0 ? { status: "False", message: shorten(firstFew(troubles, 5), MAX_MESSAGE) } : PASSES;
}

export function addonsVerdict(summaries: readonly ClusterSummary[]): Verdict {
  const troubles = summaries.flatMap((summary) => {
    const { featureSummaries = [], conditions } = summary.status ?? {};
    const pair = pairOf(summary);
    const health = workloadHealthIn(conditions);
    const behind = featureSummaries.find(({ status }) => status !== "Provisioned");
    const trouble = behind
      ? `${behind.featureID} is ${behind.status}`
      : health?.reason === "Degraded" && health.message;
    return pair && trouble && !isTerminating(summary) ? [`${describeProfile(pair.profile)}: ${trouble}`] : [];
  });
  return verdictOf(troubles.sort());
}

export function scriptVerdict(outcome: Outcome<"HealthCheck">): Verdict {
  if ("failure" in outcome) return { status: "Unknown", message: shorten(outcome.failure.message, MAX_MESSAGE) };
  const describe = ({ objectRef: { kind = "", namespace, name }, healthStatus, message }: ResourceStatus): string =>
    `${name ? describeObject(kind, { namespace, name }) : kind} is ${healthStatus}${message ? ` (${message})` : ""}`;
  return verdictOf(outcome.answer.statuses.filter(({ healthStatus }) => healthStatus !== "Healthy").map(describe));
}

/** As many as fit. */
export function fitting<T>(items: readonly T[], bytes: number): readonly T[] | undefined {
  let size = 0;
  return unlessEmpty(items.filter((item) => size <= bytes && (size += JSON.stringify(item).length) <= bytes));
}

function troublesOf(results: readonly Checked[], index: number) {
  return results.flatMap(({ cluster, verdicts }) => {
    const { status, message = "" } = verdicts[index] ?? PASSES;
    return status === "True" ? [] : [{ cluster, condition: { reason: status, message } }];
  });
}

export function checkStatus(
  owner: ClusterHealthCheck,
  results: readonly Checked[],
  now: string,
): NonNullable<ClusterHealthCheck["status"]> {
  const { metadata, spec, status: before = {} } = owner;
  const checks = spec?.livenessChecks ?? [];
  const isWell = ({ verdicts }: Checked): boolean => verdicts.every(({ status }) => status === "True");
  const progress = `${results.filter(isWell).length} of ${counted(results.length, "cluster")} passing`;
  const groups = checks.flatMap(({ name }, index) =>
    groupsOf(troublesOf(results, index)).map((group) => ({ name, group })),
  );
  const worst = groups.find(({ group }) => group.condition.reason === "False") ?? groups[0];
  const health: WorkloadHealth = {
    reason: !worst ? "Healthy" : worst.group.condition.reason === "False" ? "Degraded" : "NotVisible",
    message: worst ? `${progress}. Check ${worst.name}, on ${describeGroup(worst.group)}` : progress,
  };
  const ready: Condition = { reason: results.length > 0 ? "Evaluated" : "NoMatchingClusters", message: progress };
  const observedGeneration = metadata.generation ?? 0;
  const earlier = new Map(before.clusterCondition?.map((each) => [JSON.stringify(nameIn(each)), each]));
  const hash = Buffer.from(digestOf(spec ?? {}).slice(-9)).toString("base64");
  const entryOf = ({ cluster, verdicts }: Checked): ClusterCondition => {
    const reference = referenceTo(cluster);
    const last = earlier.get(JSON.stringify([reference.kind, cluster.namespace, cluster.name]));
    return {
      clusterInfo: { cluster: reference, hash, status: "Provisioned" },
      conditions: checks.map(({ name, type: kind }, index) => {
        const { status, message } = verdicts[index] ?? PASSES;
        const type = `${kind}:${name}`;
        const lastTransitionTime =
          last?.conditions?.find((each) => each.type === type && each.status === status)?.lastTransitionTime ?? now;
        return { name, type, status, message, severity: status === "True" ? undefined : "Warning", lastTransitionTime };
      }),
      notificationSummaries: before.notifications?.summaries,
    };
  };
  const troubleFirst = [...results.filter((each) => !isWell(each)), ...results.filter(isWell)].slice(0, MAX_LISTED);
  return {
    observedGeneration,
    conditions: withWorkloadHealth(
      conditionsFor(ready, observedGeneration, before.conditions, now),
      health,
      before.conditions,
      now,
    ),
    matchingClusters: unlessEmpty(results.slice(0, MAX_LISTED).map(({ cluster }) => referenceTo(cluster))),
    clusterCondition: fitting(troubleFirst.map(entryOf), MAX_STATUS_BYTES),
    notifications: before.notifications,
  };
}

function nameIn({ clusterInfo: { cluster } }: ClusterCondition): unknown[] {
  return [cluster.kind, cluster.namespace, cluster.name];
}

const FAILING: Occasion = { event: "CheckFailed", isTrouble: true, headline: "Failing" };
const PASSING: Occasion = { event: "CheckPassed", isTrouble: false, headline: "Passing" };

export function checkSituations(
  owner: ClusterHealthCheck,
  results: readonly Checked[],
  record: NotificationRecord,
): Situation[] {
  const said = new Map(record.announced?.map(({ subject, state }) => [subject, state]));
  return (owner.spec?.livenessChecks ?? []).map(({ name: check, type }: LivenessCheck, index): Situation => {
    const subject = `${type}:${check}`;
    if (results.length === 0) return { subject };
    const name = `${owner.metadata.name}/${check}`;
    const troubles = troublesOf(results, index);
    const all = counted(results.length, "cluster");
    if (troubles.length === 0)
      return { subject, state: "passing", news: { occasion: PASSING, name, details: `${name} passes on ${all}` } };
    const causes = groupsOf(troubles)
      .slice(0, 5)
      .map(({ clusters, condition }) => `\n${firstFew(clusters, 5, keyOf)}: ${condition.message}`);
    return {
      subject,
      state: digestOf(troubles.map(({ cluster, condition }) => [clusterKey(cluster), condition])).slice(-12),
      quietMs: said.get(subject) === "passing" ? undefined : REPEAT_MS,
      news: {
        occasion: FAILING,
        name,
        details: `${name} does not pass on ${troubles.length} of ${all}${causes.join("")}`,
      },
    };
  });
}
