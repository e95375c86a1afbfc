/** Turns `policyRefs` and `kustomizationRefs` into objects. */
import { digestOf, sha256 } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { annotations } from "../api/labels.ts";
import { redactMessage, secretValuesIn } from "../api/redaction.ts";
import { DEFAULT_TIER } from "../api/spec/references.ts";
import { parseManifests } from "../render/manifests.ts";
import { ScriptError } from "../script/scripts.ts";
import { describeSource } from "../source/sources.ts";
import { unpack } from "../source/tree.ts";
import { type KustomizeInput, type ManifestInput, mayUseChance } from "./inputs.ts";
import type { RevisionObject } from "./revision.ts";
import { type Fragment, secretsAmong, type TextOf } from "./templates.ts";
import type { RenderDeps } from "./workshop.ts";

export async function manifestObjects(
  input: ManifestInput,
  deps: RenderDeps,
  textOf: TextOf,
): Promise<RevisionObject[]> {
  const { id, lua } = input;
  const source =
    id.kind === "URL"
      ? { kind: "", namespace: "", name: id.url }
      : { kind: id.kind, namespace: id.namespace, name: id.name };
  const objects: RevisionObject[] = [];
  for (const written of input.fragments) {
    const fragment = lua ? await evaluated(written, lua, deps) : written;
    objects.push(...objectsIn({ ...fragment, text: await textOf(fragment) }, input, { feature: "Resources", source }));
  }
  return objects;
}

export async function kustomizedObjects(
  input: KustomizeInput,
  { kustomize, templates }: RenderDeps,
  textOf: TextOf,
): Promise<RevisionObject[]> {
  const { id, ref, source } = input;
  const origin = describeSource(id);
  const { path, components, targetNamespace } = ref;
  const built = await kustomize.build({
    sensitive: id.kind === "Secret",
    digest: source.digest,
    tree: () => unpack(source, origin),
    path,
    components,
    origin,
  });

  const data: [string, string][] = [];
  for (const [key, value] of input.values) data.push([key, await textOf(value)]);
  const location = `the Kustomize output of ${origin}`;
  // Without values, braces in the output are the content's own, such as those of an alert rule.
  const fragment =
    data.length > 0 ? templates.expand(built, location, { data: Object.fromEntries(data) }) : { location, text: built };
  const sensitive = id.kind === "Secret" || [...input.values.values()].some((value) => value.sensitive);
  const written = { kind: ref.kind ?? "", namespace: ref.namespace ?? "", name: ref.remoteURL?.url ?? ref.name ?? "" };
  const objects = objectsIn(
    { location, text: await textOf(fragment), sensitive, written: id.kind === "Secret" ? undefined : built },
    input,
    {
      feature: "Kustomize",
      source: written,
    },
  );
  return objects.map(({ manifest, ...object }) => ({
    ...object,
    manifest: targetNamespace
      ? { ...manifest, metadata: { ...manifest.metadata, namespace: targetNamespace } }
      : manifest,
  }));
}

function objectsIn(
  fragment: Fragment,
  { ref, id, source }: ManifestInput | KustomizeInput,
  provenance: Pick<RevisionObject, "feature" | "source">,
): RevisionObject[] {
  const { text, location, sensitive } = fragment;
  const subresources = source.annotations[annotations.subresources]?.split(/[\s,]+/).filter(Boolean);
  return parseManifests(text, location).map(({ manifest, line }) => ({
    ...provenance,
    manifest,
    location: `${location}, line ${line}`,
    sensitive: (sensitive && id.kind !== "Secret") || undefined,
    secrets: sensitive && id.kind !== "Secret" ? secretsAmong(manifest, fragment) : undefined,
    tier: ref.tier === DEFAULT_TIER ? undefined : ref.tier,
    local: ref.deploymentType === "Local" || undefined,
    force: ref.force || annotations.forceRecreate in (manifest.metadata.annotations ?? {}) || undefined,
    skipNamespaceCreation: ref.skipNamespaceCreation || undefined,
    subresources,
  }));
}

async function evaluated(
  script: Fragment,
  lua: NonNullable<ManifestInput["lua"]>,
  { scripts }: RenderDeps,
): Promise<Fragment> {
  const { resources, hasSecrets } = lua;
  const invalid = (problem: string): ReconcileError =>
    new ReconcileError("TemplateInvalid", `${script.location}: ${problem}`);
  const withheld = (message: string): string => {
    const secrets = Object.values(resources).filter(({ kind }) => kind === "Secret");
    const values = secretValuesIn(secrets.map(({ data }) => data));
    // Lua quotes the script's own names and strings, and here the script is a secret.
    return redactMessage(
      message,
      script.sensitive ? [...values, ...(script.text.match(/(?<=["'])[^"'\n]+(?=["'])/g) ?? [])] : values,
    );
  };
  const generate = async (): Promise<string> => {
    const result = await scripts
      .lua(script.text, { globals: { resources }, args: [resources] })
      .catch((error: unknown) => {
        throw error instanceof ScriptError ? invalid(withheld(error.message)) : error;
      });
    const text = (result as { resources?: unknown } | null)?.resources;
    // Taking a missing result for no objects would prune everything that the script made before.
    if (typeof text !== "string") throw invalid("evaluate must return a table whose field resources is a string");
    return text;
  };
  const output = {
    location: `the output of ${script.location}`,
    sensitive: script.sensitive || hasSecrets,
    written: script.sensitive ? undefined : script.text,
  };
  if (!mayUseChance(script.text)) return { ...output, text: await generate() };
  return {
    ...output,
    text: "",
    generator: { key: sha256(digestOf([script.location, script.text, resources])), generate },
  };
}
