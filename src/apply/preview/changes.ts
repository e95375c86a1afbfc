/** Lists what a deployment or a withdrawal would change, from the plan that it would carry out. Nothing is written. */
import { describeProfile } from "../../api/identity.ts";
import { groupVersionKindOf, type Manifest } from "../../api/object.ts";
import { joinSecrecy, type Secrecy } from "../../api/redaction.ts";
import { isRelease } from "../../api/resources/cluster-summary.ts";
import { type Revision, type RevisionObject, secrecyOf } from "../../revision/revision.ts";
import type { ApplyContext } from "../context.ts";
import { planRemovals, type Removal } from "../deletion/decide.ts";
import { obstacleTo } from "../helm/releases.ts";
import { releaseEntry } from "../helm/summaries.ts";
import { entriesOf, entryKey, type RemovalCandidate, union, without } from "../inventory.ts";
import { planRevision, planWithdrawal, pruningFor } from "../plan.ts";
import type { Change } from "./change.ts";
import { previewStep } from "./objects.ts";
import { type PreviewOptions, previewRelease, releaseChange } from "./releases.ts";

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
  const changes = await previewAmong(context, revision, options, []);
  // A deployment that lacks a CRD is tried again once the profile that brings it is there.
  const coming = changes.some(({ action }) => action === "Error") ? await context.claims.comingDefinitions() : [];
  return coming.length > 0 ? previewAmong(context, revision, options, coming) : changes;
}

async function previewAmong(
  context: ApplyContext,
  revision: Revision,
  options: PreviewOptions,
  coming: readonly Manifest[],
): Promise<Change[]> {
  const plan = await planRevision(context, revision);
  const manifestsIn = (isLocal: boolean): Manifest[] =>
    revision.objects.filter(({ local = false }) => local === isLocal).map(({ manifest }) => manifest);
  const [remote, local] = [[...manifestsIn(false), ...coming], manifestsIn(true)];

  const releases: Change[] = [];
  const dropped: RemovalCandidate[] = [];
  for (const step of plan.releases.filter((each) => !plan.isBlocked || obstacleTo(each))) {
    const preview = await previewRelease(context, revision, step, remote, options);
    releases.push(...preview.changes);
    remote.push(...preview.manifests);
    dropped.push(...preview.dropped);
  }
  const secrecyFor = context.target.showsSecrets ? () => [] : secrecyAfter(options.current);
  const objects = await context.target.client.concurrency.map(plan.steps, (step) =>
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

function previewRemoval(removal: Removal): Change[] {
  if (removal.fate === "forget") return [];
  const { featureID: feature, group, version, kind, namespace, name, local, chart, release } = removal.entry;
  const outcome = outcomeOf(removal);
  if (!isRelease(removal.entry)) {
    return [{ type: "object", feature, object: { group, version, kind, namespace, name, local }, release, ...outcome }];
  }
  const chartVersion = removal.history?.latest?.chart.version ?? chart?.chartVersion;
  return [{ ...releaseChange({ namespace: namespace ?? "", name }, outcome.action), chartVersion, ...outcome }];
}

function outcomeOf(
  removal: Exclude<Removal, { fate: "forget" }>,
): Pick<Change, "outcome" | "message"> & { action: "Delete" | "Error" | "No Action" } {
  switch (removal.fate) {
    case "delete":
      return { action: "Delete" };
    case "fail":
      return { action: "Error", message: removal.problem.message };
    case "handOver":
      return {
        action: "No Action",
        outcome: "Hand over",
        message: `handed over to ${describeProfile(removal.nextOwner.pair.profile)}`,
      };
    case "disown":
    case "keep":
      return { action: "No Action", outcome: "Keep", message: `kept: ${removal.why}` };
  }
}
