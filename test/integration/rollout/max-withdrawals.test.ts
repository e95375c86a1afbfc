import { expect, test } from "vitest";
import { type Fleet, startFleet } from "../../support/fleet.ts";
import { applyPolicy, release, versions } from "../../support/fleet/rollouts.ts";

const ALL = ["a", "b", "c"];
const prod = { env: "prod" };

async function guardedFleet() {
  const fleet = await startFleet({ clusters: { a: prod, b: prod, c: prod } });
  await applyPolicy(fleet, { maxWithdrawals: 1 });
  const spec = { policyRefs: [await release(fleet, "1")] };
  await fleet.applyProfile("web", spec, { select: prod });
  await fleet.ready("web");
  await fleet.settled();
  fleet.forget();
  return { fleet, spec };
}

async function approve(fleet: Fleet, count: number): Promise<void> {
  const { status } = await fleet.until(
    "web",
    "a hold",
    (profile) => profile.status?.withdrawals?.held?.count === count,
  );
  const [, id] = /fleetwright\.io\/approve=(\w+)/.exec(status.conditions[0].message);
  await fleet.editProfile("web", { metadata: { annotations: { "fleetwright.io/approve": id } } });
}

const workloadWrites = (fleet: Fleet) => ALL.flatMap((name) => fleet.cluster(name).proxy.writes().map(String));

test("a selector typo deletes nothing, even after a restart, and correcting it redeploys nothing", async () => {
  const { fleet, spec } = await guardedFleet();

  await fleet.applyProfile("web", spec, { select: { env: "prdo" } });
  await fleet.reason("web", "WithdrawalHeld");
  await fleet.restart();
  await fleet.settled();
  await fleet.applyProfile("web", spec, { select: prod });

  await fleet.ready("web");
  await fleet.settled();
  expect(workloadWrites(fleet)).toEqual([]);
});

test("recent withdrawals count, and a deleted profile waits for approval of exactly the held set", async () => {
  const { fleet } = await guardedFleet();
  await fleet.cluster("a").relabel({ env: null });
  await fleet.cluster("a").gone("ConfigMap", "settings");

  await fleet.cluster("b").relabel({ env: null });
  const { status } = await fleet.until("web", "a hold", (profile) => profile.status?.withdrawals?.held?.count === 1);
  await fleet.deleteProfile("web", { wait: false });
  await fleet.editProfile("web", {
    metadata: { annotations: { "fleetwright.io/approve": status.withdrawals.held.id } },
  });
  await fleet.settled();
  expect(await versions(fleet, ALL)).toEqual([undefined, "1", "1"]);

  await approve(fleet, 2);
  await fleet.gone("web");
  expect(await versions(fleet, ALL)).toEqual([undefined, undefined, undefined]);
});

test("a source that has been emptied is held like a withdrawal", async () => {
  const { fleet } = await guardedFleet();

  await fleet.putSource("web", "# nothing\n");
  await fleet.reason("web", "WithdrawalHeld");
  await fleet.settled();
  expect(workloadWrites(fleet)).toEqual([]);

  await approve(fleet, 3);
  await fleet.ready("web");
  expect(await versions(fleet, ALL)).toEqual([undefined, undefined, undefined]);
});
