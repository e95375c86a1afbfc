import { expect, test } from "vitest";
import { stageOf, withDesiredState } from "../../../src/api/desired-state.ts";
import { annotations } from "../../../src/api/labels.ts";
import { entriesOf } from "../../../src/apply/inventory.ts";
import { dependenciesOf, statusFor } from "../../../src/apply/summary-status.ts";
import { nextWork, withDeadline } from "../../../src/controllers/cluster-summary/decide.ts";
import { entry, object } from "./fixtures.ts";

const cluster = { uid: "u" };
const down = { ...cluster, obstacle: { reason: "ClusterUnreachable", message: "no route" } };
const paused = { ...cluster, paused: true, pauseReason: "its window is shut" };
const assignment = { revision: "r", rollout: "o", inputs: "i", clusterUid: "u", endpoint: "e" };
const terms = { purpose: "update", deadline: 100, waitForWorkloads: true };
const [EARLY, LATE] = [99, 100];
const EXPIRED = "ProgressDeadlineExceeded";

const assigned = (desired = {}, spec = {}) =>
  withDesiredState({ metadata: {}, spec: { clusterProfileSpec: spec } }, { attempt: 1, assignment, terms, ...desired });

function answered(reason, stage?, summary = assigned()) {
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

const healthy = answered("Provisioned");
const verifying = assigned({ terms: { ...terms, purpose: "verify" } });
const leaving = (order) => assigned({ order }, { postDeleteChecks: [{ featureID: "Resources" }] });
const removed = (order) => answered("WithdrawalBlocked", "Started", leaving(order));

test.each([
  ["a failed check before the apply", "deploy", answered("CheckFailed"), cluster, EARLY],
  ["a failed check after it", "resume", answered("CheckFailed", "Applied"), cluster, EARLY],
  ["an outage in mid-wait", "resume", answered("ClusterUnreachable", "Applied"), cluster, EARLY],
  ["a retrigger in mid-wait", "deploy", retriggered(answered("AwaitingHealth", "Applied")), cluster, EARLY],
  ["a verification", "verify", verifying, cluster, EARLY],
  ["a late verification", "verify", verifying, cluster, LATE],
  ["a held stamp", "AwaitingSlot", assigned({ held: true }), cluster, LATE],
  ["lateness with everything applied", "resume", answered("AwaitingHealth", "Applied"), cluster, LATE],
  ["lateness before the start", EXPIRED, assigned(), cluster, LATE],
  ["lateness in mid-apply", EXPIRED, answered("ApplyFailed", "Started"), cluster, LATE],
  ["lateness of a cluster that is down", EXPIRED, answered("AwaitingHealth", "Applied"), down, LATE],
  ["lateness of a paused cluster", EXPIRED, answered("AwaitingHealth", "Applied"), paused, LATE],
  ["a retrigger after the deadline", EXPIRED, retriggered(answered(EXPIRED, "Applied")), cluster, LATE],
  ["a clock set back after the deadline", EXPIRED, answered(EXPIRED, "Started"), cluster, EARLY],
  ["a late repair", "deploy", retriggered(healthy), cluster, LATE],
  ["a late repair that waits", "resume", answered("CheckFailed", "Applied", healthy), cluster, LATE],
  ["a late withdrawal with checks to pass", "withdraw", removed("WithdrawPolicies"), cluster, LATE],
  ["leaving the objects behind", "Withdrawn", removed("LeavePolicies"), cluster, LATE],
  ["no stamp", "none", { metadata: {}, spec: {} }, cluster, LATE],
  ["a prerequisite", "AwaitingDependency", assigned({ attempt: 0, assignment: undefined, awaits: "x" }), cluster, LATE],
])("%s leads to %s", (_situation, expected, summary, target, now) => {
  expect(next(summary, target, now).reason).toBe(expected);
});

test("a missed deadline quotes the last problem", () => {
  expect(next(answered("OwnershipConflict", "Started"), cluster, LATE).message).toContain("the last problem");
  expect(next(assigned(), down, LATE).message).toContain("no route");
  expect(next(assigned(), paused, LATE).message).toContain("its window is shut");
});

test("the stage never goes back within an attempt, and a new attempt starts without one", () => {
  expect(stageOf(answered("Provisioning", "Started", answered("CheckFailed", "Applied")))).toBe("Applied");
  expect(stageOf(answered("ApplyFailed", "Started", healthy))).toBe("Healthy");
  expect(answered("CheckFailed", undefined, withDesiredState(healthy, { attempt: 2, assignment })).status.stage).toBe(
    undefined,
  );
});

test("the status names the prerequisite that is awaited, if any", () => {
  const spec = { dependsOn: ["base"] };
  expect([assigned({ awaits: "base" }, spec), assigned({}, spec), assigned()].map(dependenciesOf)).toEqual([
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
