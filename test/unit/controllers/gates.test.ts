import { expect, test } from "vitest";
import { stageOf, withDesiredState } from "../../../src/api/desired-state.ts";
import { annotations } from "../../../src/api/labels.ts";
import { entriesOf } from "../../../src/apply/inventory.ts";
import { describeDependencies, statusFor } from "../../../src/apply/summary-status.ts";
import { nextWork, withDeadline } from "../../../src/controllers/cluster-summary/decide.ts";
import { entry, object } from "../apply/fixtures.ts";

const cluster = { uid: "u" };
const down = { ...cluster, obstacle: { reason: "ClusterUnreachable", message: "no route" } };
const paused = { ...cluster, paused: true, pauseReason: "its window is shut" };
const assignment = { revision: "r", rollout: "o", inputs: "i", clusterUid: "u", endpoint: "e" };
const terms = { purpose: "update", deadline: 100, waitForWorkloads: true };
const [EARLY, LATE] = [99, 100];
const EXPIRED = "ProgressDeadlineExceeded";

const assigned = (desired = {}, spec = {}) =>
  withDesiredState(
    { metadata: {}, spec: { clusterProfileSpec: spec } },
    { type: "deploy", attempt: 1, assignment, terms, ...desired },
  );

function reported(reason, stage?, summary = assigned()) {
  const report = { condition: { reason, message: "the last problem" }, stage, features: ["Resources"] };
  return { ...summary, status: statusFor(summary, report, "now") };
}

function retriggered({ metadata, ...rest }) {
  return { ...rest, metadata: { annotations: { ...metadata.annotations, [annotations.retrigger]: "1" } } };
}

function next(summary, target, now) {
  const work = nextWork(summary, target, now);
  return work.report ? withDeadline(work.report.condition, summary, now) : { reason: work.type };
}

const healthy = reported("Provisioned");
const verifying = assigned({ terms: { ...terms, purpose: "verify" } });
const leaving = (order) => assigned({ type: "withdraw", order }, { postDeleteChecks: [{ featureID: "Resources" }] });
const removed = (order) => reported("WithdrawalBlocked", "Started", leaving(order));

test.each([
  ["a failed check before the apply", "deploy", reported("CheckFailed"), cluster, EARLY],
  ["a failed check after it", "resume", reported("CheckFailed", "Applied"), cluster, EARLY],
  ["an outage in mid-wait", "resume", reported("ClusterUnreachable", "Applied"), cluster, EARLY],
  ["a retrigger in mid-wait", "deploy", retriggered(reported("AwaitingHealth", "Applied")), cluster, EARLY],
  ["a verification", "verify", verifying, cluster, EARLY],
  ["a late verification", "verify", verifying, cluster, LATE],
  ["a held revision", "AwaitingSlot", assigned({ type: "held" }), cluster, LATE],
  ["lateness with everything applied", "resume", reported("AwaitingHealth", "Applied"), cluster, LATE],
  ["lateness before the start", EXPIRED, assigned(), cluster, LATE],
  ["lateness in mid-apply", EXPIRED, reported("ApplyFailed", "Started"), cluster, LATE],
  ["lateness of a cluster that is down", EXPIRED, reported("AwaitingHealth", "Applied"), down, LATE],
  ["lateness of a paused cluster", EXPIRED, reported("AwaitingHealth", "Applied"), paused, LATE],
  ["a retrigger after the deadline", EXPIRED, retriggered(reported(EXPIRED, "Applied")), cluster, LATE],
  ["a clock set back after the deadline", EXPIRED, reported(EXPIRED, "Started"), cluster, EARLY],
  ["a late repair", "deploy", retriggered(healthy), cluster, LATE],
  ["a late repair that waits", "resume", reported("CheckFailed", "Applied", healthy), cluster, LATE],
  ["a late withdrawal with checks to pass", "withdraw", removed("WithdrawPolicies"), cluster, LATE],
  ["leaving the objects behind", "Withdrawn", removed("LeavePolicies"), cluster, LATE],
  ["no stamp", "none", { metadata: {}, spec: {} }, cluster, LATE],
  ["a prerequisite", "AwaitingDependency", assigned({ attempt: 0, assignment: undefined, awaits: "x" }), cluster, LATE],
])("%s leads to %s", (_situation, expected, summary, target, now) => {
  expect(next(summary, target, now).reason).toBe(expected);
});

test("a missed deadline quotes the last problem", () => {
  expect(next(reported("OwnershipConflict", "Started"), cluster, LATE).message).toContain("the last problem");
  expect(next(assigned(), down, LATE).message).toContain("no route");
  expect(next(assigned(), paused, LATE).message).toContain("its window is shut");
});

test("the stage never goes back within an attempt, and a new attempt starts without one", () => {
  expect(stageOf(reported("Provisioning", "Started", reported("CheckFailed", "Applied")))).toBe("Applied");
  expect(stageOf(reported("ApplyFailed", "Started", healthy))).toBe("Healthy");
  expect(
    reported("CheckFailed", undefined, withDesiredState(healthy, { type: "deploy", attempt: 2, assignment })).status
      .stage,
  ).toBe(undefined);
});

test("the status names the prerequisite that is awaited, if any", () => {
  const spec = { dependsOn: ["base"] };
  expect([assigned({ awaits: "base" }, spec), assigned({}, spec), assigned()].map(describeDependencies)).toEqual([
    "base",
    "All dependencies deployed",
    "no dependencies",
  ]);
});

test("a wait ends with the same objects wanted as the apply listed", () => {
  const wanted = [entry("a"), entry("b", { namespace: "web" }), entry("c", { namespace: undefined })];
  const objects = [object("a"), object("b", { namespace: "web" }), object("c", { namespace: "ignored" })];

  expect(entriesOf([...wanted, entry("b"), entry("a", { kind: "Secret" })], objects)).toEqual(wanted);
});
