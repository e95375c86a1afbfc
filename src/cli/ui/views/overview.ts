/** What needs attention, grouped by cause, and every profile in a line. It reads no summary. */
import { conditionIn, isFailure } from "../../../api/conditions.ts";
import type { FailureGroup } from "../../../api/resources/profile.ts";
import type { Attention, Link, Overview, Status } from "../../../dashboard/model.ts";
import { describeCurrent } from "../../../rollout/history.ts";
import { fleetReport, type ProfileLine } from "../../../status/reports.ts";
import type { Sight } from "../fleet.ts";
import {
  byTone,
  clusterLinkTo,
  countsOf,
  liveStatus,
  pageOf,
  profileLink,
  some,
  statusOf,
  sum,
  tally,
} from "./parts.ts";

const MAX_ATTENTION = 20;
const PAGE = 25;
/** These wait for a person, and not for time. */
const ASKING = ["AwaitingPromotion", "Paused", "Undone"];

export function overview({ objects }: Sight, query: URLSearchParams): Overview {
  const { profiles, clusters } = fleetReport(objects.profiles, objects.clusters);
  const unavailable = clusters.unavailable.map(
    (group): Attention => ({
      ...statusOf(group),
      profiles: some([], profileLink),
      clusters: some(group.clusters, clusterLinkTo),
    }),
  );
  const triggers = objects.triggers.flatMap(({ metadata, status }): Attention[] => {
    const condition = conditionIn(status?.conditions);
    if (!condition || !isFailure(condition) || /\. ClusterProfile /.test(condition.message)) return [];
    const nobody = some([], clusterLinkTo);
    return [
      {
        ...statusOf({ ...condition, message: `EventTrigger ${metadata.name}: ${condition.message}` }),
        profiles: nobody,
        clusters: nobody,
      },
    ];
  });
  // A cluster that is away is one cause, however many profiles it has.
  const own = attentionFor(profiles, withOwnState).filter(
    ({ tone }) => tone !== "unreachable" || unavailable.length === 0,
  );
  const attention = [...own, ...unavailable, ...triggers].sort(
    (a, b) => byTone(a, b) || b.clusters.total - a.clusters.total,
  );
  const rows = profiles.map((report) => ({ report, ...liveStatus(report) })).sort(byTone);
  const away = clusters.unavailable.map((group) => ({ [statusOf(group).tone]: group.count }));
  const available = clusters.registered - clusters.unavailable.reduce((total, { count }) => total + count, 0);
  return {
    kind: "overview",
    clusters: sum([...away, { ready: available }]),
    profiles: tally(rows.map(({ tone }) => tone)),
    deployments: sum(profiles.map(countsOf)),
    attention: attention.slice(0, MAX_ATTENTION),
    moreAttention: Math.max(attention.length - MAX_ATTENTION, 0),
    rows: pageOf(rows, PAGE, query.get("page"), ({ report, ...status }) => ({
      ...profileLink(report),
      ...status,
      counts: countsOf(report),
      rollout: report.rollout && describeCurrent(report.rollout, report.history).replace("rollout ", ""),
    })),
  };
}

type Groups = readonly Pick<FailureGroup, "reason" | "message" | "clusters" | "count">[];

export function onClusters({ failures, degraded }: ProfileLine): Groups {
  return [...failures, ...degraded];
}

/** A halt quotes the failure that caused it, so the two are one entry. */
function withOwnState(report: ProfileLine): Groups {
  const groups = onClusters(report);
  const isFailed = statusOf(report).tone === "failed";
  if (!(isFailed || ASKING.includes(report.reason)) || groups.some(({ reason }) => reason === report.reason))
    return groups;
  const quoted = isFailed ? groups.find(({ message }) => report.message.includes(message)) : undefined;
  const own = { ...report, clusters: quoted?.clusters ?? [], count: quoted?.count ?? 0 };
  return [own, ...groups.filter((group) => group !== quoted)];
}

/** What several profiles share is said once. */
export function attentionFor(reports: readonly ProfileLine[], groupsOf: (report: ProfileLine) => Groups): Attention[] {
  const causes = new Map<
    string,
    { readonly status: Status; readonly profiles: Link[]; readonly clusters: Set<string>; most: number }
  >();
  for (const report of reports) {
    for (const { reason, message, clusters, count } of groupsOf(report)) {
      const cause = causes.get(`${reason} ${message}`) ?? {
        status: statusOf({ reason, message }),
        profiles: [],
        clusters: new Set(),
        most: 0,
      };
      causes.set(`${reason} ${message}`, cause);
      cause.profiles.push(profileLink(report));
      for (const each of clusters) cause.clusters.add(each);
      cause.most = Math.max(cause.most, count, cause.clusters.size);
    }
  }
  return [...causes.values()]
    .map(({ status, profiles, clusters, most }) => ({
      ...status,
      profiles: some(profiles, (link) => link),
      clusters: some([...clusters], clusterLinkTo, most),
    }))
    .sort(byTone);
}
