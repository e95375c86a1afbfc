/** Lists what a deployment or a withdrawal would change, from the plan that it would carry out. Nothing is written. */
import pLimit from "p-limit";
import { groupVersionKindOf, type Manifest } from "../../api/object.ts";
import { joinSecrecy, type Secrecy } from "../../api/redaction.ts";
import { type Revision, type RevisionObject, secrecyOf } from "../../revision/revision.ts";
import { obstacleTo } from "../helm/releases.ts";
import { releaseEntry } from "../helm/summaries.ts";
import { type Candidate, entriesOf, entryKey, union, without } from "../inventory.ts";
import type { ApplyContext } from "../pass.ts";
import { planRemovals, type Removal } from "../removal.ts";
import { planRevision, planWithdrawal, pruningFor } from "../revision-plan.ts";
import type { Change } from "./change.ts";
import { previewStep } from "./objects.ts";
import { type PreviewOptions, previewRelease } from "./releases.ts";
import { previewRemoval } from "./removals.ts";

const PARALLEL_TRIALS = 4;

/** Without a revision it previews the profile's withdrawal. It throws for what concerns no one object, like an outage. */
export async function previewChanges(
  context: ApplyContext,
  revision: Revision | undefined,
  options: PreviewOptions = {},
): Promise<Change[]> {
  if (revision) return previewRevision(context, revision, options);
  const order = context.attempt.summary.spec.clusterProfileSpec?.stopMatchingBehavior ?? "WithdrawPolicies";
  return (await planWithdrawal(context, order, options.current)).flatMap(previewRemoval);
}

async function previewRevision(context: ApplyContext, revision: Revision, options: PreviewOptions): Promise<Change[]> {
  const plan = await planRevision(context, revision);
  const manifestsIn = (isLocal: boolean): Manifest[] =>
    revision.objects.filter(({ local = false }) => local === isLocal).map(({ manifest }) => manifest);
  const [remote, local] = [manifestsIn(false), manifestsIn(true)];

  const releases: Change[] = [];
  const dropped: Candidate[] = [];
  for (const step of plan.releases.filter((each) => !plan.isBlocked || obstacleTo(each))) {
    const preview = await previewRelease(context, revision, step, remote, options);
    releases.push(...preview.changes);
    remote.push(...preview.manifests);
    dropped.push(...preview.dropped);
  }
  const secrecyFor = context.target.showsSecrets ? () => [] : secrecyAfter(options.current);
  const objects = await pLimit(PARALLEL_TRIALS).map(plan.steps, (step) =>
    previewStep(context, step, { company: step.object.local ? local : remote, secrecyFor }),
  );
  const changes = [...objects, ...releases];
  if (plan.isBlocked) return changes;

  const inventory = without(union(plan.found, context.attempt.inventory), (revision.releases ?? []).map(releaseEntry));
  const spared = new Set(plan.steps.flatMap((step) => (step.action === "apply" && step.live?.metadata.uid) || []));
  const pruning = pruningFor(inventory, revision, union(entriesOf(inventory, revision.objects), plan.wanted), spared);
  // A deployment prunes only once all else has succeeded, but Helm deletes as it goes.
  const isObstructed = changes.some(({ action }) => action === "Error" || action === "Conflict");
  const postponed = (isObstructed ? pruning.stale : []).map(
    (entry): Removal => ({ entry, fate: "keep", why: "the deployment cannot finish" }),
  );
  const removals = await planRemovals(context, {
    ...pruning,
    stale: [...(isObstructed ? [] : pruning.stale), ...dropped],
  });
  // What moves within the profile has its line already.
  const shown = new Set(changes.flatMap((each) => (each.type === "object" ? [entryKey(each.object)] : [])));
  return [
    ...changes,
    ...[...removals, ...postponed].filter(({ entry }) => !shown.has(entryKey(entry))).flatMap(previewRemoval),
  ];
}

function secrecyAfter(current: Revision | undefined): (object: RevisionObject) => Secrecy {
  // The namespace is left out, since it may be implied on either side. That can only mask too much.
  const nameOf = ({ manifest }: RevisionObject): string =>
    entryKey({ ...groupVersionKindOf(manifest), name: manifest.metadata.name });
  const earlier = new Map<string, Secrecy>();
  for (const each of current?.objects ?? [])
    earlier.set(nameOf(each), joinSecrecy(earlier.get(nameOf(each)) ?? [], secrecyOf(each)));
  return (object) => joinSecrecy(secrecyOf(object), earlier.get(nameOf(object)) ?? []);
}
