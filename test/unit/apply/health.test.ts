import fc from "fast-check";
import { expect, test } from "vitest";
import { parseSelector, passesFilters, queryOfFilters } from "../../../src/api/selector.ts";
import { queryUrl, valueIn } from "../../../src/apply/health/metrics.ts";
import { unreadiness } from "../../../src/apply/health/readiness.ts";

const versions = { Job: "batch/v1", Pod: "v1", PersistentVolumeClaim: "v1", Widget: "example.com/v1" };
const is = (type, status = "True", more = {}) => ({ conditions: [{ type, status, ...more }] });
const full = { replicas: 3, updatedReplicas: 3, availableReplicas: 3 };
const stuck = is("Progressing", "False", { reason: "ProgressDeadlineExceeded" });
const stalled = is("Stalled", "True", { reason: "Broken" });
const container = (state) => ({ containerStatuses: [{ name: "c", ready: false, state }] });
const killed = { exitCode: 137, reason: "OOMKilled" };
const onDelete = { updateStrategy: { type: "OnDelete" } };
const partition = { updateStrategy: { rollingUpdate: { partition: 2 } } };
const nodes = { desiredNumberScheduled: 2, numberAvailable: 2 };

test.each([
  ["Deployment", "ready", {}, full],
  ["Deployment", "latest spec", {}, { ...full, observedGeneration: 1 }],
  ["Deployment", "1 of its replicas are still old", {}, { ...full, replicas: 4 }],
  ["Deployment", "2 of 3 replicas are available", {}, { ...full, availableReplicas: 2 }],
  ["Deployment", "0 of 3 replicas are updated (ProgressDeadlineExceeded)", {}, stuck],
  ["Deployment", "ready", { replicas: 0 }, {}],
  ["Deployment", "ready", { paused: true }, { ...full, updatedReplicas: 0 }],
  ["StatefulSet", "1 of 3 replicas are updated", {}, { ...full, updatedReplicas: 1 }],
  ["StatefulSet", "ready", partition, { ...full, updatedReplicas: 1 }],
  ["StatefulSet", "ready", onDelete, { ...full, updatedReplicas: 0 }],
  ["StatefulSet", "0 of 3 replicas are available", onDelete, {}],
  ["DaemonSet", "0 of 2 Pods are updated", {}, nodes],
  ["DaemonSet", "ready", onDelete, nodes],
  ["Job", "not completed", {}, {}],
  ["Job", "failed (BackoffLimitExceeded)", {}, is("Failed", "True", { reason: "BackoffLimitExceeded" })],
  ["Job", "ready", {}, is("Complete")],
  ["Pod", "Pending", {}, {}],
  ["Pod", "ready", {}, { phase: "Succeeded", ...is("Ready", "False") }],
  ["PersistentVolumeClaim", "Lost", {}, { phase: "Lost" }],
  ["Widget", "ready", {}, { conditions: "anything" }],
  ["Widget", "is Unknown (hm)", {}, is("Ready", "Unknown", { message: "hm" })],
  ["Widget", "latest spec", {}, is("Ready", "True", { observedGeneration: 1 })],
  ["Widget", "ready", {}, is("Ready")],
  ["Widget", "latest spec", {}, { observedGeneration: 1 }],
  ["Widget", "stalled (Broken)", {}, { conditions: [...is("Ready").conditions, ...stalled.conditions] }],
  ["Widget", "still being reconciled", {}, is("Reconciling")],
  ["Widget", "ready", {}, is("Reconciling", "False")],
  ["Deployment", "stalled (Broken)", {}, { ...full, ...stalled }],
  ["ReplicaSet", "0 of 3 replicas are available (quota)", {}, is("ReplicaFailure", "True", { message: "quota" })],
  ["ReplicaSet", "ready", {}, full],
  ["Pod", "container c is in ImagePullBackOff", {}, container({ waiting: { reason: "ImagePullBackOff" } })],
  ["Pod", "container c exited with 137 (OOMKilled)", {}, container({ terminated: killed })],
  ["Pod", "container c is running but not ready", {}, container({ running: {} })],
  ["Pod", "Pending", {}, container({ waiting: { reason: "ContainerCreating" } })],
  ["Pod", "not scheduled (Unschedulable)", {}, is("PodScheduled", "False", { reason: "Unschedulable" })],
])("a %s is judged: %s (%#)", (kind, expected, spec, status) => {
  const lack = unreadiness({
    apiVersion: versions[kind] ?? "apps/v1",
    kind,
    metadata: { generation: 2 },
    spec: { replicas: 3, ...spec },
    status: { observedGeneration: 2, ...status },
  });

  expect(lack).toEqual(expected === "ready" ? undefined : expect.stringContaining(expected));
});

test("a watch event passes the label filters exactly when a list would have returned its object", () => {
  const [key, value] = [fc.constantFrom("a", "b", "constructor"), fc.constantFrom("", "x", "y")];
  const filter = fc.record({ key, value, operation: fc.constantFrom("Equal", "Different", "Has", "DoesNotHave") });
  const agree = fc.property(fc.array(filter, { maxLength: 3 }), fc.dictionary(key, value), (filters, labels) => {
    expect(passesFilters(filters, labels)).toBe(parseSelector(queryOfFilters(filters) ?? "").matches(labels));
  });
  fc.assert(agree, { seed: 1 });
});

test("a query keeps the server's path prefix, and must yield exactly one value", () => {
  const value = (json, status = 200) => valueIn({ status, body: Buffer.from(JSON.stringify(json)) });
  const vector = (...all) => ({ data: { resultType: "vector", result: all.map((each) => ({ value: [0, each] })) } });

  expect(queryUrl({ url: "http://example.com/p/" }, "a+b")).toBe("http://example.com/p/api/v1/query?query=a%2Bb");
  expect(value(vector("0.5"))).toBe(0.5);
  expect(value({ data: { resultType: "scalar", result: [0, "+Inf"] } })).toBe(Infinity);
  expect(() => value(vector())).toThrow("no value");
  expect(() => value(vector("1", "2"))).toThrow("2 values");
  expect(() => value({ status: "error", error: "parse error" }, 400)).toThrow("400: parse error");
  expect(() => value("private", 403)).toThrow(/HTTP 403$/);
});
