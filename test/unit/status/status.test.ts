import { expect, test } from "vitest";
import { conditionIn, type Reason } from "../../../src/api/conditions.ts";
import type { ProfileSnapshot } from "../../../src/rollout/snapshot.ts";
import { ClusterStatusCache } from "../../../src/status/cluster-status-cache.ts";
import { profileStatus } from "../../../src/status/profile-status.ts";
import { clusterId, profile } from "./fixtures.ts";

const NOW = "2030-01-01T00:00:00Z";

function fleetWith(reasons: readonly Reason[], messageFor = (_index: number) => "why") {
  const statuses = new ClusterStatusCache();
  for (const [index, reason] of [...reasons.entries()].reverse()) {
    const condition = { reason, message: messageFor(index) };
    statuses.record(clusterId(`c${String(index).padStart(4, "0")}`), { matched: true, condition });
  }
  const id = { kind: "ClusterProfile", name: "web" } as const;
  const content = { type: "resolved", digest: "v1-a", version: { profile: id, spec: {}, sources: {} } } as const;
  const snapshot: ProfileSnapshot = { id, profile: profile(), selection: undefined, paused: false, content };
  return { snapshot, statuses };
}

const statusOf = ({ snapshot, statuses }, previous?, now = NOW) => profileStatus(snapshot, statuses, previous, now);
const reasonOf = (fleet) => conditionIn(statusOf(fleet).conditions)?.reason;

test("what most needs a person speaks for the profile", () => {
  const order: Reason[] = ["ManifestInvalid", "APIError", "Provisioning", "ClusterUnreachable", "ClusterNotReady"];
  order.push("Paused", "Provisioned");
  expect(order.map((_, index) => reasonOf(fleetWith(order.slice(index).reverse())))).toEqual(order);
  expect(reasonOf(fleetWith([]))).toBe("NoMatchingClusters");
});

test.each([
  [true, "Provisioning"],
  [false, "Withdrawing"],
])("a cluster not yet looked at (matched: %s) keeps the profile at %s", (matched, reason) => {
  const fleet = fleetWith(["Provisioned"]);
  fleet.statuses.expect(clusterId("late"), matched);
  expect(reasonOf(fleet)).toBe(reason);
});

test("lists are sorted and stop at 1,000, while counts stay exact", () => {
  const status = statusOf(fleetWith(Array(1200).fill("APIError")));
  expect(status.clusters).toMatchObject({ matched: 1200, failed: 1200, ready: 0 });
  expect(status.matchingClusters).toHaveLength(1000);
  expect(status.matchingClusters?.at(-1)?.name).toBe("c0999");
  expect(status.failedClusters).toHaveLength(1000);
  expect(status.failures).toMatchObject([{ count: 1200, clusters: { length: 50 } }]);
});

test("a long list of matches grows only once every cluster has been looked at, and shrinks at once", () => {
  const fleet = fleetWith(Array(300).fill("Provisioned"));
  const before = statusOf(fleet);
  fleet.statuses.expect(clusterId("c0000"), false);
  fleet.statuses.expect(clusterId("late"), true);
  const during = statusOf(fleet, before);
  expect(during.matchingClusters).toEqual(before.matchingClusters?.slice(1));
  expect(during.clusters?.matched).toBe(300);

  fleet.statuses.record(clusterId("c0000"), undefined);
  fleet.statuses.record(clusterId("late"), { matched: true, condition: { reason: "Provisioning", message: "" } });
  expect(statusOf(fleet, during).matchingClusters?.at(-1)?.name).toBe("late");
});

test("failures are grouped by message, largest first, and by reason alone when messages are too many", () => {
  const reasons = Array(30).fill("APIError");
  const few = statusOf(fleetWith(reasons, (index) => (index < 10 ? "rare" : "common")));
  expect(few.failures?.map(({ message, count }) => `${count} ${message}`)).toEqual(["20 common", "10 rare"]);
  expect(statusOf(fleetWith(reasons, String)).failures).toMatchObject([{ count: 30 }]);
});

test("the passing of time alone changes nothing in the status", () => {
  const fleet = fleetWith(["APIError", "Provisioned"]);
  expect(statusOf(fleet, statusOf(fleet), "2031-01-01T00:00:00Z")).toEqual(statusOf(fleet));
});
