/** One profile: its rollout wave by wave, its history, and what can be done about it. */
import { type ClusterId, profileIdOf } from "../../../api/identity.ts";
import { annotations } from "../../../api/labels.ts";
import { hasAnnotation } from "../../../api/metadata.ts";
import { keyOf } from "../../../api/object.ts";
import type { Profile } from "../../../api/resources/profile.ts";
import type { PastRollout } from "../../../api/resources/rollout-status.ts";
import { counted, firstFew } from "../../../api/wording.ts";
import type { Action, HistoryRow, ProfileView, Status, Tone, Wave } from "../../../dashboard/model.ts";
import { describeCurrent, describeRollout, storedAs } from "../../../rollout/history.ts";
import { isStopped } from "../../../rollout/member.ts";
import { type Policy, waveOf } from "../../../rollout/policy.ts";
import { withStages } from "../../../rollout/stages.ts";
import { detailReport } from "../../../status/reports.ts";
import type { FleetView } from "../../../status/view.ts";
import { approvalRequestOf } from "../../rollout/steer.ts";
import { attentionFor, onClusters } from "./overview.ts";
import { byTone, clusterLink, liveStatus, originOf, pageOf, profileLink, tally, TONES } from "./parts.ts";

const PAGE = 25;
const OUTCOMES: Readonly<Record<PastRollout["phase"], Tone>> = {
  Progressing: "updating",
  Complete: "ready",
  Halted: "failed",
  RollingBack: "failed",
  RolledBack: "failed",
};

interface Member extends Status {
  readonly cluster: ClusterId;
  readonly wave: number;
}

export function profileView(view: FleetView, profile: Profile, maySteer: boolean, query: URLSearchParams): ProfileView {
  const report = detailReport(view, profile);
  const policy = policyOf(view, profile);
  const members = report.clusters.map(
    (each): Member => ({ ...liveStatus(each), cluster: each, wave: waveOf(policy, view.cluster(each)?.labels ?? {}) }),
  );
  const waveName = (index: number): string | undefined =>
    policy?.waves.length ? (policy.waves[index]?.name ?? "remaining") : undefined;
  return {
    kind: "profile",
    ...profileLink(report),
    profileKind: profile.kind,
    status: liveStatus(report),
    counts: tally(members.map(({ tone }) => tone)),
    rollout: report.rollout && describeCurrent(report.rollout, report.history).replace("rollout ", ""),
    policy: report.policy,
    origin: originOf(report.cause),
    maySteer,
    actions: actionsFor(profile, members, policy),
    waves: wavesOf(profile, members, policy),
    attention: attentionFor([report], onClusters),
    clusters: pageOf(members.toSorted(byTone), PAGE, query.get("page"), ({ cluster, wave, ...status }) => ({
      ...clusterLink(cluster),
      ...status,
      wave: waveName(wave),
    })),
    history: historyOf(profile, members.length),
  };
}

function policyOf(view: FleetView, profile: Profile): Policy | undefined {
  try {
    return withStages(view.policyOf(profile)?.rules, profile);
  } catch {
    // The profile's status has the cause.
    return undefined;
  }
}

function wavesOf({ status }: Profile, members: readonly Member[], policy: Policy | undefined): Wave[] {
  const { wave: current = 0, soakUntil, awaitingApproval, phase, approved = [] } = status?.rollout ?? {};
  const waves = policy?.waves.length ? [...policy.waves, { name: "remaining", isManual: false }] : [];
  return waves.flatMap(({ name, isManual }, index): Wave[] => {
    const counts = tally(members.filter(({ wave }) => wave === index).map(({ tone }) => tone));
    const tone = TONES.find((each) => counts[each]);
    if (!tone) return index === waves.length - 1 ? [] : [{ name, counts, tone: "paused", note: "No cluster is in it" }];
    const notes: readonly (readonly [unknown, string])[] = [
      [awaitingApproval?.wave === name, "Waits for approval"],
      [index === current && soakUntil, `Soaks until ${soakUntil?.slice(11, 19)} UTC`],
      [tone === "ready", "Done"],
      [tone === "degraded", "Deployed, and now degraded"],
      [phase !== "Progressing" && phase !== "Complete", index > current ? "Not reached" : "Stopped"],
      [index > current, isManual && !approved.includes(name) ? "Later, after approval" : "Later"],
    ];
    return [{ name, counts, tone, note: notes.find(([applies]) => applies)?.[1] ?? "In progress" }];
  });
}

function actionsFor(profile: Profile, members: readonly Member[], policy: Policy | undefined): Action[] {
  const { rollout, history = [] } = profile.status ?? {};
  const title = rollout && describeCurrent(rollout, history);
  const named = (some: readonly Member[]): string =>
    `${counted(some.length, "cluster")} (${firstFew(some, 5, ({ cluster }) => keyOf(cluster))})`;
  const actions: Action[] = [];
  if (rollout?.awaitingApproval) {
    const { wave, id: target } = rollout.awaitingApproval;
    const own = members.filter((member) => policy?.waves[member.wave]?.name === wave);
    const effect = `Wave ${wave} begins, and ${own.length > 0 ? named(own) : "its clusters"} will get ${title}. The approval is for this rollout only.`;
    actions.push({ verb: "promote", label: `Promote to ${wave}`, effect, target });
  }
  const request = approvalRequestOf(profile);
  if (request) {
    const affected = members.filter(({ reason }) => reason === request.reason);
    const effect = `The profile ${request.action} ${affected.length === request.count ? named(affected) : counted(request.count, "cluster")}. That cannot be taken back.`;
    actions.push({ verb: "approve", label: "Approve", effect, target: request.id, isDangerous: true });
  }
  if (rollout && isStopped(rollout))
    actions.push({
      verb: "retry",
      label: "Retry",
      effect: `The fleet gets ${title} again, from its first wave. If the cause remains, it will stop again.`,
    });
  const good = history.find((row) => row.phase === "Complete" && isOther(profile, row));
  if (good) actions.push(undoTo(good, history, members.length));
  actions.push(
    hasAnnotation(profile, annotations.paused)
      ? {
          verb: "resume",
          label: "Resume",
          effect: "Deploying and withdrawing go on, with whatever has been edited meanwhile.",
        }
      : {
          verb: "pause",
          label: "Pause",
          effect: `Nothing is deployed to or withdrawn from its ${counted(members.length, "cluster")} until you resume, and drift is not repaired.`,
        },
  );
  return actions;
}

function isOther({ status }: Profile, row: PastRollout): boolean {
  return ![status?.rollout?.id, status?.rollout?.version].includes(storedAs(row));
}

function undoTo(row: PastRollout, history: readonly PastRollout[], count: number): Action {
  const effect = `Its ${counted(count, "cluster")} will go back to ${describeRollout(row.id, history)}, under the same waves and caps, and stay there until the spec or a source changes.`;
  return { verb: "undo", label: "Undo", effect, target: row.id, isDangerous: true };
}

function historyOf(profile: Profile, count: number): HistoryRow[] {
  const { history = [] } = profile.status ?? {};
  const { label } = profileLink(profileIdOf(profile));
  return history.map((row, at) => ({
    id: `${at}/${row.id}`,
    title: describeRollout(row.id, [row]).replace("rollout ", ""),
    startTime: row.startTime,
    by: row.isUndo ? "undo" : (row.author ?? row.manager),
    change: [...(row.charts ?? []), row.subject].filter(Boolean).join("; ") || undefined,
    tone: at > 0 && row.phase === "Progressing" ? "paused" : OUTCOMES[row.phase],
    outcome: at > 0 && row.phase === "Progressing" ? "Superseded" : row.phase,
    diffHref: history[at + 1] && `/diff/${label}?from=${history[at + 1]?.id}&to=${row.id}`,
    undo: isOther(profile, row) ? { ...undoTo(row, history, count), label: "Go back to this" } : undefined,
  }));
}
