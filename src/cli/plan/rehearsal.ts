/** Compares one cluster with what it would run: by dry runs there, or else with the revision on record. */
import { randomUUID } from "node:crypto";
import { desiredStateOf, isInherited, withPreview } from "../../api/desired-state.ts";
import { messageOf, ReconcileError } from "../../api/failure.ts";
import { type ProfileId, profileKey } from "../../api/identity.ts";
import { apiVersionOf } from "../../api/object.ts";
import { clusterSummaries, type ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { ApplyContext } from "../../apply/context.ts";
import { ApplyContexts } from "../../apply/contexts.ts";
import type { Change } from "../../apply/preview/change.ts";
import { previewChanges } from "../../apply/preview/changes.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Proposal } from "../../controllers/placement/assigner.ts";
import { draftSummary, following, withContent } from "../../controllers/placement/cluster-summary.ts";
import { ApiError, ConnectionError, isUnauthorized } from "../../kube/errors.ts";
import { claimantsIn } from "../../manager/loops.ts";
import type { Revision } from "../../revision/revision.ts";
import type { ProfileSnapshot } from "../../rollout/snapshot.ts";
import { compareRevisions, withoutSpared } from "./stored.ts";
import type { World } from "./world.ts";

export interface PlannedCluster {
  readonly snapshot: ProfileSnapshot;
  readonly cluster: Cluster;
  readonly summary: ClusterSummary | undefined;
  /** Undefined for a cluster that leaves. */
  readonly proposal: Proposal | undefined;
}

export interface Comparison {
  readonly changes: readonly Change[];
  /** Why the cluster itself had no say, if it had none. */
  readonly unreachable?: string;
}

/** Much less than a request's deadline: a laptop outside the clusters' network waits this long for each of them. */
const PROBE_TIMEOUT_MS = 5000;

export async function compare(world: World, subject: PlannedCluster): Promise<Comparison> {
  const { snapshot, summary, proposal } = subject;
  const running = summary && desiredStateOf(summary).assignment?.revision;
  // Without it, generated passwords would seem to change, and what came from a Secret could go unmasked.
  const current = running === undefined ? undefined : await loadStored(world, running);
  const revision = proposal && (await revisionOf(world, proposal));
  const isInheritance = summary !== undefined && isInherited(summary);
  const attempt = await onCluster(world, subject, revision, (context) =>
    previewChanges(context, revision, { current, takeover: isInheritance }),
  );
  if ("result" in attempt) return { changes: attempt.result };
  const isLeft = !revision && snapshot.profile.spec?.stopMatchingBehavior === "LeavePolicies";
  const changes = isLeft ? [] : compareRevisions(current, revision, world.showsSecrets);
  const isOther = (profile: ProfileId): boolean => profileKey(profile) !== profileKey(snapshot.id);
  const deletes = changes.some(({ action }) => action === "Delete");
  const others = deletes
    ? await claimantsIn(world, undefined, true).cachedClaimantsAmong(subject.cluster, isOther)
    : [];
  return { changes: withoutSpared(changes, current, snapshot.profile, others), unreachable: attempt.unreachable };
}

export function revisionOf(world: World, { revision, assignment }: Proposal): Promise<Revision> {
  return revision ? Promise.resolve(revision) : loadStored(world, assignment.revision);
}

async function loadStored({ revisions, namespace }: World, digest: string): Promise<Revision> {
  const revision = await revisions.find(digest);
  if (revision) return revision;
  const advice = "if the controller runs elsewhere, pass --controller-namespace";
  throw new ReconcileError(
    "RevisionMissing",
    `the running revision is not stored in namespace ${namespace}; ${advice}`,
  );
}

/** Runs `work` with the identity that the controller would have there, unless there is no way in from here. */
export async function onCluster<R>(
  world: World,
  subject: PlannedCluster,
  revision: Revision | undefined,
  work: (context: ApplyContext) => Promise<R>,
): Promise<{ readonly result: R } | { readonly unreachable: string }> {
  const { offline, signal } = world;
  const { summaries, connections } = world;
  const contexts = new ApplyContexts(world.applyTools, {
    summaries,
    connections,
    claimFinder: claimantsIn(world, undefined, true),
  });
  if (offline) return { unreachable: "--offline was given" };
  const summary = summaryAfter(subject);
  const involved = [...(summary.status?.inventory ?? []), ...(revision?.objects ?? [])];
  const isRemote = Boolean(revision?.releases?.length) || involved.some(({ local }) => !local);
  try {
    const context = await contexts.rehearse(summary, subject.cluster, signal);
    if (isRemote) await context.target.client.version({ timeoutMs: PROBE_TIMEOUT_MS });
    return { result: await work(context) };
  } catch (error) {
    if (!isOutOfReach(error)) throw error;
    return { unreachable: messageOf(error) };
  }
}

/** A 403 is the user's, for the Secret with the kubeconfig: one about a deployed object becomes a change. */
function isOutOfReach(error: unknown): boolean {
  if (error instanceof ReconcileError) {
    return ["ClusterUnreachable", "KubeconfigInvalid", "TenantUnavailable"].includes(error.reason);
  }
  const isRefusal = error instanceof ApiError && (error.code === 403 || error.code >= 500);
  return error instanceof ConnectionError || isUnauthorized(error) || isRefusal;
}

/** The summary as the controller would leave it in DryRun. */
function summaryAfter({ snapshot: { id, profile }, cluster, summary, proposal }: PlannedCluster): ClusterSummary {
  const draft = draftSummary(profile, { profile: id, cluster }, id.name, { spec: proposal?.spec });
  const base = summary ?? {
    ...draft,
    apiVersion: apiVersionOf(clusterSummaries),
    kind: "ClusterSummary",
    metadata: { ...draft.metadata, uid: randomUUID(), resourceVersion: "0" },
  };
  const followed = following(proposal ? withContent(base, proposal.spec) : base, profile);
  return withPreview(followed, proposal?.assignment ?? "withdrawal");
}
