import { expect, test } from "vitest";
import { cli } from "../../support/cli.ts";
import { startFleet } from "../../support/fleet.ts";
import { applyPolicy, checkThat, release, versions } from "../../support/fleet/rollouts.ts";

const ALL = ["canary", "oslo"];
const canary = { name: "canary", clusterSelector: { matchLabels: { ring: "canary" } } };

async function running() {
  const fleet = await startFleet({ clusters: { canary: { ring: "canary" }, oslo: {} } });
  const run = (...args: string[]) => cli(args, { kubeconfig: fleet.management.server.kubeconfigPath });
  const succeed = async (...args: string[]) => {
    const result = await run(...args);
    expect(result.code, result.stderr).toBe(0);
    return result.stdout;
  };
  const validateHealths = checkThat(fleet, "resource.data.version != 'bad'");
  await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")], validateHealths });
  await succeed("wait", "web");
  return { fleet, run, succeed };
}

const failure = (text: string) => ({ code: 1, stderr: expect.stringContaining(text) });

/** Version 1 is complete, and the next has halted at the canary. */
async function halted() {
  const started = await running();
  await applyPolicy(started.fleet, { waves: [canary], progressDeadline: "2s" });
  await release(started.fleet, "bad");
  expect(await started.run("wait", "web")).toMatchObject(failure("RolloutHalted"));
  await applyPolicy(started.fleet, { waves: [canary] });
  return started;
}

test("undo, retry and approve say so when there is nothing for them to do", async () => {
  const { run } = await running();

  expect(await run("rollout", "undo", "web")).toMatchObject(failure("no other rollout"));
  expect(await run("rollout", "retry", "web")).toMatchObject(failure("is Complete"));
  expect(await run("rollout", "approve", "web")).toMatchObject(failure("nothing waits for approval"));
});

test("retry starts a halted rollout again without an edit", async () => {
  const { fleet, succeed } = await halted();

  await succeed("rollout", "retry", "web");

  const { metadata, status } = await fleet.profile("web");
  expect([status?.rollout?.phase, metadata.generation]).toEqual(["Progressing", 1]);
});

test("undo pins the last complete rollout without an edit, until the source changes", async () => {
  const { fleet, run, succeed } = await halted();
  await succeed("rollout", "retry", "web");

  await succeed("rollout", "undo", "web");
  expect(await succeed("rollout", "status", "web")).toContain("Undone");
  expect(await versions(fleet, ALL)).toEqual(["1", "1"]);
  expect(await run("wait", "web")).toMatchObject(failure("pinned an earlier rollout"));
  expect(await succeed("rollout", "history", "web")).toMatch(/ undo .* Complete +v1-\w+ +current, pinned by undo\n/);

  await release(fleet, "2");
  await succeed("wait", "web");
  expect(await versions(fleet, ALL)).toEqual(["2", "2"]);
  expect((await fleet.profile("web")).metadata.generation).toBe(1);
});

test("undo needs only the stored rollout, so it works while the source is missing", async () => {
  const { fleet, succeed } = await running();
  await release(fleet, "2");
  await succeed("wait", "web");
  await fleet.admin.delete("ConfigMap", "web");
  await succeed("rollout", "undo", "web");
  await expect.poll(() => versions(fleet, ALL)).toEqual(["1", "1"]);
  expect((await fleet.profile("web")).metadata.generation).toBe(1);
});

test("pause holds back a source edit until resume", async () => {
  const { fleet, succeed } = await running();
  await succeed("rollout", "pause", "web");
  await fleet.settled();
  await release(fleet, "2");
  await fleet.reason("web", "Paused");
  expect(await versions(fleet, ALL)).toEqual(["1", "1"]);

  await succeed("rollout", "resume", "web");
  await succeed("rollout", "status", "web");
  expect(await versions(fleet, ALL)).toEqual(["2", "2"]);
});

test("expedite skips a soak", async () => {
  const { fleet, succeed } = await running();
  await applyPolicy(fleet, { waves: [{ ...canary, soak: "1h" }] });
  await fleet.settled();
  await release(fleet, "2");
  await fleet.until("web", "a soak", ({ status }) => status?.rollout?.soakUntil !== undefined);
  await succeed("rollout", "expedite", "web");
  await succeed("rollout", "status", "web");
  expect(await versions(fleet, ALL)).toEqual(["2", "2"]);
});

test("approve shows the withdrawals that are held, and lets only those go", async () => {
  const { fleet, run, succeed } = await running();
  await applyPolicy(fleet, { maxWithdrawals: 0 });
  await fleet.settled();
  await fleet.cluster("oslo").relabel({ fleet: null });
  expect(await run("wait", "web")).toMatchObject(failure("WithdrawalHeld"));
  const shown = await succeed("rollout", "approve", "web", "--dry-run");
  expect(shown).toMatch(
    /withdraw from 1 cluster.*\n {2}\S+\/oslo\s+Delete ConfigMap \S+\/settings on \S+\s+Nothing was approved/,
  );
  expect(await run("rollout", "approve", "web", "--id=other")).toMatchObject(failure("nothing was approved"));
  await succeed("rollout", "approve", "web", "--id", /--id (\w+)/.exec(shown)![1]!);
  await succeed("rollout", "status", "web");
  expect(await versions(fleet, ALL)).toEqual(["1", undefined]);
});
