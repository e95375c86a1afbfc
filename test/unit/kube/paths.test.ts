import { expect, test } from "vitest";
import { configMaps, namespaces } from "../../../src/api/resources/builtin.ts";
import { objectPath } from "../../../src/kube/paths.ts";

test("a name cannot add a query to its URL", () => {
  expect(objectPath(configMaps, { namespace: "a", name: "b?c d" })).toBe("/api/v1/namespaces/a/configmaps/b%3Fc%20d");
});

test("a namespace on a cluster-scoped object is ignored", () => {
  expect(objectPath(namespaces, { namespace: "a", name: "b" })).toBe("/api/v1/namespaces/b");
});

test.each(["", ".", "..", "a/status"])("%j is refused as a name or a namespace", (bad) => {
  expect(() => objectPath(configMaps, { namespace: "a", name: bad })).toThrow("not a valid ConfigMap name");
  expect(() => objectPath(configMaps, { namespace: bad, name: "a" })).toThrow("not a valid namespace");
});
