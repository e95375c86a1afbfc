import { expect, test } from "vitest";
import { clip, conditionIn, conditionsFor, isFailure, isReady } from "../../../src/api/conditions.ts";

const condition = (reason) => ({ reason, message: "why" });

test.each([
  ["Provisioned", ["Ready"], false],
  ["NoMatchingClusters", ["Ready"], false],
  ["Provisioning", ["Reconciling"], false],
  ["Paused", [], false],
  ["ApplyFailed", ["Reconciling"], true],
  ["ManifestInvalid", ["Stalled"], true],
])("%s makes %j true", (reason, types, failed) => {
  const conditions = conditionsFor(condition(reason), 4, undefined, "t1");

  expect(conditions.filter(({ status }) => status === "True").map(({ type }) => type)).toEqual(types);
  expect(conditions.map(({ observedGeneration }) => observedGeneration)).toEqual([4, 4, 4]);
  expect(conditionIn(conditions)).toEqual(condition(reason));
  expect(isReady(condition(reason))).toBe(types.includes("Ready"));
  expect(isFailure(condition(reason))).toBe(failed);
});

test("a transition time moves only when its condition flips", () => {
  const before = conditionsFor(condition("Provisioning"), 1, undefined, "t1");
  const after = conditionsFor(condition("Provisioned"), 1, before, "t2");

  expect(conditionsFor(condition("Provisioning"), 1, before, "t2")).toEqual(before);
  expect(after.map((each) => `${each.type} ${each.lastTransitionTime}`)).toEqual([
    "Ready t2",
    "Reconciling t2",
    "Stalled t1",
  ]);
});

test("an object without conditions is not ready", () => {
  expect(isReady(conditionIn(undefined))).toBe(false);
});

test("a long message is cut, and never leaves half a character", () => {
  const clipped = clip("😀".repeat(2000));

  expect(clipped.length).toBeLessThanOrEqual(2000);
  expect(clipped.isWellFormed()).toBe(true);
  expect(clip(clipped)).toBe(clipped);
});
