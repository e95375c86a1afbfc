import { expect, test } from "vitest";
import { type Cluster, fromCapi } from "../../../src/cluster/cluster.ts";
import type { Selection } from "../../../src/kube/client.ts";
import { selectionOf } from "../../../src/rollout/selection.ts";
import { clusterId, profile } from "../status/fixtures.ts";

const prod = { clusterSelector: { matchLabels: { env: "prod" } } };
const deletionTimestamp = "2030-01-01T00:00:00Z";

function selects(selection: Selection, changes: Partial<Cluster["object"]["metadata"]> = {}): boolean {
  const metadata = { name: "oslo", namespace: "fleet", uid: "c", resourceVersion: "1", labels: { env: "prod" } };
  const object = { apiVersion: "cluster.x-k8s.io/v1beta2", kind: "Cluster", metadata: { ...metadata, ...changes } };
  const cluster = fromCapi(object, undefined);
  return selection.includes(cluster, cluster);
}

test("a cluster is selected by its labels even when not ready, but not once it is being deleted", () => {
  const selection = selectionOf(profile(prod));
  expect(selects(selection)).toBe(true);
  expect(selects(selection, { labels: { env: "dev" } })).toBe(false);
  expect(selects(selection, { deletionTimestamp })).toBe(false);
});

test("an empty selector and a deleted profile select nothing", () => {
  expect(selects(selectionOf(profile({ clusterSelector: {} })))).toBe(false);
  expect(selects(selectionOf(profile(prod, { deletionTimestamp })))).toBe(false);
});

test("a Profile's selector and references stay in its namespace", () => {
  const clusterRefs = [{ kind: "SveltosCluster", namespace: "fleet", name: "lima" }];
  const selection = selectionOf(profile({ ...prod, clusterRefs }, { namespace: "team" }));
  expect(selects(selection)).toBe(false);
  expect(selects(selection, { namespace: "team" })).toBe(true);
  expect(selection.named).toEqual([clusterId("lima", "team")]);
  expect(selection.includes(clusterId("lima", "team"), undefined)).toBe(true);
});

test("with an onboarding annotation set, only Cluster API clusters that carry it are selected", () => {
  const selection = selectionOf(profile(prod), "onboard");
  expect(selects(selection)).toBe(false);
  expect(selects(selection, { annotations: { onboard: "true" } })).toBe(true);
});

test.each([
  [{ namespace: "a", name: "b" }, "must be a SveltosCluster"],
  [{ apiVersion: "example.com/v1", kind: "Cluster", namespace: "a", name: "b" }, "must be a SveltosCluster"],
  [{ kind: "Cluster", name: "b" }, "needs a namespace"],
  [{ kind: "Cluster", namespace: "a", name: "B/c" }, '"B/c" is not a valid name'],
])("the reference %j is refused: %s", (ref, problem) => {
  expect(() => selectionOf(profile({ clusterRefs: [ref] }))).toThrow(`spec.clusterRefs[0]: ${problem}`);
});
