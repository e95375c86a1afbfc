import { expect, test } from "vitest";
import { conditionsFor } from "../../../src/api/conditions.ts";
import {
  desiredStateOf,
  nextAttempt,
  observedConditionOf,
  withDesiredState,
  withPreview,
} from "../../../src/api/desired-state.ts";

const assignment = { revision: "r2", rollout: "v2", inputs: "i", clusterUid: "u", endpoint: "e" };
const terms = { purpose: "update", run: 2, deadline: 1000, waitForWorkloads: true, fallback: assignment };
const blank = { metadata: { name: "web", annotations: { note: "mine" } }, spec: {} };

const states = [
  { type: "unassigned" },
  { type: "deploy", assignment, terms },
  { type: "held", assignment, terms },
  { type: "withdraw", order: "LeavePolicies", assignment },
  { type: "preview", preview: "withdrawal", assignment, suspended: { type: "held", assignment } },
];
const notes = { attempt: 3, fence: 4, awaits: "db", waiting: { reason: "AwaitingSlot", message: "one: two\nthree" } };

test.each(states)("$type reads back as written, and the next state replaces all of it and nothing else", (state) => {
  const written = withDesiredState(blank, { ...state, ...notes });

  expect(desiredStateOf(written)).toEqual({ ...state, ...notes });
  expect(withDesiredState(written, { type: "unassigned", attempt: 5 }).metadata.annotations).toEqual({
    note: "mine",
    "fleetwright.io/attempt": "5",
  });
});

test.each(states.slice(0, -1))("$type applies again when a preview ends", (state) => {
  const before = withDesiredState(blank, { ...state, ...notes });
  const previewing = withPreview(before, assignment);

  expect(desiredStateOf(previewing).type).toBe("preview");
  expect(withPreview(previewing, undefined)).toEqual(before);
});

test("an attempt that was started, fenced or observed is never used again", () => {
  expect(nextAttempt(blank)).toBe(1);
  expect(nextAttempt(withDesiredState(blank, { attempt: 3 }))).toBe(4);
  expect(nextAttempt(withDesiredState(blank, { attempt: 3, fence: 5 }))).toBe(6);
  expect(nextAttempt({ ...blank, status: { attempt: 7 } })).toBe(8);
});

test("a status counts only for the attempt and revision that it quotes", () => {
  const condition = { reason: "CheckFailed", message: "db" };
  const conditions = conditionsFor(condition, 1, undefined, "2030-01-01T00:00:00Z");
  const observed = (attempt, revision) =>
    observedConditionOf({
      ...withDesiredState(blank, { attempt: 3, assignment }),
      status: { attempt, revision, conditions },
    });

  expect([observed(3, "r2"), observed(2, "r2"), observed(3, "r1")]).toEqual([condition, undefined, undefined]);
});

test.each(["{", "null", "7", '{"deadline":"soon"}'])("annotations spoilt by hand to %s order nothing", (text) => {
  const annotations = Object.fromEntries(
    ["attempt", "terms", "withdraw"].map((key) => [`fleetwright.io/${key}`, text]),
  );

  expect(desiredStateOf({ metadata: { annotations } })).toMatchObject({ type: "unassigned", terms: undefined });
});
