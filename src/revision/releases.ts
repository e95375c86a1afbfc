/** Turns `helmCharts` into releases, each with a pinned chart and final values. */
import { ReconcileError } from "../api/failure.ts";
import { type Fields, isMapping } from "../api/json.ts";
import { NAMESPACE_NAME } from "../api/object.ts";
import { RELEASE_NAME } from "../api/spec/helm.ts";
import type { LocatedPatch } from "../api/spec/patches.ts";
import { parseYamlDocuments } from "../render/yaml.ts";
import { describeSource } from "../source/sources.ts";
import type { ChartInput } from "./inputs.ts";
import type { RenderDeps } from "./render-deps.ts";
import type { Release } from "./revision.ts";
import { secretsAmong, type TextOf } from "./templates.ts";

export interface Patching {
  readonly patches: readonly LocatedPatch[];
  readonly sensitive: boolean;
  readonly secrets: readonly string[];
}

const NAMES = { releaseName: RELEASE_NAME, releaseNamespace: NAMESPACE_NAME };

export async function renderReleases(
  inputs: readonly ChartInput[],
  patching: Patching,
  deps: RenderDeps,
  textOf: TextOf,
): Promise<Release[]> {
  const fields = new Map<string, string>();
  const releases: Release[] = [];
  for (const input of inputs) {
    const { entry, field } = input;
    for (const key of ["releaseName", "releaseNamespace"] as const) {
      if (NAMES[key].test(entry[key])) continue;
      throw new ReconcileError(
        "InvalidSpec",
        `${field}.${key}: ${JSON.stringify(entry[key])} is not a name that Helm accepts`,
      );
    }
    const key = `${entry.releaseNamespace}/${entry.releaseName}`;
    if (fields.has(key))
      throw new ReconcileError("InvalidSpec", `${field}: release ${key} is already ${fields.get(key)}`);
    fields.set(key, field);
    releases.push(await renderRelease(input, patching, deps, textOf));
  }
  return releases;
}

async function renderRelease(
  input: ChartInput,
  patching: Patching,
  { chartStore }: RenderDeps,
  textOf: TextOf,
): Promise<Release> {
  const { releaseNamespace: namespace, releaseName: name, repositoryURL, repositoryName, options } = input.entry;
  const { origin } = input;
  if (!origin) return { action: "Uninstall", namespace, name, options };

  let values: Fields = {};
  const secrets = [...patching.secrets];
  for (const fragment of input.values) {
    for (const { value, line } of parseYamlDocuments(await textOf(fragment), fragment.location)) {
      secrets.push(...secretsAmong(value, fragment));
      if (isMapping(value)) values = merged(values, value);
      else if (value !== null)
        throw new ReconcileError("ManifestInvalid", `${fragment.location}, line ${line}: values must be a mapping`);
    }
  }
  const pin = await ("request" in origin
    ? chartStore.pin(origin.request, origin.pin)
    : chartStore.pack(origin.source, origin.path, describeSource(origin.id), {
        dependencyUpdate: options?.dependencyUpdate,
        confined: origin.id.confined,
      }));
  const sensitive = patching.sensitive || input.values.some((fragment) => fragment.sensitive) || undefined;
  return {
    action: "Install",
    namespace,
    name,
    options,
    chart: { ...pin, repositoryURL, repositoryName },
    values,
    patches: patching.patches.length > 0 ? patching.patches : undefined,
    sensitive,
    secrets: sensitive && secrets,
  };
}

/** A null is kept, since it tells Helm to drop the chart's default. */
function merged(weaker: Fields, stronger: Fields): Fields {
  const entries = new Map(Object.entries(weaker));
  for (const [key, value] of Object.entries(stronger)) {
    const before = entries.get(key);
    entries.set(key, isMapping(before) && isMapping(value) ? merged(before, value) : value);
  }
  return Object.fromEntries(entries);
}
