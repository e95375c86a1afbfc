/** Takes over what Sveltos deployed for a summary, without changing what the cluster runs. */
import type { Pair } from "../../api/identity.ts";
import { configurationName } from "../../api/names.ts";
import { keyOf } from "../../api/object.ts";
import { clusterConfigurations } from "../../api/resources/cluster-configuration.ts";
import { type ClusterSummary, type InventoryEntry, isRelease } from "../../api/resources/cluster-summary.ts";
import { Superseded } from "../../apply/attempt.ts";
import type { ApplyContext } from "../../apply/context.ts";
import { failAtHome } from "../../apply/errors.ts";
import { entriesOf, type Inventory } from "../../apply/inventory.ts";
import { type Change, isDifference } from "../../apply/preview/change.ts";
import { targetFor } from "../../apply/target.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Revision } from "../../revision/revision.ts";
import { entryOf, inventoryIn } from "../../status/configuration-entry.ts";
import { inheritObject, inheritRelease, renewOwnership } from "./baseline.ts";
import { deployedKinds, managedReleases, surveyObjects } from "./survey.ts";

/** Both calls are repeated with each preview of an inherited summary. */
export class Adopter {
  constructor(private readonly recordedFor: (pair: Pair, summary: ClusterSummary) => Promise<Inventory>) {}

  /** What Sveltos has put in the cluster for this summary. It writes nothing. */
  async survey(context: ApplyContext): Promise<Inventory> {
    const { attempt, target } = context;
    const { spec, status = {} } = attempt.summary;
    const kinds = deployedKinds(status);
    if (kinds.length === 0) return managedReleases(status);

    const recorded = [
      ...(await this.recordedFor(target.pair, attempt.summary).catch(failAtHome)),
      ...attempt.inventory,
    ];
    const { policyRefs = [], kustomizationRefs = [] } = spec.clusterProfileSpec ?? {};
    // Most installations give the controller no right to look around the management cluster, and need none.
    const hasLocal =
      recorded.some(({ local }) => local) ||
      [...policyRefs, ...kustomizationRefs].some(({ deploymentType }) => deploymentType === "Local");
    return [
      ...(await surveyObjects(target, kinds, recorded)),
      ...(hasLocal ? await surveyObjects(await targetFor(context, { local: true }), kinds, recorded) : []),
      ...managedReleases(status),
    ];
  }

  /** Throws `Superseded` if its own writes have made the changes untrue, so that they are computed again. */
  async baseline(context: ApplyContext, revision: Revision | undefined, changes: readonly Change[]): Promise<void> {
    const { inventory } = context.attempt;
    const outdated: boolean[] = [];
    for (const entry of inventory) {
      outdated.push(
        isRelease(entry)
          ? await baselineRelease(context, entry, revision, changes)
          : await renewOwnership(await targetFor(context, entry), entry),
      );
    }
    for (const object of revision?.objects ?? []) {
      const isInherited = entriesOf(inventory, [object]).length > 0;
      if (isInherited) await inheritObject(await targetFor(context, object), object.manifest);
    }
    // A release that has only now become ours can only now be uninstalled, and that must not go unreported.
    if (outdated.includes(true)) throw new Superseded();
  }
}

/** What the last deployment that succeeded had. A later one that failed may have left more. */
export async function recordedInventory(management: KubeClient, { profile, cluster }: Pair): Promise<Inventory> {
  const name = { namespace: cluster.namespace, name: configurationName(cluster) };
  const configuration = await management.find(clusterConfigurations, name);
  const entry = configuration && entryOf(configuration, profile);
  return entry ? inventoryIn(entry) : [];
}

/** Returns whether it claimed a release that is not wanted. */
async function baselineRelease(
  { target }: ApplyContext,
  { namespace = "", name }: InventoryEntry,
  revision: Revision | undefined,
  changes: readonly Change[],
): Promise<boolean> {
  const key = keyOf({ namespace, name });
  const wanted = revision?.releases?.find((release) => keyOf(release) === key);
  const findings = changes.filter(({ release }) => release && keyOf(release) === key);
  const isUnchanged = wanted?.action === "Install" && findings.length > 0 && !findings.some(isDifference);
  const hasClaimed = await inheritRelease(target, { namespace, name }, isUnchanged ? wanted : undefined);
  return hasClaimed && !wanted;
}
