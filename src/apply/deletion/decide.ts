/**
 * Rule 6: the one decision that comes before every deletion, whether we prune, replace, or are asked by Helm.
 * It writes nothing.
 */
import { orderOf } from "../../api/desired-state.ts";
import { describeProfile } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { describeObject, isTerminating, type KubeObject, type Manifest, type ResourceType } from "../../api/object.ts";
import { type InventoryEntry, isRelease } from "../../api/resources/cluster-summary.ts";
import type { Release, Revision } from "../../revision/revision.ts";
import type { ApplyContext } from "../context.ts";
import { type Problem, refusalOf, withLocalHint } from "../errors.ts";
import { problemOf } from "../helm/errors.ts";
import { isOwnedBy, ownerIn, recordLabels, rivalIn } from "../helm/labels.ts";
import { droppedBy, helmKeys, isKeptByHelm, isPartOf, releaseNamedOn } from "../helm/objects.ts";
import { obstacleIn, planRelease } from "../helm/plan.ts";
import { describeRelease, type History, readHistory } from "../helm/records.ts";
import { remainsOf } from "../helm/remains.ts";
import {
  describeEntry,
  type Inventory,
  isContainer,
  isNamespace,
  isVolume,
  objectFor,
  REMOVAL_STAGES,
  type RemovalCandidate,
  removedIn,
} from "../inventory.ts";
import type { NextOwner } from "../ownership/claims.ts";
import {
  clusterAnnotation,
  isOurs,
  isOwnedByProfile,
  ownerOf,
  ownershipKeys,
  prunePolicyOf,
  wasCreatedByUs,
} from "../ownership/metadata.ts";
import { mayHold } from "../ownership/neighbours.ts";
import { Owners } from "../ownership/ownership.ts";
import { inRemovalGroups } from "../stages.ts";
import { type Target, targetFor } from "../target.ts";
import { openContainer } from "./containers.ts";

export interface Pruning {
  readonly stale: readonly RemovalCandidate[];
  /** What this profile still wants. A Namespace or CRD that holds any of it stays, and stays listed. */
  readonly wanted: Inventory;
  /** Objects just applied. One object can go by two names, as when its kind moves to another API group. */
  readonly spared?: ReadonlySet<string>;
  /** `prune` does not wait for the last finalizers, `withdraw` does, and `leave` deletes nothing. */
  readonly mode: "prune" | "withdraw" | "leave";
  /** The revision that is being deployed, unless the profile is leaving. */
  readonly revision?: Revision;
  /** The revision that brought the entries, where it is known: for exemptions, and for the options of releases. */
  readonly last?: Revision;
}

export type Decision =
  | { readonly fate: "delete" }
  /** It is gone, or not ours. */
  | { readonly fate: "forget" }
  /** It stays ours, and stays listed. */
  | { readonly fate: "keep"; readonly why: string; readonly isPending?: boolean }
  | { readonly fate: "handOver"; readonly nextOwner: NextOwner }
  /** It stays in the cluster, and is nobody's. What is `isData` may go down with a Namespace whose deletion is asked for. */
  | { readonly fate: "disown"; readonly why: string; readonly isData?: boolean }
  | { readonly fate: "fail"; readonly problem: Problem };

export type Removal = Decision & {
  readonly entry: RemovalCandidate;
  /** For an object that was found. Only its metadata is read. */
  readonly found?: { readonly type: ResourceType; readonly live: KubeObject };
  /** For a release that was found. */
  readonly history?: History;
  /** For a release whose records are gone, the objects that it has left. Each gets a decision of its own. */
  readonly remains?: readonly RemovalCandidate[];
};

const LEFT = { fate: "disown", why: "the profile leaves its content behind" } as const;
const LATER = { fate: "keep", why: "a later revision of this profile wants it", isPending: true } as const;

/** The API server refuses to delete these, or puts them straight back. */
const PERMANENT_NAMESPACES = ["default", "kube-system", "kube-public", "kube-node-lease"];

const ASK = `the annotation ${annotations.prune}=enabled asks for its deletion`;

/** The fate of each entry, and of each object in the releases that go, as if none of it had been carried out yet. */
export async function planRemovals(context: ApplyContext, pruning: Pruning): Promise<Removal[]> {
  const candidates = [...pruning.stale];
  const removals: Removal[] = [];
  const owners = new Owners(context.target);
  for (const stage of REMOVAL_STAGES) {
    const decided = new Set(removals.map(({ entry }) => entry));
    const open = candidates.filter((entry) => !decided.has(entry));
    // A release's own instances only turn up once it has had its turn.
    const entries =
      stage === "objects" ? open.filter((entry) => !isContainer(entry)).reverse() : removedIn(stage, open);
    const plan = async (entry: RemovalCandidate): Promise<Removal> => {
      try {
        const removal = await planRemoval(context, entry, pruning, { earlier: removals, owners });
        const { fate, history } = removal;
        const release = uninstallOf(entry);
        if (history && fate === "delete")
          candidates.push(...(await droppedBy(context.target, release, history.latest, [])));
        candidates.push(...(removal.remains ?? []));
        return removal;
      } catch (error) {
        return { entry, fate: "fail", problem: failureTo(entry, error) };
      }
    };
    for (const group of inRemovalGroups(entries))
      removals.push(...(await context.target.client.concurrency.map(group, plan)));
  }
  return removals;
}

export interface RemovalProgress {
  /** What has been decided so far. */
  readonly earlier: readonly Removal[];
  readonly owners: Owners;
}

export function planRemoval(
  context: ApplyContext,
  entry: RemovalCandidate,
  pruning: Pruning,
  progress: RemovalProgress,
): Promise<Removal> {
  return isRelease(entry) ? planForRelease(context, entry, pruning) : planForObject(context, entry, pruning, progress);
}

/** Why `force` may not delete an object in order to create it again, if it may not. */
export async function objectionToReplacing(
  { client, prunePolicy }: Target,
  type: ResourceType,
  live: KubeObject,
  manifest: Manifest,
): Promise<string | undefined> {
  const policies = [live, manifest].map((each) => prunePolicyOf(each));
  const policy = policies.includes("disabled") ? "disabled" : (prunePolicyOf(manifest, live) ?? prunePolicy);
  if (policy === "disabled") return "it is exempt from pruning";
  if (isContainer(type)) return "that would delete what it holds";
  if (policy === "enabled") return undefined;
  const isSet = type.group === "apps" && type.kind === "StatefulSet";
  const set: StatefulSet | undefined = isSet ? await client.find(type, live.metadata) : undefined;
  const takesClaims = set?.spec?.persistentVolumeClaimRetentionPolicy?.whenDeleted === "Delete";
  return isVolume(type) || takesClaims ? `that would delete data; ${ASK}` : undefined;
}

interface StatefulSet extends KubeObject {
  readonly spec?: { readonly persistentVolumeClaimRetentionPolicy?: { readonly whenDeleted?: string } };
}

export function failureTo(entry: InventoryEntry, error: unknown): Problem {
  if (isRelease(entry)) return problemOf(error, uninstallOf(entry));
  return withLocalHint(refusalOf(error, "PruneFailed", `removing ${describeEntry(entry)}`), error, entry);
}

export function uninstallOf({ namespace = "", name }: InventoryEntry, last?: Revision): Release {
  const options = last?.releases?.find((each) => each.namespace === namespace && each.name === name)?.options;
  return { action: "Uninstall", namespace, name, options };
}

async function planForObject(
  context: ApplyContext,
  entry: RemovalCandidate,
  pruning: Pruning,
  progress: RemovalProgress,
): Promise<Removal> {
  if (!mayHold(context.target.pair, entry)) return { entry, fate: "forget" };
  const { type, live } = await locate(await targetFor(context, entry), entry);
  if (!type || !live || pruning.spared?.has(live.metadata.uid)) return { entry, fate: "forget" };
  const fate =
    (await unlessOurs(context, entry, live, pruning, progress)) ??
    (isTerminating(live) ? undefined : await ifWanted(context, entry, live, pruning)) ??
    (await ifProtected(context, entry, live, pruning, progress));
  return { entry, found: { type, live }, ...(fate ?? { fate: "delete" }) };
}

async function unlessOurs(
  { target, neighbours, claims }: ApplyContext,
  entry: RemovalCandidate,
  live: KubeObject,
  { revision }: Pruning,
  { owners }: RemovalProgress,
): Promise<Decision | undefined> {
  // Helm puts no ownership metadata on a hook.
  if (entry.release)
    return ownerOf(live) || (releaseNamedOn(live) && !isPartOf(live, entry.release)) ? { fate: "forget" } : undefined;

  if (!isOwnedByProfile(live, target.pair.profile)) {
    // If the change that lets it go is undone, the loss has to be noticed.
    const isOwed = entry.pending && revision && (await claims.hasNewerRevision());
    return isOwed && (await claims.routeIn(revision, entry))
      ? { fate: "keep", why: "it has passed to another owner", isPending: true }
      : { fate: "forget" };
  }
  const through = live.metadata.annotations?.[ownershipKeys.cluster];
  const isTwins =
    !isOurs(live, target.pair) && neighbours.isListedBy(entry, (pair) => clusterAnnotation(pair) === through);
  if (isTwins) return { fate: "forget" };
  const { release } = (entry.local ? undefined : await owners.releaseWith(live)) ?? {};
  return release && { fate: "disown", why: `it is part of ${describeRelease(release)}` };
}

async function ifWanted(
  context: ApplyContext,
  entry: RemovalCandidate,
  live: KubeObject,
  { revision }: Pruning,
): Promise<Decision | undefined> {
  const { claims } = context;
  const wasTransferred = live.metadata.annotations?.[ownershipKeys.previousOwner] !== undefined;
  // A release that undoes a failed attempt may delete what that attempt created, and nothing else.
  const except = wasTransferred ? undefined : entry.release;
  const inDoubt = entry.release && "Helm";
  const route = revision && (await claims.routeIn(revision, entry, { except, inDoubt }));
  if (route === "crds") return { fate: "disown", why: "it is among the CRDs of a chart" };
  if (route) return { fate: "keep", why: "it moves within this profile", isPending: true };
  if (mayKeepForLater(context, wasTransferred) && (await claims.isWantedLater(entry, except))) return LATER;

  const nextOwner = await claims.nextOwnerOf(entry);
  if (nextOwner?.through !== "crds") return nextOwner && { fate: "handOver", nextOwner };
  return { fate: "disown", why: `it is among the CRDs of a chart of ${describeProfile(nextOwner.pair.profile)}` };
}

/** A rollback is there to remove what the latest revision brought. */
function mayKeepForLater({ attempt }: ApplyContext, wasTransferred: boolean): boolean {
  return wasTransferred || attempt.desired.terms?.purpose !== "rollback" || orderOf(attempt.summary) !== undefined;
}

async function ifProtected(
  context: ApplyContext,
  entry: RemovalCandidate,
  live: KubeObject,
  pruning: Pruning,
  progress: RemovalProgress,
): Promise<Decision | undefined> {
  if (pruning.mode === "leave") return LEFT;
  if (entry.featureID === "Helm" && isKeptByHelm(live))
    return { fate: "disown", why: `it has the annotation ${helmKeys.policy}` };
  const written = pruning.last && objectFor(pruning.last, entry)?.manifest;
  const isExempt = written !== undefined && prunePolicyOf(written) === "disabled";
  const policy = isExempt ? "disabled" : (prunePolicyOf(live) ?? context.target.prunePolicy);
  if (policy === "disabled") return { fate: "disown", why: "it is exempt from pruning" };
  if (isTerminating(live)) return undefined;
  if (isContainer(entry)) return ifOccupied(context, entry, live, policy === "enabled", pruning, progress);
  return isVolume(entry) && policy !== "enabled" ? data("it holds data") : undefined;
}

async function ifOccupied(
  context: ApplyContext,
  entry: RemovalCandidate,
  live: KubeObject,
  isAsked: boolean,
  { wanted, last }: Pruning,
  { earlier }: RemovalProgress,
): Promise<Decision | undefined> {
  const target = await targetFor(context, entry);
  const container = await openContainer(target, entry);
  const isKept = ({ fate, entry: inner }: Removal): boolean => fate === "keep" && container.holds(inner);
  if (wanted.some((inner) => container.holds(inner)) || earlier.some(isKept)) {
    return { fate: "keep", why: "it holds objects that this profile wants" };
  }
  if (isNamespace(entry) && PERMANENT_NAMESPACES.includes(entry.name)) return { fate: "disown", why: "it is built in" };
  const user = await context.claims.userOf(container);
  if (user) return { fate: "disown", why: `${describeProfile(user)} uses it` };
  if (isNamespace(entry) && !isAsked && !wasCreatedByUs(live)) return data("Fleetwright did not create it");

  const stays = (each: Removal): boolean => each.fate === "handOver" || (each.fate === "disown" && !each.isData);
  const survivor = earlier.find((each) => stays(each) && container.holds(each.entry));
  if (survivor) return { fate: "disown", why: `it holds ${describeEntry(survivor.entry)}` };

  const { objects, unseen } = await container.occupants(removedBy(earlier, last));
  const owners = new Owners(target);
  for (const object of objects) {
    const why = `it holds ${describeObject(object.kind, object.metadata)}`;
    if (prunePolicyOf(object) === "disabled" || (await owners.of(object))?.profile) return { fate: "disown", why };
    if (!isAsked) return data(why);
  }
  return unseen && !isAsked ? data(`it may hold ${unseen}, which could not be listed`) : undefined;
}

function data(why: string): Decision {
  return { fate: "disown", why: `${why}; ${ASK}`, isData: true };
}

/** In a plan, what is to be deleted is still there. A release's records go with it. */
function removedBy(removals: readonly Removal[], last: Revision | undefined): (object: KubeObject) => boolean {
  const uids = removals
    .filter(({ fate }) => fate === "delete")
    .flatMap(({ entry, found, history }) => {
      const keepsHistory = history && uninstallOf(entry, last).options?.uninstallOptions?.keepHistory;
      return [found?.live, ...(keepsHistory ? [] : (history?.heads ?? []))].map((each) => each?.metadata.uid);
    });
  const removed = new Set(uids);
  return ({ metadata }) => removed.has(metadata.uid);
}

async function planForRelease(context: ApplyContext, entry: InventoryEntry, pruning: Pruning): Promise<Removal> {
  const { target, claims, neighbours } = context;
  const release = uninstallOf(entry, pruning.last);
  const history = await readHistory(target.client, release);
  if (!history.latest) return planForRemains(context, entry, pruning, history);
  const { labels } = history.latest;
  if (!ownerIn(labels) || rivalIn(labels, target.pair.profile)) return { entry, fate: "forget" };
  if (!isOwnedBy(labels, target.pair) && neighbours.isListedBy(entry, (pair) => isOwnedBy(labels, pair))) {
    return { entry, fate: "forget" };
  }

  const action = planRelease(target.pair, release, history, target.clock.now());
  // A Helm that is still at work would write the labels back.
  const problem = obstacleIn(action, release);
  if (problem) return { entry, fate: "fail", problem };
  const wasTransferred = labels[recordLabels.transferred] !== undefined;
  if (mayKeepForLater(context, wasTransferred) && (await claims.isWantedLater(entry))) return { entry, ...LATER };
  const nextOwner = await claims.nextOwnerOf(entry);
  if (nextOwner) return { entry, history, fate: "handOver", nextOwner };
  if (pruning.mode === "leave") return { entry, history, ...LEFT };
  return { entry, history, fate: action.type === "uninstall" ? "delete" : "forget" };
}

async function planForRemains(
  context: ApplyContext,
  entry: InventoryEntry,
  { mode }: Pruning,
  history: History,
): Promise<Removal> {
  const { claims } = context;
  const remains = mode === "leave" ? [] : await remainsOf(context, uninstallOf(entry), history);
  if (remains.length === 0) return { entry, fate: "forget" };
  if (mayKeepForLater(context, false) && (await claims.isWantedLater(entry))) return { entry, ...LATER };
  // Whoever installs the release next adopts them.
  return (await claims.nextOwnerOf(entry)) ? { entry, fate: "forget" } : { entry, remains, fate: "delete" };
}

async function locate(
  { client, discovery }: Target,
  entry: InventoryEntry,
): Promise<{ type?: ResourceType; live?: KubeObject }> {
  // An entry that was rebuilt from a revision has no namespace if its manifest had none.
  const name = { name: entry.name, namespace: entry.namespace ?? "default" };
  const find = async (type?: ResourceType): Promise<KubeObject | undefined> =>
    type && client.find(type, name, { metadataOnly: true });
  const cached = await discovery.resolveAnyVersion(entry);
  const live = await find(cached);
  if (live || !cached) return { type: cached, live };
  // A 404 is also the answer for a version that is no longer served, under which the object may well live on.
  discovery.forget(entry);
  const type = await discovery.resolveAnyVersion(entry);
  return { type, live: type?.version === cached.version ? undefined : await find(type) };
}
