/** Answers, for one reconcile, who wants an object or a release. What a chart holds counts like any manifest. */
import { isReady } from "../../api/conditions.ts";
import type { Instruction } from "../../api/desired-state.ts";
import { type Pair, pairKey, type ProfileId, profileKey } from "../../api/identity.ts";
import { keyOf, type Manifest } from "../../api/object.ts";
import {
  type ClusterSummary,
  type FeatureID,
  type InventoryEntry,
  isRelease,
} from "../../api/resources/cluster-summary.ts";
import type { Claimant, ClaimFinder } from "../../revision/claimant.ts";
import type { Revision, WantedRelease } from "../../revision/revision.ts";
import type { Container } from "../deletion/containers.ts";
import { failAtHome } from "../errors.ts";
import { definitionsOf } from "../helm/definitions.ts";
import type { Helmsman } from "../helm/helm.ts";
import { inputsOf } from "../helm/labels.ts";
import { manifestKey } from "../helm/objects.ts";
import type { ReleaseName } from "../helm/records.ts";
import { objectsOf } from "../helm/rendering.ts";
import { releaseEntry } from "../helm/summaries.ts";
import { entryFor, entryKey, isDefinition, objectFor } from "../inventory.ts";
import { definitionsAmong } from "../provisions.ts";
import { currentConditionOf } from "../summary-status.ts";
import { mayHold, type Neighbours } from "./neighbours.ts";

/** Who is next in line for something that its owner no longer wants. */
export interface NextOwner {
  readonly pair: Pair;
  readonly tier: number;
  readonly through: Route;
  /** Creates it if the next owner's turn is so far off that it has none. */
  readonly summary: () => Promise<ClusterSummary>;
}

/** `crds` is a chart's crds directory, whose objects Helm creates and nobody owns. */
export type Route = FeatureID | "crds";

/** A Helm can run for minutes, and what was read before it is then too old to delete on. */
const FRESH_FOR_MS = 30_000;

export class Claims {
  #live: { readonly at: number; readonly claimants: Promise<readonly Claimant[]> } | undefined;
  readonly #cached = new Map<string, Promise<readonly Claimant[]>>();
  readonly #summaries = new WeakMap<Claimant, Promise<ClusterSummary>>();
  readonly #deployed = new WeakMap<Claimant, boolean>();
  readonly #names = new WeakMap<Revision, readonly Omit<InventoryEntry, "featureID">[]>();
  readonly #charts = new Map<string, Promise<ReadonlySet<string> | undefined>>();

  constructor(
    private readonly finder: ClaimFinder,
    private readonly helmsman: Helmsman,
    private readonly neighbours: Neighbours,
    private readonly instruction: Instruction,
  ) {}

  /** The lowest tier comes first, and within it this profile's other registrations. */
  async nextOwnerOf(entry: InventoryEntry): Promise<NextOwner | undefined> {
    const { profile } = this.helmsman.target.pair;
    const nextOwners: NextOwner[] = [];
    for (const claimant of await this.#others()) {
      const { pair, tier } = claimant;
      const through = await this.#routeOf(claimant, entry);
      // Objects are handed over side by side, and only the first may create the summary.
      const summary = (): Promise<ClusterSummary> =>
        remembered(this.#summaries, claimant, () => this.finder.summaryOf(claimant));
      if (through) nextOwners.push({ pair, tier, through, summary });
    }
    // Every cluster's profiles write to the management cluster, so there the other clusters' summaries count too.
    const far = entry.local ? await this.neighbours.nextOwnerOf(entry) : undefined;
    if (far) nextOwners.push({ ...far, through: far.object?.feature ?? "Resources", summary: async () => far.summary });

    const rank = ({ through }: NextOwner): number => Number(through === "crds");
    const isKin = ({ pair }: NextOwner): number => Number(profileKey(pair.profile) === profileKey(profile));
    const byName = (a: NextOwner, b: NextOwner): number => pairKey(a.pair).localeCompare(pairKey(b.pair));
    return nextOwners.sort((a, b) => rank(a) - rank(b) || a.tier - b.tier || isKin(b) - isKin(a) || byName(a, b))[0];
  }

  /** Another profile that has, or is about to have, something inside a Namespace or CRD. */
  async userOf(container: Container): Promise<ProfileId | undefined> {
    const uses = ({ summary, revisions }: Claimant): boolean =>
      revisions.some((revision) =>
        remembered(this.#names, revision, namesIn).some((entry) => container.holds(entry)),
      ) ||
      (revisions.length > 0 && (summary?.status?.inventory ?? []).some((entry) => container.holds(entry)));
    return (await this.#others()).find(uses)?.pair.profile;
  }

  /** The CRDs that other profiles are about to deploy to this cluster. */
  async comingDefinitions(): Promise<Manifest[]> {
    const manifests: Manifest[][] = [];
    for (const { next, summary, isCurrent } of await this.#others()) {
      if (!next || (isCurrent && summary && isReady(currentConditionOf(summary)))) continue;
      manifests.push(next.objects.flatMap(({ local, manifest }) => (local ? [] : [manifest])));
      for (const release of wantedReleases(next)) {
        manifests.push(release.options?.skipCRDs ? [] : await definitionsOf(this.helmsman, release));
        manifests.push((await objectsOf(this.helmsman, release)) ?? []);
      }
    }
    return definitionsAmong(manifests.flat());
  }

  /** Whether a later revision of this very profile wants it on this cluster. */
  async isWantedLater(entry: InventoryEntry, except?: ReleaseName): Promise<boolean> {
    const own = (await this.#claimants()).find((each) => this.#isOwn(each));
    if (!own || own.revisions.length === 0) return false;
    const isUnknown = own.namedReleases !== undefined;
    if (isUnknown && (entry.pending || namesRelease(own, entry))) return true;
    const [next] = own.revisions;
    const isLater = !own.isCurrent || this.instruction.type === "withdraw";
    return next !== undefined && isLater && (await this.routeIn(next, entry, { except })) !== undefined;
  }

  /** Whether this profile has moved on from the revision that the cluster was given, or cannot tell. */
  async hasNewerRevision(): Promise<boolean> {
    const own = (await this.#cachedFor(this.helmsman.target.pair.profile)).find((each) => this.#isOwn(each));
    return own?.isCurrent !== true;
  }

  /** Whether the profile, on every registration of this cluster, is about to drop it. */
  async isDroppedBy(profile: ProfileId, entry: InventoryEntry): Promise<boolean> {
    // Its other clusters may want a Local object still.
    const claimants = entry.local ? [] : await this.#cachedFor(profile);
    for (const { next } of claimants) if (!next || (await this.routeIn(next, entry, { inDoubt: "Helm" }))) return false;
    return claimants.length > 0;
  }

  /** The summaries that the profile has on this cluster. */
  async summariesOf(profile: ProfileId): Promise<ClusterSummary[]> {
    return (await this.#cachedFor(profile)).flatMap(({ summary }) => summary ?? []);
  }

  /** How a revision wants the entry, if it does. `inDoubt` is the answer for a chart that does not render. */
  async routeIn(
    revision: Revision,
    entry: InventoryEntry,
    options: { readonly except?: ReleaseName; readonly inDoubt?: Route; readonly isDeployed?: boolean } = {},
  ): Promise<Route | undefined> {
    const { except, inDoubt, isDeployed } = options;
    const releases = wantedReleases(revision).filter((release) => !except || keyOf(release) !== keyOf(except));
    if (isRelease(entry)) return releases.some((release) => keyOf(release) === keyOf(entry)) ? "Helm" : undefined;
    const object = objectFor(revision, entry);
    if (object || entry.local) return object?.feature;

    for (const release of isDeployed ? [] : releases) {
      const isIn = await this.isInChart(release, entry);
      if (isIn === undefined && inDoubt) return inDoubt;
      if (isIn) return "Helm";
    }
    for (const release of isDefinition(entry) ? releases : []) {
      const definitions = await definitionsOf(this.helmsman, release);
      if (definitions.some(({ metadata }) => metadata.name === entry.name)) return "crds";
    }
    return undefined;
  }

  /** Undefined if the chart does not render. */
  async isInChart(release: WantedRelease, entry: InventoryEntry): Promise<boolean | undefined> {
    const key = `${keyOf(release)}/${inputsOf(release)}`;
    const keys =
      this.#charts.get(key) ??
      objectsOf(this.helmsman, release).then((objects) => objects && new Set(objects.map(manifestKey)));
    this.#charts.set(key, keys);
    return (await keys)?.has(entryKey(entry));
  }

  async #routeOf(claimant: Claimant, entry: InventoryEntry): Promise<Route | undefined> {
    const { pair, summary, revisions, isCurrent, namedReleases } = claimant;
    if (!mayHold(pair, entry)) return undefined;
    // The releases of a profile that is Ready own all that they want, so they need not be rendered.
    const isDeployed = remembered(
      this.#deployed,
      claimant,
      () => isCurrent && summary !== undefined && isReady(currentConditionOf(summary)) && !hasPending(summary),
    );
    for (const revision of revisions) {
      const route = await this.routeIn(revision, entry, { isDeployed });
      if (route) return route;
    }
    if (namesRelease(claimant, entry)) return "Helm";
    const listed = namedReleases && summary && this.neighbours.entryIn(summary, entry);
    return listed?.featureID;
  }

  async #others(): Promise<Claimant[]> {
    return (await this.#claimants()).filter((claimant) => !this.#isOwn(claimant));
  }

  #claimants(): Promise<readonly Claimant[]> {
    const { pair, clock } = this.helmsman.target;
    if (this.#live && clock.now() - this.#live.at < FRESH_FOR_MS) return this.#live.claimants;
    const cause = [profileKey(pair.profile), this.instruction.assignment?.rollout, this.instruction.type].join();
    this.#live = { at: clock.now(), claimants: this.finder.claimantsOn(pair.cluster, cause).catch(failAtHome) };
    return this.#live.claimants;
  }

  #cachedFor(profile: ProfileId): Promise<readonly Claimant[]> {
    const claimants =
      this.#cached.get(profileKey(profile)) ??
      this.finder.cachedClaimants(this.helmsman.target.pair.cluster, profile).catch(failAtHome);
    this.#cached.set(profileKey(profile), claimants);
    return claimants;
  }

  #isOwn({ pair }: Claimant): boolean {
    return pairKey(pair) === pairKey(this.helmsman.target.pair);
  }
}

export function hasPending({ status }: ClusterSummary): boolean {
  return status?.inventory?.some(({ pending }) => pending) ?? false;
}

export function wantedReleases({ releases = [] }: Revision): WantedRelease[] {
  return releases.filter((release) => release.action === "Install");
}

function remembered<K extends object, V>(known: WeakMap<K, V>, key: K, compute: (key: K) => V): V {
  const value = known.get(key) ?? compute(key);
  known.set(key, value);
  return value;
}

function namesIn(revision: Revision): Omit<InventoryEntry, "featureID">[] {
  const objects = revision.objects.map(({ feature, manifest, local }) => ({ ...entryFor(feature, manifest), local }));
  return [...objects, ...wantedReleases(revision).map(releaseEntry)];
}

/** A template in a name could come to anything. */
function namesRelease({ namedReleases = [] }: Claimant, entry: InventoryEntry): boolean {
  const fits = (written: string, actual = ""): boolean => {
    if (!written.includes("{{")) return written === actual;
    const [before, after] = [written.slice(0, written.indexOf("{{")), written.slice(written.lastIndexOf("}}") + 2)];
    return actual.startsWith(before.trim()) && actual.endsWith(after.trim());
  };
  return (
    isRelease(entry) &&
    namedReleases.some(({ namespace, name }) => fits(name, entry.name) && fits(namespace, entry.namespace))
  );
}
