import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { load } from "js-yaml";
import { describe, expect, onTestFinished, test } from "vitest";
import { sharedSetup } from "../../support/cleanup.ts";
import { cli, cliProcess } from "../../support/cli.ts";
import { type Fleet, startFleet } from "../../support/fleet.ts";
import { applyPolicy, checkThat, release, versions } from "../../support/fleet/rollouts.ts";
import { workloadServer } from "../../support/planes.ts";

const options = (fleet: Fleet) => ({ kubeconfig: fleet.management.server.kubeconfigPath });

async function deployed() {
  const fleet = await startFleet({ clusters: { oslo: {}, lima: {} } });
  const run = (...args: string[]) => cli(args, options(fleet));
  await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")] });
  expect(await run("wait", "web")).toMatchObject({ code: 0, stdout: expect.stringContaining("2 of 2 clusters ready") });
  return { fleet, run };
}

/** With the controller away, the old Ready=True stands. */
async function editedUnseen() {
  const started = await deployed();
  await started.fleet.stop();
  await release(started.fleet, "2");
  return started;
}

test("wait does not take the status from before an edit for success", async () => {
  const { run } = await editedUnseen();

  expect(await run("wait", "web", "--timeout=300ms")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("timed out"),
  });
});

test("wait returns once an edited ConfigMap has reached the fleet, even if its request is removed meanwhile", async () => {
  const { fleet, run } = await editedUnseen();

  const waiting = run("wait", "clusterprofile/web", "-o", "json");
  await expect.poll(() => waiting.output.stderr).toContain("Waiting for the controller");
  const sync = async () => (await fleet.profile("web")).metadata.annotations?.["fleetwright.io/sync"];
  await fleet.editProfile("web", { metadata: { annotations: { "fleetwright.io/sync": null } } });
  await expect.poll(sync).toBeDefined();
  await fleet.start();
  expect(JSON.parse((await waiting).stdout)).toMatchObject({ ready: true, counts: { ready: 2 } });
  expect(await versions(fleet, ["oslo", "lima"])).toEqual(["2", "2"]);
});

test("wait fails at once on a stalled profile", async () => {
  const { fleet, run } = await deployed();

  await fleet.admin.delete("ConfigMap", "web");
  expect(await run("wait", "web")).toMatchObject({ code: 1, stderr: expect.stringMatching(/error: .*SourceNotFound/) });
});

describe("with a canary whose check fails and a profile that depends on it,", () => {
  let fleet: Fleet;
  const run = (...args: string[]) => cli(args, options(fleet));

  sharedSetup(async () => {
    fleet = await startFleet({ clusters: { canary: { ring: "canary" }, lima: {}, oslo: {} } });
    await applyPolicy(fleet, { waves: [{ name: "first", clusterSelector: { matchLabels: { ring: "canary" } } }] });
    const validateHealths = checkThat(fleet, "resource.metadata.name != 'settings' || resource.data.version != 'bad'");
    await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")], validateHealths });
    await fleet.ready("web");
    await release(fleet, "bad");
    await fleet.reason("web", "CheckFailed");
    await fleet.deploy("app", fleet.configMap("app"), {
      dependsOn: ["web"],
      clusterSelector: { matchExpressions: [{ key: "ring", operator: "DoesNotExist" }] },
    });
    await fleet.applyProfile("late", { dependsOn: ["missing"] });
    await fleet.until(
      "late",
      "a wait",
      ({ status }) => status?.waiting?.some(({ reason }) => reason === "AwaitingDependency") === true,
    );
    await fleet.ready("app");
    await fleet.putSource("app", fleet.configMap("app", { next: "yes" }));
    await fleet.reason("app", "AwaitingDependency");
    await fleet.settled();
  });

  test("status counts each profile's clusters, and gives each cause once", async () => {
    const ns = fleet.namespace;
    const overview = await run("status");
    expect(overview.stdout).toMatch(/^web +0\/3 +0 +2 +1 +0 +0 +CheckFailed +Unknown$/m);
    expect(overview.stdout).toContain("web: CheckFailed: 0 of 3 clusters ready, wave first, updating");
    expect(overview.stdout.match(/rule is false/g)).toHaveLength(1);
    expect(overview.stdout).toContain(`AwaitingWave on 2 clusters: ${ns}/lima, ${ns}/oslo`);
  });

  test("status of a profile gives each cluster's revision and reason", async () => {
    expect((await run("status", "web")).stdout).toMatch(
      /canary +v1-\w+ +CheckFailed +Unknown\n.*lima +v1-\w+ +AwaitingWave/,
    );
  });

  test("status of a cluster follows its dependency and wave to the check that fails elsewhere", async () => {
    const { stdout } = await run("status", "--cluster", "oslo");
    expect(stdout).toMatch(
      /app: AwaitingDependency.*\n {2}└ needs ClusterProfile web: AwaitingWave.*\n.*wave remaining.*\n {4}└ wave first waits for \S+canary: CheckFailed/,
    );
    expect(stdout).toContain("needs ClusterProfile missing, which does not exist");
    expect(stdout).toContain(`ConfigMap ${fleet.target}/settings`);
  });

  test("status names a cluster that does not exist", async () => {
    expect(await run("status", "--cluster", "rome")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('no cluster "rome"'),
    });
  });

  test("wait names a profile that does not exist", async () => {
    expect(await run("wait", "nope")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("there is no ClusterProfile nope"),
    });
  });

  // Last, because it mends the fleet.
  test("status --watch follows the fleet as it recovers, and ends quietly on Ctrl-C", async () => {
    const watching = cliProcess(["status", "web", "--watch"], options(fleet));
    try {
      await expect.poll(() => watching.output.stdout).toContain("0/3 ready");
      await release(fleet, "2");
      await expect.poll(() => watching.output.stdout).toContain(`[${"#".repeat(24)}] 3/3 ready`);
    } finally {
      watching.interrupt();
    }
    expect(await watching).toMatchObject({ code: 130, stderr: "" });
  });
});

test("missing CRDs and refused credentials each give one line that says what to do", async () => {
  const fleet = await startFleet({ start: false });
  const bare = await workloadServer(0);
  expect(await cli(["wait", "web"], { kubeconfig: bare.kubeconfigPath })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: .*run "fleetwright install".*\n$/),
  });

  const config = load(await readFile(fleet.management.server.kubeconfigPath, "utf8")) as { users: { user: object }[] };
  config.users[0]!.user = { token: "wrong" };
  const directory = await mkdtemp(join(tmpdir(), "fleetwright-cli-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  await writeFile(join(directory, "config"), JSON.stringify(config));
  expect((await cli(["--kubeconfig", join(directory, "config"), "status"])).stderr).toMatch(
    /^error: .*log in again.*\n$/,
  );
});
