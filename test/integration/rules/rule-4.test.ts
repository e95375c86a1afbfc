import { expect, test } from "vitest";
import { desiredStateOf } from "../../../src/api/desired-state.ts";
import type { ClusterSummary } from "../../../src/api/resources/cluster-summary.ts";
import { startFleet } from "../../support/fleet.ts";

test("when a source is edited mid-deploy, desired state, applied content and status each speak of one version", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const oslo = fleet.cluster("oslo");
  const version = (v: string) => ["a", "b"].map((name) => fleet.configMap(name, { v }));
  const applied = async () => (await oslo.list("ConfigMap")).map(({ data }) => data.v);
  const desired = async () => desiredStateOf((await fleet.summary("web", "oslo"))!).assignment;
  // The edit lands after the sources were read for the rollout, and before the cluster's revision is rendered.
  const placing = fleet.proxy.hang({ resource: "clusterconfigurations", verb: "create" });
  await fleet.deploy("web", version("1"));
  await placing.hit();
  const replanning = fleet.proxy.hang(({ verb, name }) => verb === "create" && name.startsWith("rollout-"));
  await fleet.putSource("web", version("2"));
  await replanning.hit();
  placing.release();

  const first = await fleet.ready("web");
  const firstAssignment = await desired();
  expect(await applied()).toEqual(["1", "1"]);
  expect(firstAssignment?.rollout).toBe(first.status?.rollout?.id);

  // The next edit lands while the cluster is being written to.
  const applying = oslo.proxy.hang({ verb: "patch", name: "b", dryRun: false }, { times: 1 });
  replanning.release();
  await applying.hit();
  const second = await desired();
  await fleet.putSource("web", version("3"));
  await expect.poll(async () => (await desired())?.revision).not.toBe(second?.revision);
  const lastApply = oslo.proxy.hang(({ name, bytes }) => name === "b" && String(bytes).includes('"v":"3"'));
  applying.release();
  await lastApply.hit();
  const third = await desired();
  const claimed = fleet.proxy
    .writes({ resource: "clustersummaries", subresource: "status", code: 200 })
    .map((write) => write.body<ClusterSummary>()?.status)
    .filter((status) => status?.conditions?.[0]?.status === "True");
  expect(claimed.map((status) => status?.revision)).not.toContain(third?.revision);

  lastApply.release();
  await fleet.settled();
  expect((await fleet.ready("web")).status?.rollout?.id).toBe(third?.rollout);
  expect((await fleet.summary("web", "oslo"))?.status?.revision).toBe(third?.revision);
  expect(await applied()).toEqual(["3", "3"]);
});
