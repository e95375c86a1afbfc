/** Who owns a live object, be it through a manifest or a Helm release, and whether another may have it. */
import type { Condition } from "../../api/conditions.ts";
import { clusterKey, describeProfile, type ProfileId } from "../../api/identity.ts";
import { labelValue } from "../../api/names.ts";
import { keyOf, type KubeObject } from "../../api/object.ts";
import type { InventoryEntry } from "../../api/resources/cluster-summary.ts";
import { DEFAULT_TIER } from "../../api/spec/references.ts";
import { ApiError } from "../../kube/errors.ts";
import type { Revision, WantedRelease } from "../../revision/revision.ts";
import type { ApplyContext } from "../context.ts";
import { ownerIn, tierIn } from "../helm/labels.ts";
import { isPartOf, manifestKey, manifestsOf, placeInNamespace, releaseNamedOn } from "../helm/objects.ts";
import { describeRelease, readHistory, type ReleaseName } from "../helm/records.ts";
import { entryKey, objectFor } from "../inventory.ts";
import type { Target } from "../target.ts";
import { wantedReleases } from "./claims.ts";
import { isOwnedByProfile, ownerOf, ownershipKeys, tierOf } from "./metadata.ts";

export interface Owner {
  /** Absent for a release that somebody installed by hand. */
  readonly profile?: ProfileId;
  readonly tier: number;
  readonly release?: ReleaseName;
}

export type Ownership =
  /** It is absent, or the asker's already. */
  | { readonly type: "own" }
  /** No profile has ever had it. A manifest adopts it, and a chart only with `takeOwnership`. */
  | { readonly type: "foreign" }
  | { readonly type: "take"; readonly from?: Owner }
  /** It stays with its owner, and that is no conflict. */
  | { readonly type: "yield"; readonly isPending: boolean }
  | { readonly type: "refuse"; readonly condition: Condition };

/** One object that a revision wants. */
export interface Want {
  readonly entry: InventoryEntry;
  readonly live: KubeObject | undefined;
  /** Names it in messages. */
  readonly subject: string;
  /** The release that it is wanted for, unless it is a manifest. */
  readonly release?: WantedRelease;
}

/** Remembers the releases that it has read, so make a new one after Helm has run. */
export class Owners {
  readonly #releases = new Map<string, Promise<{ owner: Owner; keys?: ReadonlySet<string> } | undefined>>();

  constructor(private readonly target: Target) {}

  async of(live: KubeObject): Promise<Owner | undefined> {
    const profile = ownerOf(live);
    return profile ? { profile, tier: tierOf(live) } : this.releaseWith(live);
  }

  /** Helm leaves its annotations on what it keeps, so they count only while the release still lists the object. */
  async releaseWith(live: KubeObject): Promise<Owner | undefined> {
    const release = releaseNamedOn(live);
    if (!release) return undefined;
    const reading = this.#releases.get(keyOf(release)) ?? this.#read(release);
    this.#releases.set(keyOf(release), reading);
    const { owner, keys } = (await reading) ?? {};
    return !keys || keys.has(manifestKey(live)) ? owner : undefined;
  }

  async #read(release: ReleaseName): Promise<{ owner: Owner; keys?: ReadonlySet<string> } | undefined> {
    try {
      const { latest } = await readHistory(this.target.client, release);
      if (!latest || latest.status === "uninstalled") return undefined;
      const keys = new Set(
        (await placeInNamespace(this.target, await manifestsOf(release, latest), release)).map(manifestKey),
      );
      return { owner: { profile: ownerIn(latest.labels), tier: tierIn(latest.labels), release }, keys };
    } catch (error) {
      // A tenant may be kept out of the release's namespace.
      if (error instanceof ApiError && error.code === 403) return { owner: { tier: DEFAULT_TIER, release } };
      throw error;
    }
  }
}

/** It writes nothing. */
export async function ownershipOf(
  context: ApplyContext,
  revision: Revision,
  owners: Owners,
  want: Want,
): Promise<Ownership> {
  const ownership = await contest(context, revision, owners, want);
  if (ownership.type === "refuse" || ownership.type === "yield") return ownership;
  const holder = context.locks.reservedFor(reservationKey(context, want.entry));
  if (holder === undefined || (want.release && holder === describeRelease(want.release))) return ownership;
  return {
    type: "refuse",
    condition: { reason: "Provisioning", message: `${want.subject} is being applied for ${holder}` },
  };
}

export function reservationKey({ target }: ApplyContext, entry: InventoryEntry): string {
  return `${clusterKey(target.pair.cluster)}/${entryKey(entry)}`;
}

async function contest(context: ApplyContext, revision: Revision, owners: Owners, want: Want): Promise<Ownership> {
  const { live, entry, release, subject } = want;
  const { profile } = context.target.pair;
  if (!live || (release ? !ownerOf(live) && isPartOf(live, release) : isOwnedByProfile(live, profile)))
    return { type: "own" };

  const owner = await owners.of(live);
  if (!owner) {
    const wasLeft = releaseNamedOn(live) ?? (release && live.metadata.annotations?.[ownershipKeys.previousOwner]);
    return wasLeft ? { type: "take" } : { type: "foreign" };
  }
  if (!owner.profile) return { type: "foreign" };
  if (isSameProfile(owner.profile, profile)) return contestWithin(context, revision, want, owner);

  const settled = await settleBetween(context, entry, revision.tier, { ...owner, profile: owner.profile });
  if (settled) return settled === "take" ? { type: "take", from: owner } : { type: "yield", isPending: true };
  const free = owner.release
    ? `free ${describeRelease(owner.release)}`
    : `remove the object's annotation ${ownershipKeys.ownerName}`;
  const remedy = `take it out of one of the profiles, give this one a tier below ${owner.tier}, or if that one is gone, ${free}`;
  const through = owner.release ? `, as part of ${describeRelease(owner.release)}` : "";
  return conflict(`${subject} belongs to ${describeProfile(owner.profile)}${through}; ${remedy}`);
}

/**
 * Between two profiles that both want something now. An owner that is about to drop it may be waiting for the asker,
 * as its prerequisite, so it is not waited for. Undefined is a conflict.
 */
export async function settleBetween(
  { claims, target }: Pick<ApplyContext, "claims" | "target">,
  entry: InventoryEntry,
  tier: number | undefined,
  owner: { readonly profile: ProfileId; readonly tier: number },
): Promise<"take" | "yield" | undefined> {
  if (await claims.isDroppedBy(target.pair.profile, entry)) return "yield";
  return (tier ?? DEFAULT_TIER) < owner.tier || (await claims.isDroppedBy(owner.profile, entry)) ? "take" : undefined;
}

/** Within a profile, a chart counts as a reference of the default tier. */
async function contestWithin(
  { claims }: ApplyContext,
  revision: Revision,
  want: Want,
  owner: Owner,
): Promise<Ownership> {
  const holder = owner.release && wantedReleases(revision).find((each) => keyOf(each) === keyOf(owner.release ?? each));
  const manifest = objectFor(revision, want.entry);
  const isStillWanted = owner.release ? holder && (await claims.isInChart(holder, want.entry)) : manifest;
  if (!isStillWanted) return { type: "take", from: owner };

  const manifestTier = manifest?.tier ?? DEFAULT_TIER;
  const [ownTier, ownerTier] = [want.release, owner.release].map((release) => (release ? DEFAULT_TIER : manifestTier));
  const { installOptions, upgradeOptions } = want.release?.options ?? {};
  const insists = owner.release && (installOptions?.takeOwnership || upgradeOptions?.takeOwnership);
  if (Number(ownTier) < Number(ownerTier) || insists) return { type: "take", from: owner };
  if (ownTier !== ownerTier) return { type: "yield", isPending: false };
  const other = owner.release ? describeRelease(owner.release) : manifest?.location;
  const remedy = `take it out of one${manifest ? ", or give the manifest's reference a tier" : ""}`;
  return conflict(`${want.subject} is also in ${other} of this profile; ${remedy}`);
}

function conflict(message: string): Ownership {
  return { type: "refuse", condition: { reason: "OwnershipConflict", message } };
}

function isSameProfile(owner: ProfileId, { kind, namespace, name }: ProfileId): boolean {
  return (
    owner.kind === kind && labelValue(owner.name) === labelValue(name) && (owner.namespace ?? namespace) === namespace
  );
}
