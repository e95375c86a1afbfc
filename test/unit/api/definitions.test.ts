import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { CRD_DIRECTORY, crdFiles } from "../../../scripts/crd-files.ts";
import { definitions } from "../../../src/api/crd/definitions.ts";
import { openApiSchemaOf } from "../../../src/api/crd/generate.ts";

/** Every field below `schema`, as its name and its own schema. */
function fieldsIn(schema) {
  const { properties = {} } = schema.items ?? schema;
  return Object.entries(properties).flatMap(([name, field]) => [[name, field], ...fieldsIn(field)]);
}

const fields = definitions.flatMap((definition) => {
  const { spec = {}, status = {} } = openApiSchemaOf(definition).properties;
  return [...fieldsIn(spec), ...fieldsIn(status)];
});

test("crds/ is what `npm run crds` writes", () => {
  const files = crdFiles();

  expect(readdirSync(CRD_DIRECTORY).sort()).toEqual([...files.keys()].sort());
  const stale = [...files].filter(([name, content]) => readFileSync(new URL(name, CRD_DIRECTORY), "utf8") !== content);
  expect(stale.map(([name]) => name)).toEqual([]);
});

test("`kubectl explain` describes every field", () => {
  expect(fields.length).toBeGreaterThan(0);
  expect(fields.filter(([, field]) => !field.description).map(([name]) => name)).toEqual([]);
});

test("docs/reference/api.md mentions every field", () => {
  const reference = readFileSync(new URL("../../../docs/reference/api.md", import.meta.url), "utf8");
  const mentioned = new Set(reference.match(/`[^`\n]+`/g).flatMap((code) => code.split(/\W+/)));

  expect(fields.map(([name]) => name).filter((name) => !mentioned.has(name))).toEqual([]);
});

test("a profile that the controller has not seen yet has observed no generation", () => {
  for (const kind of ["ClusterProfile", "Profile"]) {
    const { status } = openApiSchemaOf(definitions.find(({ type }) => type.kind === kind)).properties;
    expect(status.default).toEqual({ observedGeneration: -1 });
  }
});
