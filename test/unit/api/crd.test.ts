import { expect, test } from "vitest";
import { z } from "zod";
import {
  atomicObject,
  flag,
  keyedList,
  optional,
  rules,
  stringMap,
  uncheckedList,
} from "../../../src/api/crd/fields.ts";
import { crdOf, openApiSchemaOf } from "../../../src/api/crd/generate.ts";
import { profileSpec } from "../../../src/api/resources/profile.ts";

function widgets(fields, namespaced = true) {
  const type = { group: "example.com", version: "v1", kind: "Widget", plural: "widgets", namespaced };
  const columns = [{ name: "Size", type: "integer", jsonPath: ".spec.size" }];
  return { type, description: "A widget.", schema: z.object(fields), shortNames: ["wd"], columns };
}

const schemaOf = (field) => openApiSchemaOf(widgets({ field })).properties.field;

test("a definition becomes a CRD with its names, scope, columns and the standard fields", () => {
  expect(crdOf(widgets({ spec: z.string() }))).toEqual({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "widgets.example.com" },
    spec: {
      group: "example.com",
      names: { kind: "Widget", listKind: "WidgetList", plural: "widgets", singular: "widget", shortNames: ["wd"] },
      scope: "Namespaced",
      versions: [
        {
          name: "v1",
          served: true,
          storage: true,
          additionalPrinterColumns: [{ name: "Size", type: "integer", jsonPath: ".spec.size" }],
          schema: {
            openAPIV3Schema: {
              description: "A widget.",
              type: "object",
              required: ["spec"],
              properties: {
                apiVersion: { type: "string" },
                kind: { type: "string" },
                metadata: { type: "object" },
                spec: { type: "string" },
              },
            },
          },
        },
      ],
    },
  });
  expect(crdOf(widgets({}, false)).spec.scope).toBe("Cluster");
});

test("a kind with a status gets the status subresource", () => {
  expect(crdOf(widgets({ status: z.object({}) })).spec.versions[0].subresources).toEqual({ status: {} });
});

test("a field with a default is not required", () => {
  expect(schemaOf(z.object({ on: flag("On.", true) }))).toEqual({
    type: "object",
    properties: { on: { description: "On.", type: "boolean", default: true } },
  });
});

test("an integer has only the bounds that were asked for", () => {
  expect(schemaOf(z.int())).toEqual({ type: "integer" });
  expect(schemaOf(z.int().min(0).max(9))).toEqual({ type: "integer", minimum: 0, maximum: 9 });
});

test("int-or-string has the one form that Kubernetes accepts", () => {
  const schema = schemaOf(profileSpec.shape.maxUpdate);

  expect(schema.anyOf).toEqual([{ type: "integer" }, { type: "string" }]);
  expect(schema["x-kubernetes-int-or-string"]).toBe(true);
  expect(schema).not.toHaveProperty("type");
});

test("additionalProperties describes a map and never stands beside properties", () => {
  expect(schemaOf(stringMap("Labels.")).additionalProperties).toEqual({ type: "string" });
  expect(schemaOf(z.strictObject({ a: z.string() }))).not.toHaveProperty("additionalProperties");
});

test("fields that are named like schema keywords are kept", () => {
  const names = ["type", "description", "items", "properties", "minimum", "additionalProperties"];
  const schema = schemaOf(z.object(Object.fromEntries(names.map((name) => [name, z.string()]))));

  expect(Object.keys(schema.properties)).toEqual(names);
});

test("CEL rules and merge keys reach the CRD through wrappers and descriptions", () => {
  const rule = { rule: "self.id != ''", message: "needs an id" };
  const item = atomicObject({ id: z.string() }).meta(rules(rule));
  const ownershipKeys = { "x-kubernetes-map-type": "atomic", "x-kubernetes-validations": [rule] };

  expect(schemaOf(optional(item, "One."))).toMatchObject({ description: "One.", ...ownershipKeys });
  expect(schemaOf(keyedList(item, "id", "Many."))).toMatchObject({
    description: "Many.",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["id"],
    items: ownershipKeys,
  });
});

test("the items of an unchecked list have a schema for readers, and none for the API server", () => {
  const field = uncheckedList(z.object({ id: z.string() }), "Many.");
  const [{ schema }] = crdOf(widgets({ field })).spec.versions;

  expect(schemaOf(field).items.properties).toEqual({ id: { type: "string" } });
  expect(schema.openAPIV3Schema.properties.field.items).toEqual({
    type: "object",
    "x-kubernetes-preserve-unknown-fields": true,
  });
});
