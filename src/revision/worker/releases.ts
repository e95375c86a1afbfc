/** Gives a release its final values and patches. */
import { ReconcileError } from "../../api/failure.ts";
import { type Fields, isMapping } from "../../api/json.ts";
import type { LocatedPatch } from "../../api/spec/patches.ts";
import { parseYamlDocuments } from "../../render/yaml.ts";
import type { ReleaseInput } from "../job.ts";
import type { Release } from "../revision.ts";
import { type Pass, secretsAmong } from "./fragment.ts";

export interface Patching {
  readonly patches: readonly LocatedPatch[];
  readonly sensitive: boolean;
  readonly secrets: readonly string[];
}

export function renderRelease(input: ReleaseInput, patching: Patching, pass: Pass): Release {
  const { namespace, name, options, chart } = input;
  if (!chart) return { action: "Uninstall", namespace, name, options };

  const values = {};
  const secrets = [patching.secrets];
  for (const each of input.values) {
    const fragment = pass.read(each);
    for (const { value, line } of parseYamlDocuments(fragment.text, fragment.location, pass.budget)) {
      secrets.push(secretsAmong(value, fragment));
      if (isMapping(value)) mergeInto(values, value);
      else if (value !== null)
        throw new ReconcileError("ManifestInvalid", `${fragment.location}, line ${line}: values must be a mapping`);
    }
  }
  const sensitive = patching.sensitive || input.values.some((fragment) => fragment.sensitive) || undefined;
  const release: Release = {
    action: "Install",
    namespace,
    name,
    options,
    chart,
    values,
    patches: patching.patches.length > 0 ? patching.patches : undefined,
    sensitive,
    secrets: sensitive && secrets.flat(),
  };
  pass.budget.spendOnResult(release, input.field);
  return release;
}

/** In place, so that many small documents do not each copy a large one. A null is kept: it drops the chart's default. */
function mergeInto(weaker: Fields, stronger: Fields): void {
  for (const [key, value] of Object.entries(stronger)) {
    const before = Object.hasOwn(weaker, key) ? weaker[key] : undefined;
    if (isMapping(before) && isMapping(value)) mergeInto(before, value);
    else Object.defineProperty(weaker, key, { value, enumerable: true, writable: true, configurable: true });
  }
}
