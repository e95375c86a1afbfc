import { expect, test } from "vitest";
import { REMOVAL_STAGES, removedIn, union, without } from "../../../src/apply/inventory.ts";
import { entry } from "./fixtures.ts";

const namespace = entry("default", { kind: "Namespace", namespace: undefined });
const definition = entry("widgets.example.com", {
  group: "apiextensions.k8s.io",
  kind: "CustomResourceDefinition",
  namespace: undefined,
});
const widget = entry("w", { group: "example.com", kind: "Widget" });

test("an object is the same in any version, and another in any other namespace, kind or group", () => {
  const others = [entry("a", { namespace: "x" }), entry("a", { kind: "Secret" }), entry("a", { group: "x" })];

  expect(without([entry("a"), ...others], [entry("a", { version: "v2" })])).toEqual(others);
});

test("a union lists each object once, as last seen", () => {
  const newer = entry("a", { version: "v2" });

  expect(union([entry("a"), entry("b")], [newer, newer])).toEqual([entry("b"), newer]);
});

test("instances go before their operator, and containers last, each in reverse", () => {
  const waves = REMOVAL_STAGES.map((stage) =>
    removedIn(stage, [namespace, definition, widget, entry("a"), entry("b")]),
  );

  expect(waves).toEqual([[widget], [], [entry("b"), entry("a")], [definition, namespace]]);
});
