/**
 * A chart's crds directory. Helm 4 applies all of it on install, over what the cluster has, and none on upgrade.
 * Here what exists is overwritten only with `upgradeCRDs`.
 */
import { ReconcileError } from "../../api/failure.ts";
import { groupVersionKindOf, type KubeObject, type Manifest } from "../../api/object.ts";
import { customResourceDefinitions } from "../../api/resources/builtin.ts";
import { ApiError } from "../../kube/errors.ts";
import { secretsOfRelease, type WantedRelease } from "../../revision/revision.ts";
import { sleep } from "../../runtime/clock.ts";
import { unreadiness } from "../health/readiness.ts";
import { DEFINITION_WAITS_MS, definitionsAmong } from "../provisions.ts";
import { inStages } from "../stages.ts";
import type { Target } from "../target.ts";
import { withoutCededFields } from "../update/ceded.ts";
import { updating } from "../update/update.ts";
import { objectsIn } from "./output.ts";
import { HelmError } from "./errors.ts";
import type { Helmsman } from "./helm.ts";
import { HELM_MANAGER, manifestKey, placeInNamespace } from "./objects.ts";
import { CHART_FILE } from "./options.ts";
import { describeRelease } from "./records.ts";

export interface DefinitionPlan {
  /** What the operation writes. */
  readonly manifests: readonly Manifest[];
  /** If not, they are for `applyDefinitions`, and Helm must skip the directory. */
  readonly isLeftToHelm: boolean;
}

/** It writes nothing. */
export async function planDefinitions(
  helmsman: Helmsman,
  operation: "install" | "upgrade",
  release: WantedRelease,
): Promise<DefinitionPlan> {
  const { target } = helmsman;
  const { skipCRDs, upgradeOptions: { upgradeCRDs } = {} } = release.options ?? {};
  if (operation === "install" ? skipCRDs : !upgradeCRDs) return { manifests: [], isLeftToHelm: true };
  const shown = await definitionsOf(helmsman, release);
  if (operation === "upgrade") {
    const definitions = await placeInNamespace(target, definitionsAmong(shown), release);
    return { manifests: await ofEnabledCharts(helmsman, release, definitions), isLeftToHelm: false };
  }

  const placed = await placeInNamespace(target, shown, release);
  const exist = await target.client.concurrency.map(placed, (manifest) => isKnownToExist(target, manifest));
  const missing = placed.filter((_, index) => !exist[index]);
  if (missing.length === shown.length) return { manifests: missing, isLeftToHelm: true };
  const written = upgradeCRDs ? placed : missing;
  return { manifests: await ofEnabledCharts(helmsman, release, written), isLeftToHelm: false };
}

/** The whole directory, with those of subcharts that are disabled. */
export async function definitionsOf({ target, helm }: Helmsman, release: WantedRelease): Promise<Manifest[]> {
  return objectsIn(await helm.showDefinitions(target, release), originOf(release));
}

export async function applyDefinitions(
  target: Target,
  release: WantedRelease,
  manifests: readonly Manifest[],
): Promise<void> {
  const { concurrency } = target.client;
  const apply = async (manifest: Manifest): Promise<void> => {
    const type = await target.discovery.resolve(groupVersionKindOf(manifest));
    if (!type) {
      const problem = `the cluster does not serve ${manifest.kind} in ${manifest.apiVersion}`;
      throw new ReconcileError("HelmFailed", `${originOf(release)}: ${problem}`);
    }
    const live = await target.client.find(type, manifest.metadata, { metadataOnly: true });
    const update = { type, manifest: withoutCededFields(manifest, live, HELM_MANAGER), fieldManager: HELM_MANAGER };
    target.checkpoint();
    await updating(target, update, live, () =>
      target.client.apply(type, update.manifest, { fieldManager: HELM_MANAGER, metadataOnly: true }),
    );
  };
  for (const { items } of inStages(manifests, (manifest) => manifest)) await concurrency.map(items, apply);
  await concurrency.map(definitionsAmong(manifests), (definition) => untilEstablished(target, definition));
}

/** An identity that may not look has no way to write it either, and needs none if its subchart is disabled. */
async function isKnownToExist({ client, discovery }: Target, manifest: Manifest): Promise<boolean> {
  const type = await discovery.resolve(groupVersionKindOf(manifest));
  try {
    return Boolean(type && (await client.find(type, manifest.metadata, { metadataOnly: true })));
  } catch (error) {
    if (error instanceof ApiError && error.code === 403) return false;
    throw error;
  }
}

/** `helm show` includes subcharts that the values disable. Only rendering tells which those are. */
async function ofEnabledCharts(
  { target, helm }: Helmsman,
  release: WantedRelease,
  manifests: readonly Manifest[],
): Promise<readonly Manifest[]> {
  if (manifests.length === 0) return manifests;
  const { namespace, name, chart, values } = release;
  const flags = [`--namespace=${namespace}`, "--values=-", "--include-crds", "--skip-schema-validation"];
  const args = ["template", ...flags, "--", name, CHART_FILE];
  try {
    const output = await helm.run(target, {
      release,
      args,
      chart: chart.digest,
      inputs: { values },
      secrets: secretsOfRelease(release),
    });
    const enabled = new Set(
      (await placeInNamespace(target, await objectsIn(output, originOf(release)), release)).map(manifestKey),
    );
    return manifests.filter((manifest) => enabled.has(manifestKey(manifest)));
  } catch (error) {
    // Some charts render only against a cluster. A CRD too many harms them less than one too few.
    if (error instanceof HelmError) return manifests;
    throw error;
  }
}

/** It gives up in silence, since Helm will name any kind that it cannot do without. */
async function untilEstablished({ client, clock, signal }: Target, { metadata }: Manifest): Promise<void> {
  for (const waitMs of DEFINITION_WAITS_MS) {
    const live: KubeObject = await client.get(customResourceDefinitions, metadata);
    if (!unreadiness(live)) return;
    await sleep(clock, waitMs, signal);
  }
}

function originOf(release: WantedRelease): string {
  return `the CRDs of ${describeRelease(release)}`;
}
