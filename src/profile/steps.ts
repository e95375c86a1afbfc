/** The writes that end a placement: keep a cluster as it is, have it wait, or start an update. */
import type { ClusterSummary } from "../api/cluster-summary.ts";
import type { Condition } from "../api/conditions.ts";
import { ReconcileError } from "../api/failure.ts";
import { type Pair, profileKey } from "../api/identity.ts";
import type { ProfileStatus } from "../api/profile.ts";
import { observedConditionOf, nextAttempt, desiredStateOf } from "../api/stamp.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { Reader } from "../revision/reader.ts";
import type { Start } from "../rollout/directive.ts";
import { requestOf } from "../rollout/slots.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Assigner, Proposal } from "./assigner.ts";
import { type PlacementResult, PROVISIONING } from "./outcome.ts";
import { isGoverned, type ProfileSnapshot } from "./plan.ts";
import type { Prerequisites } from "./prerequisites.ts";
import type { Records } from "./records.ts";
import { awaiting, carries, lifted, started, termsFor, updateOn } from "./stamping.ts";
import { following } from "./summary.ts";
import type { SlotGate } from "./turnstile.ts";

export interface Placement {
  readonly snapshot: ProfileSnapshot;
  /** The profile's status as the pass began. A change in what it allows queues another pass. */
  readonly status: ProfileStatus | undefined;
  readonly pair: Pair;
  readonly cluster: Cluster;
  readonly records: Records;
  readonly assigner: Assigner;
  readonly prerequisites: Prerequisites;
  readonly slotGate: SlotGate;
  readonly clock: Clock;
  /** How long an update that missed its deadline and halted nothing rests before it is admitted again. */
  readonly readmitMs: number;
  readonly reader: Reader;
  /** Called before a new revision is written, which may take a while or fail. */
  readonly onOutdated: () => void;
}

type Step = Pick<PlacementResult, "summary" | "condition" | "wants">;

/** Leaves the cluster at its revision. Where nothing has to admit it, a held revision is deployed again. */
export async function keep(
  { snapshot, status, records }: Pick<Placement, "snapshot" | "status" | "records">,
  summary: ClusterSummary | undefined,
  change: (current: ClusterSummary) => ClusterSummary = isGoverned(snapshot, status) ? (current) => current : lifted,
): Promise<ClusterSummary | undefined> {
  return summary && records.summaries.update(summary, (current) => following(change(current), snapshot.profile));
}

/** An update that is running or has failed says more about the cluster than the wait does. */
export async function wait(placement: Placement, before: ClusterSummary | undefined, why: Condition): Promise<Step> {
  const awaits = why.reason === "AwaitingDependency" ? why.message : undefined;
  const summary = await keep(placement, before, (current) => awaiting(current, awaits));
  const state = summary && updateOn(placement.cluster.uid, summary).state;
  const isEventful = summary !== undefined && !awaits && (state === "busy" || state === "failed");
  return { summary, condition: isEventful ? (observedConditionOf(summary) ?? PROVISIONING) : why };
}

export async function start(
  placement: Placement,
  existing: ClusterSummary | undefined,
  directive: Start,
  current?: Proposal,
): Promise<Step> {
  const { snapshot, status, pair, cluster, records, assigner, prerequisites } = placement;
  const proposal = await contentFor(placement, existing, directive, current);
  const { assignment, spec } = proposal;
  const blank = async (): Promise<ClusterSummary> => existing ?? records.create(snapshot.profile, pair, { spec });

  if (directive.purpose === "update" || directive.purpose === "join") {
    const isFirst = !existing || updateOn(cluster.uid, existing).state === "unassigned";
    const unmet = await prerequisites.unmet(pair, spec.dependsOn ?? [], isFirst);
    if (unmet) return wait(placement, await blank(), unmet);
  }

  await assigner.store(proposal);
  if (isGoverned(snapshot, status)) return startOnceAdmitted(placement, await blank(), directive, proposal);
  const created =
    existing ?? (await records.create(snapshot.profile, pair, { spec, desired: { attempt: 1, assignment } }));
  return running(
    await keep(placement, created, (now) => (carries(now, proposal, false) ? now : started(now, proposal))),
  );
}

async function startOnceAdmitted(
  placement: Placement,
  summary: ClusterSummary,
  directive: Start,
  proposal: Proposal,
): Promise<Step> {
  const { snapshot, status, cluster, slotGate, clock } = placement;
  const update = updateOn(cluster.uid, summary);
  const wants = proposal.assignment.revision;
  const request = requestOf(profileKey(snapshot.id), {
    cluster: cluster.key,
    wave: 0,
    position: "behind",
    update,
    wants,
  });
  const bar = request && slotGate.bar(snapshot, request);
  if (bar) return { ...(await wait(placement, summary, bar)), wants };

  const { policy } = snapshot;
  const record = status?.rollout;
  const terms = policy && record && termsFor(directive, { policy, record, summary, update, now: clock.now() });
  // The slot is for this one attempt. If the summary has moved on, that change has queued another pass.
  const desired = (current: ClusterSummary): ClusterSummary =>
    nextAttempt(current) === request?.attempt ? started(current, proposal, terms) : current;
  return running(await keep(placement, summary, desired));
}

function running(summary: ClusterSummary | undefined): Step {
  return { summary, condition: (summary && observedConditionOf(summary)) ?? PROVISIONING };
}

async function contentFor(
  { snapshot, status, cluster, assigner, reader }: Placement,
  summary: ClusterSummary | undefined,
  { content }: Start,
  current: Proposal | undefined,
): Promise<Proposal> {
  const lastGood = status?.rollout?.lastGood;
  const desired = summary && desiredStateOf(summary);
  const earlier = content === "fallback" ? desired?.terms?.fallback : desired?.assignment;
  if (content === "current" && current) return current;
  if (content === "lastGood" && lastGood) return assigner.proposeStored(lastGood, snapshot, cluster, summary, reader);
  if (summary && earlier) return assigner.proposeAgain(earlier, cluster, summary);
  throw new ReconcileError("InternalError", `there is no ${content} content to start`);
}
