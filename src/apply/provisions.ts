/** The namespaces and kinds that a deployment brings along, of which the server knows nothing yet. */
import { type GroupVersionKind, groupVersionKindOf, type Manifest, type ResourceType } from "../api/object.ts";
import { isDefinition } from "./inventory.ts";

interface DefinitionSpec {
  readonly group?: string;
  readonly scope?: string;
  readonly names?: { readonly kind?: string; readonly plural?: unknown };
}

/** A new CRD is served a moment after it is stored. These add up to about six seconds. */
export const DEFINITION_WAITS_MS = [25, 50, 100, 200, 400, 800, 1600, 3200];

export function providesNamespace(manifests: readonly Manifest[], name: string | undefined): boolean {
  return manifests.some((each) => each.apiVersion === "v1" && each.kind === "Namespace" && each.metadata.name === name);
}

export function definitionsAmong(manifests: readonly Manifest[]): Manifest[] {
  return manifests.filter((each) => each.kind === "CustomResourceDefinition" && isDefinition(groupVersionKindOf(each)));
}

export function definitionOf(manifests: readonly Manifest[], gvk: GroupVersionKind): Manifest | undefined {
  return definitionsAmong(manifests).find((definition) => {
    const { group, names } = specOf(definition);
    return group === gvk.group && names?.kind === gvk.kind;
  });
}

export function typeDefinedIn(manifests: readonly Manifest[], gvk: GroupVersionKind): ResourceType | undefined {
  const definition = definitionOf(manifests, gvk);
  if (!definition) return undefined;
  const plural = specOf(definition).names?.plural;
  return typeof plural === "string" ? { ...gvk, plural, namespaced: isNamespaced(definition) } : undefined;
}

export function isNamespaced(definition: Manifest): boolean {
  return specOf(definition).scope !== "Cluster";
}

function specOf({ spec }: Manifest): DefinitionSpec {
  return (spec ?? {}) as DefinitionSpec;
}
