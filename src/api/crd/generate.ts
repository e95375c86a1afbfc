/** Turns a zod schema into the CustomResourceDefinition that serves it. */
import { z } from "zod";
import type { Manifest, ResourceType } from "../object.ts";

export interface PrinterColumn {
  readonly name: string;
  readonly type: "string" | "integer" | "boolean" | "date";
  readonly jsonPath: string;
  /** 1 for a column that only `-o wide` shows. */
  readonly priority?: 1;
}

/** Everything that makes a kind. */
export interface Definition {
  readonly type: ResourceType;
  readonly description: string;
  /** The fields beside apiVersion, kind and metadata. */
  readonly schema: z.ZodObject;
  readonly shortNames: readonly string[];
  readonly columns: readonly PrinterColumn[];
}

/** The part of OpenAPI that we look into. */
export interface OpenApiSchema {
  readonly properties?: Readonly<Record<string, OpenApiSchema>>;
  readonly items?: OpenApiSchema;
  readonly enum?: readonly unknown[];
  readonly [keyword: string]: unknown;
}

export function crdName({ plural, group }: ResourceType): string {
  return `${plural}.${group}`;
}

export function crdOf(definition: Definition): Manifest {
  const { type, shortNames, columns } = definition;
  const { group, version, kind, plural, namespaced } = type;
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: crdName(type) },
    spec: {
      group,
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames },
      scope: namespaced ? "Namespaced" : "Cluster",
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          ...(hasStatus(definition) && { subresources: { status: {} } }),
          additionalPrinterColumns: columns,
          schema: { openAPIV3Schema: withoutUnchecked(openApiSchemaOf(definition)) },
        },
      ],
    },
  };
}

export function hasStatus({ schema }: Definition): boolean {
  return "status" in schema.shape;
}

/** Converting all kinds takes about 170 ms. */
const converted = new WeakMap<z.ZodObject, OpenApiSchema>();

export function openApiSchemaOf({ schema, description }: Definition): OpenApiSchema {
  const own =
    converted.get(schema) ??
    structural(z.toJSONSchema(schema, { target: "openapi-3.0", io: "input" }) as OpenApiSchema);
  converted.set(schema, own);
  const standard = { apiVersion: { type: "string" }, kind: { type: "string" }, metadata: { type: "object" } };
  return { description, ...own, properties: { ...standard, ...own.properties } };
}

/** See `uncheckedList`. */
function withoutUnchecked(schema: OpenApiSchema): OpenApiSchema {
  const { properties, items, required: _required, ...rest } = schema;
  if (schema["x-kubernetes-preserve-unknown-fields"]) return rest;
  const fields = Object.entries(properties ?? {}).map(([name, each]) => [name, withoutUnchecked(each)]);
  return {
    ...schema,
    ...(items && { items: withoutUnchecked(items) }),
    ...(properties && { properties: Object.fromEntries(fields) }),
  };
}

/** Takes out what zod says and Kubernetes refuses or has no use for, and puts the nested parts last for the reader. */
function structural(schema: OpenApiSchema): OpenApiSchema {
  const { description, type, properties, items, additionalProperties, minimum, maximum, anyOf, ...rest } = schema;
  const result = {
    description,
    type,
    ...rest,
    // Zod bounds every integer by what JavaScript can count, which is no rule of the API.
    minimum: minimum === Number.MIN_SAFE_INTEGER ? undefined : minimum,
    maximum: maximum === Number.MAX_SAFE_INTEGER ? undefined : maximum,
    anyOf: Array.isArray(anyOf) ? anyOf.map(structural) : undefined,
    additionalProperties:
      properties || !additionalProperties ? undefined : structural(additionalProperties as OpenApiSchema),
    items: items && structural(items),
    properties:
      properties && Object.fromEntries(Object.entries(properties).map(([name, each]) => [name, structural(each)])),
  };
  return Object.fromEntries(Object.entries(result).filter(([, value]) => value !== undefined));
}
