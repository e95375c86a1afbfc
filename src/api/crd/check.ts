/**
 * Whether an installed CRD can hold what this version writes. The API server drops unknown fields without a word,
 * so on an older CRD, or on Sveltos's, the controller would lose its own records.
 */
import type { CustomResourceDefinition } from "../resources/builtin.ts";
import { firstFew } from "../wording.ts";
import { crdName, type Definition, hasStatus, type OpenApiSchema, openApiSchemaOf } from "./generate.ts";

export { crdName } from "./generate.ts";
export { definitions } from "./definitions.ts";

interface InstalledVersion {
  readonly subresources?: { readonly status?: unknown };
  readonly schema?: { readonly openAPIV3Schema?: OpenApiSchema };
}

const GAPS_SHOWN = 5;

/** Undefined when the CRD will do, as a newer one with more fields does. The caller says how to install ours. */
export function problemWith(
  definition: Definition,
  installed: CustomResourceDefinition | undefined,
): string | undefined {
  const { type } = definition;
  const subject = `CRD ${crdName(type)}`;
  if (!installed) return `${subject} is not installed`;

  const served = installed.spec.versions.find(({ name, served }) => name === type.version && served);
  if (!served) return `${subject} does not serve ${type.version}`;

  const { subresources, schema } = served as InstalledVersion;
  const gaps = [
    ...(hasStatus(definition) && !subresources?.status ? ["the status subresource"] : []),
    ...gapsIn(schema?.openAPIV3Schema ?? {}, openApiSchemaOf(definition), ""),
  ];
  if (gaps.length === 0) return undefined;
  return `${subject} is out of date: it lacks ${firstFew(gaps, GAPS_SHOWN)}`;
}

/** The outermost fields, and the enum values, that `wanted` has and `installed` does not. */
function gapsIn(installed: OpenApiSchema | undefined, wanted: OpenApiSchema, path: string): string[] {
  if (!installed) return [path];
  const keepsUnknown = installed["x-kubernetes-preserve-unknown-fields"] === true;
  const fields = Object.entries(wanted.properties ?? {}).flatMap(([name, field]) => {
    const found = installed.properties?.[name];
    return !found && keepsUnknown ? [] : gapsIn(found, field, path ? `${path}.${name}` : name);
  });
  const values = wanted.enum?.filter((value) => installed.enum && !installed.enum.includes(value)) ?? [];
  return [
    ...values.map((value) => `value ${String(value)} of ${path}`),
    ...(wanted.items ? gapsIn(installed.items, wanted.items, `${path}[]`) : []),
    ...fields,
  ];
}
