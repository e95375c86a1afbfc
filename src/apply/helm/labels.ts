/** The labels on a release's records that say whose it is and what it was made from. Helm copies them to the next. */
import { digestOf } from "../../api/digest.ts";
import type { Pair, ProfileId } from "../../api/identity.ts";
import { OWN_PREFIX } from "../../api/labels.ts";
import { labelValue } from "../../api/names.ts";
import type { StringMap } from "../../api/object.ts";
import { DEFAULT_TIER } from "../../api/spec/references.ts";
import type { WantedRelease } from "../../revision/revision.ts";

export const recordLabels = {
  ownerName: `${OWN_PREFIX}owner-name`,
  /** Empty for a ClusterProfile. */
  ownerNamespace: `${OWN_PREFIX}owner-namespace`,
  /** Through which registration of the cluster. */
  ownerCluster: `${OWN_PREFIX}owner-cluster`,
  /** A record without one is of the default tier. */
  ownerTier: `${OWN_PREFIX}owner-tier`,
  /** Set once it has passed from one owner to another. */
  transferred: `${OWN_PREFIX}transferred`,
  inputs: `${OWN_PREFIX}inputs`,
  /** Which of our Helm processes wrote the record. */
  run: `${OWN_PREFIX}run`,
  /** True from an install or upgrade with `runTests` until the tests have passed. */
  owesTests: `${OWN_PREFIX}owes-tests`,
  sensitive: `${OWN_PREFIX}sensitive`,
} as const;

export interface Run {
  readonly operation: "install" | "upgrade";
  /** The record that it writes. On any other, the label is only a copy. */
  readonly version: number;
  readonly id: string;
}

export function runLabel({ operation, version, id }: Run): string {
  return `${operation}.${version}.${id}`;
}

/** Undefined for a record that somebody else's Helm wrote. */
export function runOf(record: { readonly labels: StringMap; readonly version: number }): Run | undefined {
  const [operation, version, id] = record.labels[recordLabels.run]?.split(".") ?? [];
  const isKnown = operation === "install" || operation === "upgrade";
  return isKnown && id && Number(version) === record.version ? { operation, version: record.version, id } : undefined;
}

/** Options are left out, so that changing them alone upgrades nothing. */
export function inputsOf({ chart, values, patches = [] }: WantedRelease): string {
  return digestOf([chart.digest, values, patches.map(({ patch, target }) => ({ patch, target }))]);
}

export function ownerLabels({ profile, cluster }: Pair): StringMap {
  return {
    [recordLabels.ownerName]: labelValue(profile.name),
    [recordLabels.ownerNamespace]: profile.namespace ?? "",
    [recordLabels.ownerCluster]: digestOf([cluster.type, cluster.namespace, cluster.name]),
  };
}

export function ownerIn(labels: StringMap): ProfileId | undefined {
  const name = labels[recordLabels.ownerName];
  const namespace = labels[recordLabels.ownerNamespace];
  if (!name) return undefined;
  return namespace ? { kind: "Profile", namespace, name } : { kind: "ClusterProfile", name };
}

export function tierIn(labels: StringMap): number {
  return Number(labels[recordLabels.ownerTier]) || DEFAULT_TIER;
}

/** The profile that owns the release, if that is not the given one. */
export function rivalIn(labels: StringMap, profile: ProfileId): ProfileId | undefined {
  const owner = ownerIn(labels);
  return owner?.name === labelValue(profile.name) && owner.namespace === profile.namespace ? undefined : owner;
}

/** Whether this profile manages the release by way of this cluster's registration, and may therefore remove it. */
export function isOwnedBy(labels: StringMap, pair: Pair): boolean {
  return Object.entries(ownerLabels(pair)).every(([key, value]) => labels[key] === value);
}
