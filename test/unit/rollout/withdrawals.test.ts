import { expect, test } from "vitest";
import { clearWithdrawals, isCleared } from "../../../src/rollout/withdrawals.ts";
import { behind, MINUTE, NOW } from "./fixtures.ts";

/** Clusters are named by one letter each. */
function decide(previous, leaving, staying, rules: any = {}) {
  const members = [
    ...leaving
      .split("")
      .map((name) => behind(name, { position: "leaving", withdrawal: { since: NOW, isRoutine: rules.isRoutine } })),
    ...staying.split("").map((name) => behind(name)),
  ];
  return clearWithdrawals(previous, members, { limit: 2, approval: undefined, now: NOW, ...rules });
}

const cleared = (record) => ["a", "b", "c", "d"].filter((uid) => isCleared(record, uid)).join("");

test("withdrawals within the limit go ahead, and one more holds them all", () => {
  expect(cleared(decide(undefined, "ab", "cd"))).toBe("ab");
  expect(decide(undefined, "abc", "d")).toEqual({ held: { id: expect.any(String), count: 3 } });
});

test("a percentage is of the fleet as it was, rounded up", () => {
  expect(cleared(decide(undefined, "a", "bcd", { limit: "10%" }))).toBe("a");
  expect(cleared(decide(undefined, "ab", "cd", { limit: "10%" }))).toBe("");
  expect(cleared(decide(undefined, "a", "bcd", { limit: "0%" }))).toBe("");
  expect(cleared(decide(decide(undefined, "a", "bcd"), "b", "cd", { limit: "50%" }))).toBe("b");
});

test("withdrawals count against the limit for ten minutes", () => {
  const earlier = decide(undefined, "ab", "cd");

  expect(cleared(decide(earlier, "c", "d", { now: NOW + 9 * MINUTE }))).toBe("");
  expect(cleared(decide(earlier, "c", "d", { now: NOW + 10 * MINUTE }))).toBe("c");
});

test("a hold outlasts time and a half-made correction, and ends with a whole one", () => {
  const held = decide(undefined, "abc", "d");

  expect(decide(held, "abc", "d", { now: NOW + 999 * MINUTE })).toEqual(held);
  expect(decide(held, "a", "bcd").held.count).toBe(1);
  expect(decide(held, "", "abcd")).toBeUndefined();
});

test("an approval clears exactly the set that it names", () => {
  const held = decide(undefined, "abc", "d");
  const approval = held.held.id;
  const approved = decide(held, "cba", "d", { approval });

  expect(cleared(approved)).toBe("abc");
  expect(approved.held).toBeUndefined();
  for (const other of ["ab", "abd", "abcd"]) expect(cleared(decide(held, other, "", { approval }))).toBe("");
  expect(cleared(decide(approved, "abcd", "", { approval }))).toBe("abc");
});

test("a withdrawal under way is counted once, and its clearance lapses if the cluster returns", () => {
  const going = decide(undefined, "ab", "cd");

  expect(decide(going, "ab", "cd", { now: NOW + MINUTE })).toEqual(going);
  expect(cleared(decide(going, "a", "bcd"))).toBe("a");
});

test.each([
  ["ab", "", "ab"],
  ["abc", "", ""],
  ["abc", "de", ""],
  ["abc", "def", "abc"],
])("by default, leaving %j while staying on %j clears %j", (leaving, staying, expected) => {
  expect(cleared(decide(undefined, leaving, staying, { limit: undefined }))).toBe(expected);
});

test("a failover passes the default limit, but not a policy's", () => {
  expect(cleared(decide(undefined, "abc", "", { limit: undefined, isRoutine: true }))).toBe("abc");
  expect(cleared(decide(undefined, "abc", "", { isRoutine: true }))).toBe("");
});

test("none is cleared while more may be on their way", () => {
  expect(cleared(decide(undefined, "a", "bcd", { gatherMs: 1000, now: NOW + 999 }))).toBe("");
  expect(cleared(decide(undefined, "a", "bcd", { gatherMs: 1000, now: NOW + 1000 }))).toBe("a");
});
