/** What Helm would deploy for a release, from a dry run with the arguments and patches of the real one. */
import { ReconcileError } from "../../api/failure.ts";
import { groupVersionKindOf, type Manifest } from "../../api/object.ts";
import { ApiError } from "../../kube/errors.ts";
import type { WantedRelease } from "../../revision/revision.ts";
import { definitionsAmong } from "../provisions.ts";
import type { Target } from "../target.ts";
import { planDefinitions } from "./definitions.ts";
import { objectsIn } from "./output.ts";
import { HelmError } from "./errors.ts";
import type { Helmsman } from "./helm.ts";
import { inputsOf, recordLabels } from "./labels.ts";
import { manifestsOf, placeInNamespace } from "./objects.ts";
import { argumentsFor } from "./options.ts";
import { describeRelease, type History, readHistory, secretsIn } from "./records.ts";
import { namesRemovedApi } from "./removed-apis.ts";

export interface ChartRendering {
  /** Hooks are not among them. */
  readonly objects: readonly Manifest[];
  /** Those of the chart's crds directory that this operation writes. */
  readonly definitions: readonly Manifest[];
}

export interface RenderRequest {
  readonly operation: "install" | "upgrade";
  readonly release: WantedRelease;
  readonly history: History;
  /** The objects that are applied before the release. */
  readonly company: readonly Manifest[];
}

export async function render(helmsman: Helmsman, order: RenderRequest): Promise<ChartRendering> {
  const { operation, release, company } = order;
  const definitions = definitionsAmong((await planDefinitions(helmsman, operation, release)).manifests);
  // An upgrade would first mend a record that names a removed API, but a dry run must not write.
  const isStuck =
    operation === "upgrade" &&
    (await namesRemovedApi(helmsman.target, await manifestsOf(release, order.history.latest)));
  const objects = await dryRun(helmsman, isStuck ? { ...order, operation: "install" } : order, "server").catch(
    async (error: unknown) => {
      // Helm refuses kinds that the cluster does not serve yet. Only without the cluster can it still render them.
      if (!(await isAnyMissing(helmsman.target, [...definitions, ...definitionsAmong(company)]))) throw error;
      return dryRun(helmsman, { ...order, operation: "install" }, "client");
    },
  );
  return { objects, definitions };
}

/** The objects that a release has or would have, each in its namespace. Undefined if its chart does not render. */
export async function objectsOf(helmsman: Helmsman, release: WantedRelease): Promise<Manifest[] | undefined> {
  const { target } = helmsman;
  // Another profile's release may be in a namespace that this one's identity cannot read.
  const history: History = await readHistory(target.client, release).catch((error: unknown) => {
    if (error instanceof ApiError && error.code === 403) return { heads: [] };
    throw error;
  });
  const { latest } = history;
  const isDeployed = latest?.status === "deployed";
  const order = { operation: isDeployed ? "upgrade" : "install", release, history, company: [] } as const;
  const objects =
    isDeployed && latest.labels[recordLabels.inputs] === inputsOf(release)
      ? await manifestsOf(release, latest)
      : ((await dryRun(helmsman, order, "server").catch(unlessOwnFault)) ??
        // What it needs of the cluster may come with a prerequisite.
        (await dryRun(helmsman, { ...order, operation: "install" }, "client").catch(unlessOwnFault)));
  return objects && placeInNamespace(target, objects, release, objects);
}

function unlessOwnFault(error: unknown): undefined {
  const isOwn =
    error instanceof ReconcileError && ["HelmFailed", "PatchInvalid", "ManifestInvalid"].includes(error.reason);
  if (!isOwn || (error instanceof HelmError && error.isTransient)) throw error;
  return undefined;
}

/** Whether an object may be taken is for us to say, so Helm is told to take all. */
async function dryRun(
  { target, helm }: Helmsman,
  { operation, release, history }: RenderRequest,
  mode: "server" | "client",
): Promise<Manifest[]> {
  const origin = `the output of ${describeRelease(release)}`;
  const args = argumentsFor(operation, release).toSpliced(
    1,
    0,
    `--dry-run=${mode}`,
    "--output=json",
    "--take-ownership",
  );
  const invocation = { release, args, chart: release.chart.digest, inputs: release };
  const output = await helm.run(target, { ...invocation, secrets: secretsIn(release, history) });
  return objectsIn(manifestIn(output, origin), origin);
}

async function isAnyMissing({ client, discovery }: Target, definitions: readonly Manifest[]): Promise<boolean> {
  for (const definition of definitions) {
    const type = await discovery.resolve(groupVersionKindOf(definition));
    if (type && !(await client.find(type, definition.metadata, { metadataOnly: true }))) return true;
  }
  return false;
}

function manifestIn(output: string, origin: string): string {
  try {
    return (JSON.parse(output) as { readonly manifest?: string }).manifest ?? "";
  } catch {
    // The parser's own message would quote the release's values.
    throw new ReconcileError("HelmFailed", `${origin} is not JSON`);
  }
}
