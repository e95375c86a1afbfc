/** Reports as lines for people. Without `-o wide`, their length does not grow with the fleet. */
import { describeCause } from "../../api/cause.ts";
import { isFailureReason } from "../../api/failure.ts";
import { describeCluster, describeProfile } from "../../api/identity.ts";
import { describeObject, keyOf } from "../../api/object.ts";
import type { InventoryEntry } from "../../api/resources/cluster-summary.ts";
import type { ClusterCounts, FailureGroup } from "../../api/resources/profile.ts";
import type { PastRollout } from "../../api/resources/rollout-status.ts";
import { counted, firstFew } from "../../api/wording.ts";
import type { WorkloadHealth } from "../../api/workload-health.ts";
import { describeCurrent, describeRollout } from "../../rollout/history.ts";
import type { State } from "../../status/cluster-status.ts";
import { paint, type Span, tabulate } from "../common/output.ts";
import type { Link } from "../../status/chain.ts";
import { nameOf } from "./reference.ts";
import type { ClusterLine, DetailReport, FleetReport, ProfileLine } from "../../status/reports.ts";

export type Lines = Span[][];

export interface Layout {
  readonly wide: boolean;
  readonly bars: boolean;
}

const MAX_NAMES = 5;
const MAX_ROWS = 20;
const BAR_WIDTH = 24;
/** What needs a person comes first. */
const STATES: readonly State[] = ["failed", "unreachable", "updating", "waiting", "paused", "ready"];
const TROUBLES = ["updating", "waiting", "failed", "unreachable", "paused"] as const;

export function fleetText({ profiles, clusters }: FleetReport, { wide, bars }: Layout): Lines {
  const header = ["PROFILE", "READY", ...TROUBLES.map((state) => state.toUpperCase()), "REASON", "HEALTH"];
  const rows = profiles.map((report) => [
    nameOf(report),
    `${report.counts.ready}/${report.counts.matched}`,
    ...TROUBLES.map((state) => String(report.counts[state])),
    reasonSpan(report.reason),
    healthSpan(report.health),
    ...(wide
      ? [
          idText(report.rollout && (report.rollout.entry ?? report.rollout.id), report.history),
          report.policy ?? "-",
          report.message,
        ]
      : []),
  ]);
  const table = tabulate(wide ? [...header, "ROLLOUT", "POLICY", "MESSAGE"] : header, rows).map((line, at) => {
    const counts = profiles[at - 1]?.counts;
    return bars ? [...(counts ? bar(counts) : [" ".repeat(BAR_WIDTH + 2)]), " ", ...line] : line;
  });
  const troubled = profiles.filter(({ ready, degraded }) => !ready || degraded.length > 0);
  return [
    ...(profiles.length > 0 ? table : [["There are no profiles."]]),
    ...troubleLines(troubled, wide),
    [],
    [`${counted(clusters.registered, "cluster")} registered`],
    ...groupLines(clusters.unavailable, wide),
  ];
}

/** A cause that several profiles share is said once, and a profile that has no other is only named there. */
export function troubleLines(reports: readonly ProfileLine[], wide: boolean): Lines {
  type Cause = Pick<FailureGroup, "reason" | "message">;
  const keyOfCause = ({ reason, message }: Cause): string => `${reason}: ${message}`;
  const causesOf = (report: ProfileLine): readonly Cause[] =>
    groupsIn(report).length > 0 ? groupsIn(report) : [report];
  const sharers = new Map<string, Cause & { readonly names: string[] }>();
  for (const report of reports) {
    for (const cause of causesOf(report).filter(({ reason }) => isFailureReason(reason))) {
      const known = sharers.get(keyOfCause(cause)) ?? { ...cause, names: [] };
      sharers.set(keyOfCause(cause), known);
      known.names.push(nameOf(report));
    }
  }
  const isOwn = (cause: Cause): boolean => (sharers.get(keyOfCause(cause))?.names.length ?? 0) < 2;
  const hasMore = (report: ProfileLine): boolean =>
    causesOf(report).every((cause) => cause.reason !== report.reason || isOwn(cause)) || causesOf(report).some(isOwn);
  return [
    ...[...sharers.values()]
      .filter((cause) => !isOwn(cause))
      .flatMap(({ reason, message, names }) => [
        [],
        [reasonSpan(reason), ` in ${names.length} profiles: ${firstFew(names, wide ? Infinity : MAX_NAMES)}`],
        [`  ${message}`],
      ]),
    ...reports
      .filter(hasMore)
      .flatMap((report) => [[], headline(report), ...groupLines(groupsIn(report).filter(isOwn), wide)]),
  ];
}

function groupsIn({ failures, degraded, waiting }: ProfileLine): FailureGroup[] {
  return [...failures, ...degraded, ...waiting];
}

export function detailText(report: DetailReport, { wide, bars }: Layout): Lines {
  const { rollout, policy, counts, cause } = report;
  const facts = [
    rollout && `${describeCurrent(rollout, report.history)}${rollout.phase ? ` is ${rollout.phase}` : ""}`,
    rollout?.phase === "Progressing" && rollout.waveName && `wave ${rollout.waveName}`,
    rollout?.awaitingApproval && "awaiting approval",
    rollout?.soakUntil && `soaking until ${rollout.soakUntil}`,
    policy && `RolloutPolicy ${policy}`,
  ].filter(Boolean);
  const isSmall = report.clusters.length <= MAX_ROWS;
  const listed = report.clusters
    .filter(({ state, health }) => wide || isSmall || state !== "ready" || health.reason === "Degraded")
    .sort((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
  const shown = wide ? listed : listed.slice(0, MAX_ROWS);
  const rows = shown.map((each) => [
    keyOf(each),
    idText(each.rollout, report.history),
    reasonSpan(each.reason),
    healthSpan(each.health),
    ...(wide ? [each.message] : []),
  ]);
  const hidden = report.clusters.length - shown.length;
  return [
    headline(report),
    ["  ", ...(bars ? [...bar(counts), " "] : []), countsText(counts)],
    ...(facts.length > 0 ? [["  ", facts.join(", ")]] : []),
    ...(cause ? [[`  made by ${describeCause(cause)}`]] : []),
    ...groupLines(groupsIn(report), wide),
    ...(rows.length > 0
      ? [[], ...tabulate(["CLUSTER", "ROLLOUT", "REASON", "HEALTH", ...(wide ? ["MESSAGE"] : [])], rows)]
      : []),
    ...(hidden > 0 ? [[paint("dim", `${counted(hidden, "cluster")} not shown; -o wide lists all`)]] : []),
  ];
}

export function clusterText(report: ClusterLine, { wide }: Layout): Lines {
  const { obstacle, labels, registered, profiles } = report;
  const state = obstacle
    ? [reasonSpan(obstacle.reason), `: ${obstacle.message}`]
    : [registered ? "available" : "not registered"];
  const labelText = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return [
    [paint("bold", describeCluster(report)), ": ", ...state],
    [`  labels: ${labelText.join(",") || "none"}`],
    ...(profiles.length === 0 ? [[], ["No profile selects it."]] : []),
    ...profiles.flatMap((each): Lines => {
      const shown = wide ? each.inventory : each.inventory.slice(0, MAX_ROWS);
      const hidden = each.inventory.length - shown.length;
      return [
        [],
        [paint("bold", describeProfile(each)), ": ", reasonSpan(each.reason), `: ${each.message}`],
        ...(each.health.reason === "Degraded" ? [["  ", healthSpan(each.health), `: ${each.health.message}`]] : []),
        ...(each.cause ? [[`  made by ${describeCause(each.cause)}`]] : []),
        ...chainLines(each.because, "  "),
        ...(shown.length > 0 ? [[`  inventory, at rollout ${idText(each.rollout)}:`]] : []),
        ...shown.map((entry) => [`    ${entryText(entry)}`]),
        ...(hidden > 0 ? [[paint("dim", `    and ${hidden} more; -o wide lists all`)]] : []),
      ];
    }),
  ];
}

export function bar({ matched, ready, failed, unreachable, updating }: ClusterCounts): Span[] {
  // Rounded so that one failure in a thousand still shows, and the bar is full only when all are ready.
  const cells = (amount: number, room: number): number =>
    Math.min(Math.ceil((amount / (matched || 1)) * BAR_WIDTH), room);
  const bad = cells(failed + unreachable, BAR_WIDTH);
  const busy = cells(updating, BAR_WIDTH - bad);
  const done = Math.min(Math.floor((ready / (matched || 1)) * BAR_WIDTH), BAR_WIDTH - bad - busy);
  const rest = BAR_WIDTH - bad - busy - done;
  const parts = [paint("green", "#".repeat(done)), paint("cyan", ">".repeat(busy)), paint("red", "!".repeat(bad))];
  return ["[", ...parts, paint("dim", ".".repeat(rest)), "]"];
}

export function countsText(counts: ClusterCounts): string {
  const others = TROUBLES.filter((state) => counts[state] > 0).map((state) => `${counts[state]} ${state}`);
  return [`${counts.ready}/${counts.matched} ready`, ...others].join(", ");
}

export function groupLines(groups: readonly FailureGroup[], wide: boolean): Lines {
  const shown = wide ? groups : groups.slice(0, MAX_NAMES);
  const lines = shown.flatMap(({ reason, message, count: total, clusters }) => {
    const names = wide ? clusters : clusters.slice(0, MAX_NAMES);
    const more = total > names.length ? ` and ${total - names.length} more` : "";
    return [
      ["  ", reasonSpan(reason), ` on ${counted(total, "cluster")}: ${names.join(", ")}${more}`],
      [`    ${message}`],
    ];
  });
  const hidden = groups.length - shown.length;
  return hidden > 0 ? [...lines, [paint("dim", `  and ${counted(hidden, "more cause")}; -o wide lists all`)]] : lines;
}

function healthSpan(health: WorkloadHealth | undefined): Span {
  return health?.reason === "Healthy" || health?.reason === "Degraded" ? reasonSpan(health.reason) : "Unknown";
}

export function reasonSpan(reason: string): Span {
  if (["Provisioned", "Previewed", "Complete", "Healthy"].includes(reason)) return paint("green", reason);
  return paint(isFailureReason(reason) || reason === "Halted" || reason === "Degraded" ? "red" : "yellow", reason);
}

/** A summary names only the sources that all clusters share, so rows that differ in others cannot be told apart. */
function idText(id: string | undefined, history: readonly PastRollout[] = []): string {
  const known = history.filter((row) => row.version === undefined || row === history[0]);
  return id ? describeRollout(id, known).replace("rollout ", "") : "-";
}

/** The message ends with the leading cause, which is left out where the causes follow anyway. */
function headline(report: ProfileLine): Span[] {
  const { reason, message, failures, waiting } = report;
  const isRepeated = [...failures, ...waiting].some((group) => message.endsWith(`: ${group.message}`));
  const progress = isRepeated ? /^(\d+ of .*?)\. (Sveltos)?Cluster /.exec(message)?.[1] : undefined;
  return [paint("bold", describeProfile(report)), ": ", reasonSpan(reason), `: ${progress ?? message}`];
}

function chainLines(links: readonly Link[], indent: string): Lines {
  return links.flatMap(({ subject, reason, message, because = [] }) => [
    [`${indent}└ ${subject}`, ...(reason ? [": ", reasonSpan(reason), `: ${message}`] : [])],
    ...chainLines(because, `${indent}  `),
  ]);
}

export function entryText(entry: InventoryEntry): string {
  const { kind, chart, local } = entry;
  const object = chart ? `${describeObject("Helm release", entry)} ${chart.chartVersion}` : describeObject(kind, entry);
  return local ? `${object} (in the management cluster)` : object;
}
