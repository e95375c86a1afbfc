/** Makes what Sveltos deployed look as if we had. It writes only ownership metadata and the record of field managers. */
import pRetry from "p-retry";
import { describeObject, groupVersionKindOf, type Manifest, type StringMap } from "../../api/object.ts";
import type { InventoryEntry } from "../../api/resources/cluster-summary.ts";
import { about, RACES } from "../../apply/errors.ts";
import { inputsOf, ownerLabels, recordLabels, rivalIn } from "../../apply/helm/labels.ts";
import { HELM_MANAGER, helmKeys, manifestsOf } from "../../apply/helm/objects.ts";
import { describeRelease, readHistory, relabel, type ReleaseName } from "../../apply/helm/records.ts";
import { describeEntry } from "../../apply/inventory.ts";
import { succeeded, type Succession } from "../../apply/ownership/field-managers.ts";
import { FIELD_MANAGER, isOurs, ownershipKeys } from "../../apply/ownership/metadata.ts";
import type { Target } from "../../apply/target.ts";
import type { WantedRelease } from "../../revision/revision.ts";
import { modernised, ownershipPatch } from "./legacy.ts";

type Manager = Omit<Succession, "manifest">;

const OURSELVES: Manager = { successor: FIELD_MANAGER, ownField: ["metadata", "labels", ownershipKeys.reason] };
/** Inside Sveltos, Helm goes by Sveltos's name. */
const HELM: Manager = { successor: HELM_MANAGER, ownField: ["metadata", "annotations", helmKeys.name] };

export function inheritObject(target: Target, manifest: Manifest): Promise<void> {
  return inheritFields(target, manifest, "default", OURSELVES);
}

/**
 * Brings the ownership metadata of an older Sveltos release up to date, or its replacement would count as a
 * difference. Returns whether there was any.
 */
export function renewOwnership(target: Target, entry: InventoryEntry): Promise<boolean> {
  const { client, discovery, pair } = target;
  const renew = async (): Promise<boolean> => {
    const type = await discovery.resolveAnyVersion(entry);
    const live = type && (await client.find(type, entry, { metadataOnly: true }));
    const renewed = live && modernised(live);
    if (!type || !renewed || renewed === live || !isOurs(renewed, pair)) return false;
    target.checkpoint();
    await client.mergePatch(type, entry, ownershipPatch(renewed));
    return true;
  };
  return about(`renewing the ownership metadata of ${describeEntry(entry)}`, () => pRetry(renew, RACES), "all");
}

/**
 * With `unchanged`, the release is also recorded as made from those inputs, so that nothing upgrades it.
 * Returns whether any label was missing.
 */
export function inheritRelease(target: Target, release: ReleaseName, unchanged?: WantedRelease): Promise<boolean> {
  const { client, pair } = target;
  const subject = describeRelease(release);
  const inherit = async (): Promise<boolean> => {
    const { heads, latest } = await readHistory(client, release);
    if (!latest || rivalIn(latest.labels, pair.profile)) return false;
    for (const manifest of await manifestsOf(release, latest)) {
      await inheritFields(target, manifest, release.namespace, HELM);
    }
    let hasWritten = false;
    // Every record is labelled, because a rollback copies the labels of the record that it returns to.
    for (const head of heads) {
      const inputs: StringMap = head === latest && unchanged ? { [recordLabels.inputs]: inputsOf(unchanged) } : {};
      const secrecy: StringMap = unchanged?.sensitive ? { [recordLabels.sensitive]: "true" } : {};
      const labels = { ...ownerLabels(pair), ...inputs, ...secrecy };
      if (Object.entries(labels).every(([key, value]) => head.labels[key] === value)) continue;
      target.checkpoint();
      await relabel(client, head, labels);
      hasWritten = true;
    }
    return hasWritten;
  };
  return about(`taking over ${subject}`, inherit, "all");
}

function inheritFields(target: Target, manifest: Manifest, home: string, applier: Manager): Promise<void> {
  const { client, discovery } = target;
  const name = { namespace: manifest.metadata.namespace || home, name: manifest.metadata.name };
  const move = async (): Promise<void> => {
    const type = await discovery.resolveAnyVersion(groupVersionKindOf(manifest));
    const live = type && (await client.find(type, name, { metadataOnly: true }));
    const managedFields = live && succeeded(live.metadata.managedFields ?? [], { ...applier, manifest });
    if (!managedFields) return;
    target.checkpoint();
    const { resourceVersion } = live.metadata;
    await client.mergePatch(type, name, { metadata: { resourceVersion, managedFields } });
  };
  const subject = `taking over the fields of ${describeObject(manifest.kind, manifest.metadata)}`;
  // A webhook that refuses the write can quote the object.
  return about(subject, () => pRetry(move, RACES), "all");
}
