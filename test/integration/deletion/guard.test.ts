import { expect, test } from "vitest";
import { restoreFromBackup } from "../../faults/backup.ts";
import { cli } from "../../support/cli.ts";
import { startFleet } from "../../support/fleet.ts";
import { applyPolicy, release, versions } from "../../support/fleet/rollouts.ts";
import { volumeClaim } from "../../support/manifests.ts";

const NAMES = ["lima", "oslo", "pune"];

async function startThree(timings = {}) {
  const fleet = await startFleet({
    clusters: Object.fromEntries(NAMES.map((name) => [name, { env: "prod" }])),
    controller: { timings },
  });
  await fleet.ready(
    await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")] }, { select: { env: "prod" } }),
  );
  return fleet;
}

const typo = (fleet) => fleet.editProfile("web", { spec: { clusterSelector: { matchLabels: { env: "prodd" } } } });
const empty = (fleet) => fleet.putSource("web", {});

test.each([
  ["a typo in the selector", typo],
  ["a source without keys", empty],
])("with no policy, %s is held, also after a restore without status, until the profile is deleted", async (_, edit) => {
  const fleet = await startThree();
  await edit(fleet);
  await fleet.reason("web", "WithdrawalHeld");
  await fleet.settled();

  await fleet.stop();
  await restoreFromBackup(fleet);
  await fleet.start();
  await fleet.until(
    "web",
    "three held",
    ({ status }) => status?.waiting?.[0]?.count === 3 && status.waiting[0].reason === "AwaitingApproval",
  );
  await fleet.settled();
  await fleet.reason("web", "WithdrawalHeld");
  expect(await versions(fleet, NAMES)).toEqual(["1", "1", "1"]);

  await fleet.deleteProfile("web");
  expect(await versions(fleet, NAMES)).toEqual([undefined, undefined, undefined]);
});

test("clusters that are relabelled one after the other are held together", async () => {
  const fleet = await startThree({ removalDelayMs: 3_600_000 });

  for (const name of NAMES) {
    await fleet.cluster(name).relabel({ env: null });
    await fleet.settled();
  }

  expect((await fleet.profile("web")).status.withdrawals).toEqual({
    held: { id: expect.any(String), count: 3, byDefault: true },
  });
});

test("a selector that moves to more clusters than it leaves is held all the same", async () => {
  const fleet = await startThree();
  await Promise.all((await fleet.addClusters(4, { env: "prodd" })).map((cluster) => cluster.probed()));

  await typo(fleet);

  await fleet.reason("web", "WithdrawalHeld");
});

test("maxWithdrawals can allow what the default would hold", async () => {
  const fleet = await startThree();
  await applyPolicy(fleet, { maxWithdrawals: "100%" });

  await typo(fleet);

  await fleet.reason("web", "NoMatchingClusters");
  expect(await versions(fleet, NAMES)).toEqual([undefined, undefined, undefined]);
});

test("a prerequisite follows a deleted dependent out, but is held when the dependent only stops naming it", async () => {
  const fleet = await startThree();
  await fleet.deploy("base", fleet.configMap("base"), { clusterRefs: [] });
  await fleet.ready(await fleet.editProfile("web", { spec: { dependsOn: ["base"] } }));
  await fleet.until("base", "three ready", ({ status }) => status?.clusters?.ready === 3);

  await fleet.editProfile("web", { spec: { dependsOn: null } });
  await fleet.reason("base", "WithdrawalHeld");

  await fleet.ready(await fleet.editProfile("web", { spec: { dependsOn: ["base"] } }));
  await fleet.reason("base", "Provisioned");
  await fleet.deleteProfile("web");
  await fleet.reason("base", "NoMatchingClusters");
});

test("approve --dry-run says what each cluster would lose, keep and hand over", async () => {
  const fleet = await startThree();
  await fleet.putSource("web", [
    fleet.configMap("settings"),
    fleet.configMap("shared"),
    volumeClaim("data", fleet.target),
  ]);
  await fleet.settled();
  await fleet.cluster("oslo").relabel({ nextOwner: "yes" });
  await fleet.deploy("successor", fleet.configMap("shared"), {}, { select: { nextOwner: "yes" } });
  await typo(fleet);
  await fleet.reason("web", "WithdrawalHeld");

  const { stdout } = await cli(["rollout", "approve", "web", "--dry-run"], {
    kubeconfig: fleet.management.server.kubeconfigPath,
  });

  const lines = stdout.replaceAll(`${fleet.namespace}/`, "").replaceAll(`${fleet.target}/`, "").split("\n");
  expect(
    lines
      .filter((line) => line.includes(" on "))
      .map((line) => line.trim())
      .sort(),
  ).toEqual([
    "Delete ConfigMap settings on lima, oslo, pune",
    "Delete ConfigMap shared on lima, pune",
    "Hand over ConfigMap shared on oslo",
    "Keep PersistentVolumeClaim data on lima, oslo, pune",
  ]);
  expect(await fleet.cluster("lima").names("ConfigMap")).toEqual(["settings", "shared"]);
});

test("a halted rollout stays halted after a restore without status", async () => {
  const fleet = await startThree();
  await fleet.editProfile("web", { spec: { maxConsecutiveFailures: 1 } });
  await applyPolicy(fleet, { maxConcurrent: 1 });
  await fleet.ready("web");
  const fault = fleet.cluster("lima").proxy.fail({ verb: "patch", name: "settings" }, 422);
  await release(fleet, "2");
  await fleet.reason("web", "RolloutHalted");
  await fleet.settled();

  await fleet.stop();
  await restoreFromBackup(fleet);
  fault.release();
  await fleet.start();
  await Promise.all(NAMES.map((name) => fleet.cluster(name).probed()));
  await fleet.settled();

  await fleet.reason("web", "RolloutHalted");
  expect(await versions(fleet, NAMES)).toEqual(["1", "1", "1"]);
});
