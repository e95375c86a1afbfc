/** Holds Helm to the rules that manifests obey: one owner for each object, and one decision before each deletion. */
import type { Condition } from "../../api/conditions.ts";
import { keyOf, type Manifest, type ResourceType } from "../../api/object.ts";
import type { InventoryEntry } from "../../api/resources/cluster-summary.ts";
import { Batches } from "../../kube/batches.ts";
import { ROTATION_HINT } from "../../revision/generated/values.ts";
import type { Release, Revision, WantedRelease } from "../../revision/revision.ts";
import { type ApplyContext, holding, summarize } from "../context.ts";
import { deleteObject } from "../deletion/audit.ts";
import { planRemoval, type Pruning } from "../deletion/decide.ts";
import { despiteRaces, failAtHome } from "../errors.ts";
import { outdatedValueIn } from "../generated.ts";
import { describeEntry, entryFor, isContainer, type RemovalCandidate, union } from "../inventory.ts";
import { readEach } from "../live-objects.ts";
import { withCreatedAnnotation } from "../ownership/metadata.ts";
import { Owners, type Ownership, ownershipOf, reservationKey, type Want } from "../ownership/ownership.ts";
import { detach, takeOver } from "../ownership/transfer.ts";
import { withoutCededFields } from "../update/ceded.ts";
import { prepareUpdates } from "../update/release.ts";
import { Objection } from "./errors.ts";
import type { Guard, Review } from "./helm.ts";
import { HELM_MANAGER, isHook, isPartOf, typeResolver } from "./objects.ts";
import { describeRelease, type ReleaseName } from "./records.ts";

/** `onDetached` is told of each object that Helm was kept from deleting, and that is now for pruning to settle. */
export function guardFor(
  context: ApplyContext,
  release: Release,
  pruning: Pick<Pruning, "revision" | "last">,
  onDetached?: (entry: InventoryEntry) => void,
): Guard {
  // Helm deletes many objects at once, and each may cost a write to the summary.
  const listings = new Batches<InventoryEntry, void>();
  const { revision } = pruning;
  return {
    review:
      revision && release.action === "Install" ? (objects) => review(context, revision, release, objects) : undefined,
    async delete({ entry, propagationPolicy }) {
      const candidate = { ...entry, release };
      const onStay = (): Promise<void> =>
        listings.add("", entry, (entries) => list(context, entries)).then(() => onDetached?.(entry));
      return despiteRaces(() => deleteOrDetach(context, candidate, pruning, { propagationPolicy, onStay }));
    },
  };
}

async function deleteOrDetach(
  context: ApplyContext,
  entry: RemovalCandidate & { readonly release: ReleaseName },
  { revision, last }: Pick<Pruning, "revision" | "last">,
  { propagationPolicy, onStay }: { readonly propagationPolicy?: string; readonly onStay: () => Promise<void> },
): Promise<boolean> {
  const { target } = context;
  const pruning = { stale: [entry], wanted: [], mode: "prune", revision, last } as const;
  const removal = await planRemoval(context, entry, pruning, { earlier: [], owners: new Owners(target) });
  const { found } = removal;
  if (!found || removal.fate === "forget") return !found;
  const isOfHook = !isPartOf(found.live, entry.release);

  // What a Namespace or CRD holds is being deleted at this moment, so it is looked into again afterwards.
  if (removal.fate === "delete" && (isOfHook || !isContainer(entry))) {
    await deleteObject(context, entry, found, {
      why: `Helm asked, for release ${keyOf(entry.release)}`,
      propagationPolicy,
    });
    return true;
  }
  if (isOfHook) {
    target.audit.kept(entry, "why" in removal ? removal.why : "another profile wants it");
    return false;
  }
  await onStay();
  await detach(target, found, revision?.tier);
  return false;
}

async function list({ attempt }: ApplyContext, entries: readonly InventoryEntry[]): Promise<void> {
  await attempt
    .list(
      union(
        attempt.inventory,
        entries.map((entry) => ({ ...entry, pending: true })),
      ),
    )
    .catch(failAtHome);
}

export interface LiveMember extends Want {
  readonly manifest: Manifest;
  readonly type: ResourceType;
  readonly ownership: Ownership;
}

/** Who has each of the objects that a chart renders. One of a kind that is not served is left out. It writes nothing. */
export async function readMembers(
  context: ApplyContext,
  revision: Revision,
  release: WantedRelease,
  manifests: readonly Manifest[],
): Promise<LiveMember[]> {
  const { client, discovery } = context.target;
  const owners = new Owners(context.target);
  const typeOf = typeResolver(discovery);
  const lookups = [];
  for (const manifest of manifests) {
    const { name } = manifest.metadata;
    const type = name && (await typeOf(manifest));
    if (!type) continue;
    const namespace = type.namespaced ? manifest.metadata.namespace || release.namespace : undefined;
    lookups.push({ type, namespace, name, manifest });
  }
  const read = await readEach(client, lookups, (lookup, live) => ({ ...lookup, live }));
  return client.concurrency.map(read, async ({ manifest, type, namespace, live }) => {
    const entry = { ...entryFor("Helm", manifest), namespace };
    const want = { entry, live, release, subject: `${describeEntry(entry)} of ${describeRelease(release)}` };
    return { ...want, manifest, type, ownership: await ownershipOf(context, revision, owners, want) };
  });
}

export function objectionIn(inCluster: readonly LiveMember[]): Condition | undefined {
  const refusals = inCluster.flatMap(({ ownership }) => (ownership.type === "refuse" ? [ownership.condition] : []));
  return refusals.length > 0 ? summarize(refusals) : undefined;
}

/** Runs between Helm's rendering and its first write. Hooks are checked, but belong to no release. */
function review(
  context: ApplyContext,
  revision: Revision,
  release: WantedRelease,
  manifests: readonly Manifest[],
): Promise<Review> {
  const names = manifests.map((manifest) => entryFor("Helm", manifest));
  return holding(context, names, async () => {
    const inCluster = await readMembers(context, revision, release, manifests);
    const objection = objectionIn(inCluster);
    if (objection) throw new Objection(objection);

    await refuseNewValues(context, revision, release, inCluster);

    const members = inCluster.filter(({ manifest }) => !isHook(manifest));
    await context.target.client.concurrency.map(members, async ({ type, live, entry, ownership }) => {
      if (ownership.type === "take" && live)
        await takeOver(context, { type, live, entry }, { release }, ownership.from);
    });
    const yielded = members.flatMap(({ entry, ownership }) =>
      ownership.type === "yield" && ownership.isPending ? [entry] : [],
    );
    if (yielded.length > 0) await list(context, yielded);
    const changed = new Map(
      members.map(({ manifest, live, ownership }) => [
        manifest,
        ownership.type === "yield"
          ? undefined
          : withCreatedAnnotation(withoutCededFields(manifest, live, HELM_MANAGER), live),
      ]),
    );
    await prepareUpdates(context.target, release, members, changed);
    const keys = members
      .filter(({ ownership }) => ownership.type !== "yield")
      .map(({ entry }) => reservationKey(context, entry));
    return {
      objects: manifests.map((manifest) => (changed.has(manifest) ? changed.get(manifest) : manifest)),
      end: context.locks.reserve(keys, describeRelease(release)),
    };
  });
}

/** A release of another name and another profile shows only here, when its objects are about to be taken. */
async function refuseNewValues(
  context: ApplyContext,
  revision: Revision,
  release: WantedRelease,
  inCluster: readonly LiveMember[],
): Promise<void> {
  const owners = inCluster.flatMap(({ ownership }) => (ownership.type === "take" && ownership.from?.release) || []);
  for (const owner of new Map(owners.map((each) => [keyOf(each), each])).values()) {
    const outdated = await outdatedValueIn(context, revision, release, { ...release, ...owner });
    if (!outdated) continue;
    const advice = `move the release to this profile first and rename it afterwards, or ${ROTATION_HINT}`;
    const message = `${describeRelease(release)} replaces ${describeRelease(owner)}, in which ${outdated.message}; ${advice}`;
    throw new Objection({ reason: "GeneratedValueAtRisk", message });
  }
}
