import { expect, test } from "vitest";
import { succeeded } from "../../../src/apply/ownership/field-managers.ts";

const withOwnership = { "f:metadata": { "f:labels": { "f:mark": {} } } };
const entry = (manager, operation, fields, rest = {}) => ({
  manager,
  operation,
  apiVersion: "v1",
  fieldsV1: fields,
  ...rest,
});
const succession = (spec = {}) => ({
  successor: "successor",
  ownField: ["metadata", "labels", "mark"],
  manifest: { apiVersion: "v1", metadata: { labels: { ownField: "" } }, spec },
});

test("what Sveltos applied under its program's name joins what the next owner has, once", () => {
  const bystander = entry("autoscaler", "Update", { "f:spec": { "f:replicas": {} } });
  const before = [
    entry("manager", "Apply", { ...withOwnership, "f:spec": { "f:a": {} } }),
    entry("successor", "Apply", { "f:spec": { "f:b": {} } }),
    bystander,
  ];

  const after = succeeded(before, succession());

  expect(after).toMatchObject([
    entry("successor", "Apply", { ...withOwnership, "f:spec": { "f:a": {}, "f:b": {} } }),
    bystander,
  ]);
  expect(succeeded(after, succession())).toBeUndefined();
});

test("of an update, the next owner gets only what the manifest says, so its next apply removes nothing", () => {
  const port = 'k:{"port":80,"protocol":"TCP"}';
  const fields = {
    "f:caBundle": {},
    "f:ports": { ".": {}, [port]: { ".": {}, "f:port": {}, "f:protocol": {} }, 'k:{"port":81}': { ".": {} } },
    "f:set": { 'v:"ours"': {}, 'v:"theirs"': {} },
  };

  const after = succeeded(
    [entry("manager", "Update", { ...withOwnership, "f:spec": fields })],
    succession({ ports: [{ port: 80 }], set: ["ours"] }),
  );

  expect(after).toHaveLength(1);
  expect(after[0].fieldsV1["f:spec"]).toEqual({
    "f:ports": { ".": {}, [port]: { ".": {}, "f:port": {} } },
    "f:set": { 'v:"ours"': {} },
  });
});

test.each([
  ["an operator that is also called manager", entry("manager", "Update", { "f:spec": { "f:a": {} } })],
  ["another tool that wrote the mark", entry("kubectl", "Apply", withOwnership)],
  ["a subresource", entry("manager", "Update", withOwnership, { subresource: "status" })],
])("the fields of %s stay where they are", (_, other) => {
  expect(succeeded([other], succession({ a: 1 }))).toBeUndefined();
});
