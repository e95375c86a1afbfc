import { expect, test } from "vitest";
import { excludedPaths, withLiveValues } from "../../../src/apply/exclusions.ts";
import { ownershipKeys, withOwnership } from "../../../src/apply/ownership/metadata.ts";
import { keepingExcluded } from "../../../src/apply/plan.ts";
import { object, pair, type } from "./fixtures.ts";

const thing = (fields, kind = "Thing") => ({ apiVersion: "v1", kind, metadata: { name: "a" }, ...fields });

test("an excluded field takes its live value, or goes if it has none", () => {
  const wanted = thing({ spec: { replicas: 1, "a/b": 1, other: 1 } });
  const live = thing({ spec: { replicas: 0, other: 2, added: { by: "hand" } } });

  expect(withLiveValues(wanted, live, ["/spec/replicas", "/spec/a~1b", "/spec/added/by", "/no/where"])).toEqual(
    thing({ spec: { replicas: 0, other: 1, added: { by: "hand" } } }),
  );
});

test("an item of a list is found by its name, and a new one keeps its fields", () => {
  const list = (images) => thing({ list: Object.entries(images).map(([name, image]) => ({ name, image })) });
  const paths = ["/list/0/image", "/list/1/image", "/list/2/image"];

  expect(withLiveValues(list({ app: "1", fresh: "1" }), list({ sidecar: "9", app: "2" }), paths)).toEqual(
    list({ app: "2", fresh: "1" }),
  );
});

test("a Secret's key is excluded whether it is written as data or stringData", () => {
  const wanted = thing({ stringData: { a: "x", b: "x", c: "x" } }, "Secret");
  const live = thing({ data: { a: "eQ==", b: "eQ==", c: "eQ==" } }, "Secret");

  expect(withLiveValues(wanted, live, ["/data/a", "/stringData/b"])).toEqual(
    thing({ data: { a: "eQ==", b: "eQ==", c: "eA==" } }, "Secret"),
  );
});

test("excluding all metadata keeps the name and our ownership metadata", () => {
  const live = { metadata: { uid: "1", annotations: { note: "n", [ownershipKeys.ownerName]: "other" } } };
  const { metadata } = keepingExcluded(withOwnership(object("a"), type, pair), live, ["/metadata"]);

  expect(metadata).toMatchObject({ name: "a", annotations: { note: "n", [ownershipKeys.ownerName]: "web" } });
  expect(metadata.uid).toBeUndefined();
});

test("an exclusion applies to its target alone, and a path must be a JSON Pointer", () => {
  const exclusions = [{ paths: ["/a"] }, { paths: ["/b"], target: { kind: "Other" } }];

  expect(excludedPaths(exclusions, thing({}))).toEqual(["/a"]);
  expect(() => excludedPaths([{ paths: ["spec.replicas"] }], thing({}))).toThrow("driftExclusions[0]");
});
