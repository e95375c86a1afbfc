import { expect, test } from "vitest";
import { conditionsFor } from "../../../src/api/conditions.ts";
import { desiredStateOf, nextAttempt, observedConditionOf, withDesiredState } from "../../../src/api/desired-state.ts";

const assignment = { revision: "r2", rollout: "v2", inputs: "i", clusterUid: "u", endpoint: "e" };
const terms = { purpose: "update", run: 2, deadline: 1000, waitForWorkloads: true, fallback: assignment };
const blank = { metadata: { name: "web", annotations: { note: "mine" } }, spec: {} };

test("a stamp reads back as written, and the next replaces all of it and nothing else", () => {
  const desired = { attempt: 3, assignment, terms, held: true, order: "LeavePolicies", fence: 4, awaits: "db" };
  const assigned = withDesiredState(blank, desired);

  expect(desiredStateOf(assigned)).toEqual(desired);
  expect(withDesiredState(assigned, { attempt: 5 }).metadata.annotations).toEqual({
    note: "mine",
    "fleetwright.io/attempt": "5",
  });
});

test("an attempt that was stamped, fenced or answered is never used again", () => {
  expect(nextAttempt(blank)).toBe(1);
  expect(nextAttempt(withDesiredState(blank, { attempt: 3 }))).toBe(4);
  expect(nextAttempt(withDesiredState(blank, { attempt: 3, fence: 5 }))).toBe(6);
  expect(nextAttempt({ ...blank, status: { attempt: 7 } })).toBe(8);
});

test("an answer counts only for the attempt and revision that it quotes", () => {
  const condition = { reason: "CheckFailed", message: "db" };
  const conditions = conditionsFor(condition, 1, undefined, "2030-01-01T00:00:00Z");
  const answered = (attempt, revision) =>
    observedConditionOf({
      ...withDesiredState(blank, { attempt: 3, assignment }),
      status: { attempt, revision, conditions },
    });

  expect([answered(3, "r2"), answered(2, "r2"), answered(3, "r1")]).toEqual([condition, undefined, undefined]);
});

test.each(["{", "null", "7", '{"deadline":"soon"}'])("annotations spoilt by hand to %s order nothing", (text) => {
  const annotations = Object.fromEntries(
    ["attempt", "terms", "withdraw"].map((key) => [`fleetwright.io/${key}`, text]),
  );

  expect(desiredStateOf({ metadata: { annotations } })).toMatchObject({ terms: undefined, order: undefined });
});
