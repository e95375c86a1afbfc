/** Compares two revisions, for a cluster that cannot be asked. It sees neither drift nor what a chart renders. */
import { describeProfile } from "../../api/identity.ts";
import { groupVersionKindOf, keyOf } from "../../api/object.ts";
import { joinSecrecy } from "../../api/redaction.ts";
import { isRelease, RELEASE_TYPE } from "../../api/resources/cluster-summary.ts";
import type { Profile } from "../../api/resources/profile.ts";
import { entryKey, isContainer, isVolume, objectFor } from "../../apply/inventory.ts";
import { prunePolicyOf } from "../../apply/ownership/metadata.ts";
import type { Change, ObjectChange } from "../../apply/preview/change.ts";
import { diffObjects, diffValues } from "../../apply/preview/diff.ts";
import { releaseChange } from "../../apply/preview/releases.ts";
import { sameJson } from "../../kube/equal.ts";
import type { Claimant } from "../../revision/claimant.ts";
import { type Revision, type RevisionObject, secrecyOf, type WantedRelease } from "../../revision/revision.ts";

/** `before` is undefined for a cluster that joins, and `after` for one that leaves. */
export function compareRevisions(
  before: Revision | undefined,
  after: Revision | undefined,
  showsSecrets = false,
): Change[] {
  return [
    ...objectChanges(before?.objects ?? [], after?.objects ?? [], showsSecrets),
    ...releaseChanges(wanted(before), wanted(after), showsSecrets),
  ];
}

function objectChanges(
  before: readonly RevisionObject[],
  after: readonly RevisionObject[],
  showsSecrets: boolean,
): Change[] {
  const keyOfObject = (each: RevisionObject): string => {
    const identity = identityOf(each);
    return entryKey({ ...identity, namespace: identity.namespace ?? "default" });
  };
  const earlier = new Map(before.map((each) => [keyOfObject(each), each]));
  const kept = new Set(after.map(keyOfObject));
  const changeOf = (each: RevisionObject, action: ObjectChange["action"], diff?: string): Change => ({
    type: "object",
    feature: each.feature,
    object: identityOf(each),
    action,
    diff,
  });
  const applied = after.flatMap((each) => {
    const old = earlier.get(keyOfObject(each));
    const diff = diffObjects(
      old?.manifest,
      each.manifest,
      showsSecrets ? [] : joinSecrecy(secrecyOf(each), secrecyOf(old ?? each)),
    );
    return diff ? [changeOf(each, old ? "Update" : "Create", diff)] : [];
  });
  return [...applied, ...before.filter((each) => !kept.has(keyOfObject(each))).map((each) => changeOf(each, "Delete"))];
}

function identityOf({ manifest, local }: RevisionObject): ObjectChange["object"] {
  const { namespace, name } = manifest.metadata;
  return { ...groupVersionKindOf(manifest), namespace, name, local };
}

function wanted(revision: Revision | undefined): Map<string, WantedRelease> {
  return new Map(revision?.releases?.flatMap((each) => (each.action === "Install" ? [[keyOf(each), each]] : [])));
}

function releaseChanges(
  before: Map<string, WantedRelease>,
  after: Map<string, WantedRelease>,
  showsSecrets: boolean,
): Change[] {
  const installed = [...after].flatMap(([key, release]): Change[] => {
    const old = before.get(key);
    if (!old) return [releaseChange(release, "Install")];
    const diff = diffValues(old.values, release.values, showsSecrets ? [] : "all") || undefined;
    if (old.chart.digest !== release.chart.digest) {
      return [{ ...releaseChange(release, "Upgrade"), message: `from ${old.chart.name} ${old.chart.version}`, diff }];
    }
    if (diff) return [{ ...releaseChange(release, "Update Values"), diff }];
    const patches = ({ patches: all = [] }: WantedRelease): unknown => all.map((each) => ({ ...each, location: "" }));
    if (sameJson(patches(old), patches(release))) return [];
    return [{ ...releaseChange(release, "Upgrade"), message: "its patches change" }];
  });
  const dropped = [...before].filter(([key]) => !after.has(key));
  return [...installed, ...dropped.map(([, release]) => releaseChange(release, "Delete"))];
}

/** Takes back the deletions that the revisions alone show will not happen. */
export function withoutSpared(
  changes: readonly Change[],
  before: Revision | undefined,
  profile: Profile,
  others: readonly Claimant[],
): Change[] {
  return changes.map((change): Change => {
    if (change.action !== "Delete") return change;
    const name = change.type === "release" ? { ...RELEASE_TYPE, ...change.release } : change.object;
    const entry = { ...name, featureID: change.feature, namespace: name.namespace ?? "default" };
    const wants = (revision: Revision): boolean =>
      isRelease(entry) ? wanted(revision).has(keyOf(entry)) : objectFor(revision, entry) !== undefined;
    const nextOwner = others.find(({ revisions }) => revisions.some(wants));
    if (nextOwner)
      return {
        ...change,
        action: "No Action",
        outcome: "Hand over",
        message: `handed over to ${describeProfile(nextOwner.pair.profile)}`,
      };

    const manifest = before && objectFor(before, entry)?.manifest;
    const policy = manifest && prunePolicyOf(manifest, profile);
    const why =
      policy === "disabled" ? "it is exempt from pruning" : !policy && isVolume(entry) ? "it holds data" : undefined;
    if (why) return { ...change, action: "No Action", outcome: "Keep", message: `kept: ${why}` };
    return isContainer(entry) && !policy ? { ...change, message: "unless it holds something that stays" } : change;
  });
}
