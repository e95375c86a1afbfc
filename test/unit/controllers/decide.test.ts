import { expect, test } from "vitest";
import { desiredAnnotations } from "../../../src/api/desired-state.ts";
import { annotations } from "../../../src/api/labels.ts";
import { statusFor } from "../../../src/apply/summary-status.ts";
import { nextWork } from "../../../src/controllers/cluster-summary/decide.ts";
import { entry } from "../apply/fixtures.ts";

const cluster = { uid: "u" };
const down = { ...cluster, obstacle: { reason: "ClusterUnreachable", message: "" } };
const assignment = { revision: "r", rollout: "o", inputs: "i", clusterUid: "u", endpoint: "e" };

function summary({ order, observed, metadata, limit, annotated } = {}) {
  const desired = desiredAnnotations({ type: order ? "withdraw" : "deploy", attempt: 1, assignment, order });
  const spec = { clusterProfileSpec: { maxConsecutiveFailures: limit } };
  const report = { condition: { reason: observed, message: "" }, inventory: [entry("a")], failures: 2 };
  const status = observed && statusFor({ metadata: { annotations: desired }, spec }, report, "now");
  return { metadata: { ...metadata, annotations: { ...desired, ...annotated } }, spec, status };
}

const order = "WithdrawPolicies";

test.each([
  ["a new assignment", "deploy", {}, cluster],
  ["a cluster that is gone", "none", {}, undefined],
  ["a cluster that is going", "none", {}, { ...cluster, terminating: true }],
  ["an assignment for an earlier cluster of that name", "none", {}, { uid: "other" }],
  ["deletion without an order", "none", { observed: "Provisioned", metadata: { deletionTimestamp: "now" } }, cluster],
  ["a finished deployment", "Provisioned", { observed: "Provisioned" }, down],
  ["a retrigger", "deploy", { observed: "Provisioned", annotated: { [annotations.retrigger]: "1" } }, cluster],
  ["a failure that may pass", "deploy", { observed: "ApplyFailed" }, cluster],
  ["a failure that will not pass", "TooLarge", { observed: "TooLarge" }, cluster],
  ["a mended kubeconfig", "deploy", { observed: "KubeconfigInvalid" }, cluster],
  ["a limit on failures that is reached", "RetriesExhausted", { observed: "RetriesExhausted", limit: 2 }, cluster],
  ["a limit on failures that was raised", "deploy", { observed: "RetriesExhausted", limit: 3 }, cluster],
  ["a cluster that is down", "ClusterUnreachable", {}, down],
  ["a paused summary", "Paused", { annotated: { [annotations.paused]: "true" } }, cluster],
  ["an order", "withdraw", { order, observed: "Withdrawing" }, cluster],
  ["an order for a paused cluster", "Paused", { order, observed: "Withdrawing" }, { ...cluster, paused: true }],
  ["an order for a cluster that is down", "WithdrawalBlocked", { order, observed: "Withdrawing" }, down],
  ["an order with nothing deployed", "Withdrawn", { order }, down],
])("%s leads to %s", (_situation, expected, options, target) => {
  const work = nextWork(summary(options), target, 0);

  expect(work.report?.condition.reason ?? work.type).toBe(expected);
});
