/** What the dashboard's views have in common: tones, links and pages. */
import type { Cause } from "../../../api/cause.ts";
import { describeCause } from "../../../api/cause.ts";
import type { Condition, Reason } from "../../../api/conditions.ts";
import type { ClusterId, ProfileId } from "../../../api/identity.ts";
import { keyOf } from "../../../api/object.ts";
import type { Profile } from "../../../api/resources/profile.ts";
import { shorten } from "../../../api/wording.ts";
import type { Counts, Link, Origin, Page, Some, Status, Tone } from "../../../dashboard/model.ts";
import { stateOf } from "../../../status/cluster-status.ts";
import { pairReport, type PairReport, type ProfileLine } from "../../../status/reports.ts";
import type { FleetView } from "../../../status/view.ts";

export const TONES: readonly Tone[] = ["failed", "degraded", "unreachable", "updating", "waiting", "paused", "ready"];

const MAX_LINKS = 4;
const MAX_MESSAGE = 600;

export function byTone(a: { readonly tone: Tone }, b: { readonly tone: Tone }): number {
  return TONES.indexOf(a.tone) - TONES.indexOf(b.tone);
}

export function statusOf({ reason, message }: { readonly reason: string; readonly message: string }): Status {
  const own: Partial<Record<string, Tone>> = { Degraded: "degraded", Pending: "updating", Undone: "paused" };
  return {
    tone: own[reason] ?? stateOf({ reason: reason as Reason, message } as Condition),
    reason,
    message: shorten(message, MAX_MESSAGE),
  };
}

/** Broken workloads matter more than that they were deployed, or that some other cluster is away. */
export function liveStatus({ reason, message, health }: PairReport | ProfileLine): Status {
  const status = statusOf({ reason, message });
  return ["ready", "unreachable"].includes(status.tone) && health?.reason === "Degraded" ? statusOf(health) : status;
}

export function cellOf(view: FleetView, profile: Profile, cluster: ClusterId): Status | null {
  const report = pairReport(view, profile, cluster);
  return report ? liveStatus(report) : null;
}

export function tally(tones: Iterable<Tone>): Counts {
  const counts: Partial<Record<Tone, number>> = {};
  for (const tone of tones) counts[tone] = (counts[tone] ?? 0) + 1;
  return counts;
}

export function countsOf({ counts: { matched: _matched, ready, ...others }, degraded }: ProfileLine): Counts {
  const broken = Math.min(
    ready,
    degraded.reduce((sum, { count }) => sum + count, 0),
  );
  return { ...others, degraded: broken, ready: ready - broken };
}

export function sum(all: readonly Counts[]): Counts {
  return Object.fromEntries(TONES.map((tone) => [tone, all.reduce((total, counts) => total + (counts[tone] ?? 0), 0)]));
}

export function profileLink(id: ProfileId): Link {
  return { label: keyOf(id), href: `/profiles/${keyOf(id)}` };
}

export function clusterLink(cluster: ClusterId): Link {
  return { label: keyOf(cluster), href: `/clusters/${cluster.type.toLowerCase()}/${keyOf(cluster)}` };
}

/** For `namespace/name`, as a profile's status has it. */
export function clusterLinkTo(key: string): Link {
  return { label: key, href: `/clusters/${key}` };
}

export function some<T>(items: readonly T[], linkOf: (item: T) => Link, total = items.length): Some {
  return { links: items.slice(0, MAX_LINKS).map(linkOf), total };
}

export function originOf(cause: Cause | undefined): Origin | undefined {
  return cause && { text: describeCause(cause), cluster: clusterLink(cause.cluster) };
}

/** A page past the end is the last one, as after a filter has left fewer. */
export function pageOf<T, R>(items: readonly T[], size: number, asked: string | null, show: (item: T) => R): Page<R> {
  const page = Math.max(Math.min(Math.floor(Number(asked)) || 1, Math.ceil(items.length / size)), 1);
  return { items: items.slice((page - 1) * size, page * size).map(show), page, size, total: items.length };
}
