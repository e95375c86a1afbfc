/** What other summaries have, or want, in the clusters that one summary writes to. */
import { isReady } from "../../api/conditions.ts";
import { desiredStateOf, observedConditionOf, orderOf } from "../../api/desired-state.ts";
import { clusterKey, type Pair, pairKey, pairOf, profileKey } from "../../api/identity.ts";
import { isTerminating } from "../../api/object.ts";
import { type ClusterSummary, type InventoryEntry, isRelease } from "../../api/resources/cluster-summary.ts";
import { DEFAULT_TIER } from "../../api/spec/references.ts";
import { Batches } from "../../kube/batches.ts";
import { isNotFound } from "../../kube/errors.ts";
import type { BlobReader } from "../../revision/blob-store.ts";
import type { Revision, RevisionObject } from "../../revision/revision.ts";
import type { Summaries } from "../attempt.ts";
import { entryKey, type Inventory, objectFor, union } from "../inventory.ts";
import { clusterAnnotation } from "./metadata.ts";

/** A summary's revision asks for an object or release, whether or not it has had a reconcile yet. */
export interface Claim {
  readonly summary: ClusterSummary;
  readonly pair: Pair;
  readonly tier: number;
  readonly rollout: string;
  /** Absent for a release. */
  readonly object?: RevisionObject;
}

export class Neighbours {
  readonly #indexes = new WeakMap<ClusterSummary, ReadonlyMap<string, InventoryEntry>>();
  readonly #marks = new Batches<InventoryEntry, boolean>();

  constructor(
    private readonly summaries: Summaries,
    private readonly revisions: BlobReader<Revision>,
    private readonly summary: ClusterSummary,
    private readonly pair: Pair,
  ) {}

  /** Whether another of this profile's summaries, of a pair that `isIt`, answers for the entry. */
  isListedBy(entry: InventoryEntry, isIt: (pair: Pair) => boolean): boolean {
    return this.summaries.byIndex("profile", profileKey(this.pair.profile)).some((summary) => {
      const pair = pairOf(summary);
      return pair && isIt(pair) && this.entryIn(summary, entry);
    });
  }

  /** How another summary lists the entry, if it does. */
  entryIn(summary: ClusterSummary, entry: InventoryEntry): InventoryEntry | undefined {
    const index = this.#indexes.get(summary) ?? indexOf(summary.status?.inventory);
    this.#indexes.set(summary, index);
    return index.get(entryKey(entry));
  }

  /** Who is next in line: the lowest tier, and within it the profile that has the entry now. */
  async nextOwnerOf(entry: InventoryEntry): Promise<Claim | undefined> {
    const isKin = ({ pair }: Claim): number => Number(profileKey(pair.profile) === profileKey(this.pair.profile));
    const claims = await this.#claims(this.#beside(entry), entry);
    return claims.toSorted(
      (a, b) => a.tier - b.tier || isKin(b) - isKin(a) || pairKey(a.pair).localeCompare(pairKey(b.pair)),
    )[0];
  }

  /** The claim on a Local object by the profile's other cluster that `mark` names. */
  async siblingClaim(entry: InventoryEntry, mark: string | undefined): Promise<Claim | undefined> {
    if (!mark || mark === clusterAnnotation(this.pair)) return undefined;
    const named = this.summaries.byIndex("profile", profileKey(this.pair.profile)).filter((summary) => {
      const pair = mark.endsWith(summary.spec.clusterName) && pairOf(summary);
      return pair && clusterAnnotation(pair) === mark;
    });
    return (await this.#claims(named, entry))[0];
  }

  /** Lists the entry in another summary as changing hands, which makes it look. False if that one is leaving. */
  markPending(summary: ClusterSummary, entry: InventoryEntry): Promise<boolean> {
    return this.#marks.add(summary.metadata.uid, entry, (entries) => this.#markAll(summary, entries));
  }

  async #markAll(summary: ClusterSummary, entries: readonly InventoryEntry[]): Promise<boolean> {
    const stays = (current: ClusterSummary): boolean => !orderOf(current) && !isTerminating(current);
    try {
      const written = await this.summaries.updateStatus(summary, (current) => {
        const marked = entries.flatMap((entry) => {
          const { featureID, group, version, kind, namespace, name, local, chart } = entry;
          const listed = this.entryIn(current, entry);
          if (listed?.pending) return [];
          return [{ ...(listed ?? { featureID, group, version, kind, namespace, name, local, chart }), pending: true }];
        });
        if (!stays(current) || marked.length === 0) return undefined;
        return { ...current.status, inventory: union(current.status?.inventory ?? [], marked) };
      });
      return stays(written);
    } catch (error) {
      if (isNotFound(error)) return false;
      throw error;
    }
  }

  #beside({ local }: InventoryEntry): ClusterSummary[] {
    const all = local ? this.summaries.list() : this.summaries.byIndex("cluster", clusterKey(this.pair.cluster));
    return all.filter(({ metadata }) => metadata.uid !== this.summary.metadata.uid);
  }

  async #claims(summaries: readonly ClusterSummary[], entry: InventoryEntry): Promise<Claim[]> {
    const claims: Claim[] = [];
    for (const summary of summaries.filter((each) => this.#mayClaim(each, entry))) {
      const { assignment } = desiredStateOf(summary);
      const pair = pairOf(summary);
      if (!assignment || !pair || !mayHold(pair, entry)) continue;
      // A revision that cannot be read fails the reconcile: taking it for empty could delete what it claims.
      const revision = await this.revisions.load(assignment.revision);
      const { releases = [], tier = DEFAULT_TIER } = revision;
      const object = objectFor(revision, entry);
      const isWanted = isRelease(entry)
        ? releases.some(
            (each) => each.action === "Install" && each.name === entry.name && each.namespace === entry.namespace,
          )
        : object !== undefined;
      if (isWanted) claims.push({ summary, pair, tier, rollout: assignment.rollout, object });
    }
    return claims;
  }

  /** A summary that is Ready lists all that it wants, which spares reading most revisions. */
  #mayClaim(summary: ClusterSummary, entry: InventoryEntry): boolean {
    const { type } = desiredStateOf(summary);
    if (type === "withdraw" || type === "preview" || isTerminating(summary)) return false;
    return !isReady(observedConditionOf(summary)) || this.entryIn(summary, entry) !== undefined;
  }
}

/** The summaries of other profiles that list something which this one lists too. Only one of them can own it. */
export function rivalsOf(summaries: Summaries, summary: ClusterSummary): ClusterSummary[] {
  const pair = pairOf(summary);
  const { inventory = [] } = summary.status ?? {};
  if (!pair || inventory.length === 0) return [];
  const profile = profileKey(pair.profile);
  const isRival = (other: ClusterSummary): boolean => {
    const theirs = pairOf(other)?.profile;
    return !theirs || profileKey(theirs) !== profile;
  };
  // This runs on most changes of a summary, over all that its neighbours list. Names rule out nearly all for free.
  const sharing = (others: readonly ClusterSummary[], entries: Inventory): ClusterSummary[] => {
    const names = new Set(entries.map(({ name }) => name));
    const keys = new Set(entries.map(entryKey));
    const isShared = (entry: InventoryEntry): boolean => names.has(entry.name) && keys.has(entryKey(entry));
    return others.filter((other) => other.status?.inventory?.some(isShared) && isRival(other));
  };
  const local = inventory.filter((entry) => entry.local);
  const namesakes = new Set(local.flatMap(({ name }) => summaries.byIndex("local", name)));
  return [
    ...sharing(summaries.byIndex("cluster", clusterKey(pair.cluster)), inventory),
    ...sharing([...namesakes], local),
  ];
}

/** In the management cluster, a Profile has only its own namespace. */
export function mayHold({ profile }: Pair, { local, namespace }: Pick<InventoryEntry, "local" | "namespace">): boolean {
  return !local || profile.kind !== "Profile" || namespace === profile.namespace;
}

function indexOf(inventory: Inventory = []): Map<string, InventoryEntry> {
  return new Map(inventory.map((entry) => [entryKey(entry), entry]));
}
