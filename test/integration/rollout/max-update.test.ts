import { expect, test } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { checkThat, release, versions, writesAfterRestart } from "../../support/fleet/rollouts.ts";

const ALL = ["a", "b", "c"];
const clusters = { a: {}, b: {}, c: {} };

test("a ConfigMap edit under maxUpdate: 1 moves one cluster at a time, each once the last is healthy", async () => {
  const fleet = await startFleet({ clusters });
  const validateHealths = checkThat(fleet, "resource.data.version == '1' || has(resource.data.approved)");
  await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")], maxUpdate: 1, validateHealths });
  await fleet.ready("web");

  await release(fleet, "2");

  for (const [index, name] of ALL.entries()) {
    const isWaitingHere = ({ status }) =>
      status.failures?.[0].clusters[0].endsWith(`/${name}`) && status.slots?.[0].cluster.endsWith(`/${name}`);
    const { status } = await fleet.until("web", `a failing check on ${name}`, isWaitingHere);
    await fleet.settled();
    expect(await versions(fleet, ALL)).toEqual(ALL.map((_, each) => (each <= index ? "2" : "1")));
    expect(status?.updatingClusters?.clusters).toMatchObject([{ name }]);
    await fleet.cluster(name).patch("ConfigMap", "settings", { data: { approved: "yes" } });
  }
  expect((await fleet.ready("web")).status).toMatchObject({ rollout: { phase: "Complete" }, history: { length: 2 } });

  expect(await writesAfterRestart(fleet)).toEqual([]);
});

test("a failing cluster keeps its slot and is first to get the fix, while a paused one takes none and catches up", async () => {
  const fleet = await startFleet({ clusters });
  const validateHealths = checkThat(fleet, "resource.data.version != 'bad'");
  await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")], maxUpdate: "10%", validateHealths });
  await fleet.ready("web");
  await fleet.cluster("a").edit({ spec: { paused: true } });
  await fleet.settled();

  await release(fleet, "bad");
  await fleet.reason("web", "CheckFailed");
  await fleet.settled();
  expect(await versions(fleet, ALL)).toEqual(["1", "bad", "1"]);
  await fleet.cluster("a").edit({ spec: { paused: false } });
  await fleet.until("web", "two waiting", ({ status }) => status?.waiting?.[0]?.count === 2);
  expect(await versions(fleet, ALL)).toEqual(["1", "bad", "1"]);

  const fix = fleet.cluster("b").proxy.hang({ verb: "patch" });
  await release(fleet, "2");
  await fix.hit();
  expect(await versions(fleet, ALL)).toEqual(["1", "bad", "1"]);
  fix.release();
  await eventually(async () => expect(await versions(fleet, ALL)).toEqual(["2", "2", "2"]));
});

test("a cluster that turns out to be unreachable gives its slot back", async () => {
  const fleet = await startFleet({ clusters });
  await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")], maxUpdate: 1 });
  await fleet.ready("web");

  fleet.cluster("a").proxy.goDown();
  await release(fleet, "2");
  await eventually(async () => expect(await versions(fleet, ALL)).toEqual(["1", "2", "2"]));
  await fleet.until("web", "one unreachable", ({ status }) => status?.clusters?.unreachable === 1 && !status.slots);

  fleet.cluster("a").proxy.comeBack();
  await fleet.ready("web");
  expect(await versions(fleet, ALL)).toEqual(["2", "2", "2"]);
});
