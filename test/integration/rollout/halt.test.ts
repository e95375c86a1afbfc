import { expect, test } from "vitest";
import { shortDigest } from "../../../src/api/digest.ts";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { applyPolicy, checkThat, release, versions, writesAfterRestart } from "../../support/fleet/rollouts.ts";

const ALL = ["canary", "lima", "oslo"];
const canary = { name: "canary", clusterSelector: { matchLabels: { ring: "canary" } } };

/** Only the change under test gets the short deadline: the policy comes last, and tests lengthen it afterwards. */
async function running(policy: object, clusters: object = { canary: { ring: "canary" }, lima: {}, oslo: {} }) {
  const fleet = await startFleet({ clusters });
  const validateHealths = checkThat(fleet, "resource.data.version != 'bad' && !has(resource.data.sick)");
  await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")], validateHealths });
  await fleet.ready("web");
  await applyPolicy(fleet, { waves: [canary], progressDeadline: "3s", ...policy });
  await fleet.settled();
  fleet.forget();
  return fleet;
}

test("a revision that fails its check reaches the canary alone, is rolled back, and stays so until the source changes", async () => {
  const fleet = await running({ onFailure: "Rollback", maxConcurrent: 1 });

  await release(fleet, "bad");
  await eventually(async () => expect(await versions(fleet, ["canary"])).toEqual(["bad"]));
  await applyPolicy(fleet, { waves: [canary], onFailure: "Rollback", maxConcurrent: 1 });

  const ready = await fleet.reason("web", "RolledBack");
  expect(ready).toMatchObject({ status: "False", message: expect.stringMatching(/canary failed.*settings/) });
  expect(await versions(fleet, ALL)).toEqual(["1", "1", "1"]);
  expect(ALL.map((name) => fleet.cluster(name).proxy.writes({ resource: "configmaps", code: 200 }).length)).toEqual([
    2, 0, 0,
  ]);

  expect(await writesAfterRestart(fleet)).toEqual([]);

  await release(fleet, "2");
  const { status } = await fleet.ready("web");
  expect(await versions(fleet, ALL)).toEqual(["2", "2", "2"]);
  expect(status?.history?.map(({ phase }) => phase)).toEqual(["Complete", "RolledBack", "Complete"]);
});

test("a halt survives relabelling and the policy's deletion, gives a newcomer the last good rollout, and ends on retry", async () => {
  const fleet = await running({ maxConcurrent: 1 }, { canary: { ring: "canary" }, lima: {} });
  await fleet.cluster("canary").patch("ConfigMap", "settings", { data: { sick: "yes" } });
  await release(fleet, "2");
  await fleet.reason("web", "RolloutHalted");
  await applyPolicy(fleet, { waves: [canary], maxConcurrent: 1 });

  await fleet.cluster("canary").relabel({ ring: null });
  await fleet.addCluster("oslo");
  await eventually(async () => expect(await versions(fleet, ALL)).toEqual(["2", "1", "1"]));
  await fleet.admin.delete("RolloutPolicy", "fleet");
  await fleet.settled();
  await fleet.reason("web", "RolloutHalted");
  expect(await versions(fleet, ALL)).toEqual(["2", "1", "1"]);

  await fleet.cluster("canary").patch("ConfigMap", "settings", { data: { sick: null } });
  await fleet.editProfile("web", { metadata: { annotations: { "fleetwright.io/retry": "1" } } });
  await fleet.ready("web");
  expect(await versions(fleet, ALL)).toEqual(["2", "2", "2"]);
});

test("a soak holds the next wave back until its rollout is expedited", async () => {
  const fleet = await running({ waves: [{ ...canary, soak: "1h" }], progressDeadline: "10m", minInterval: "1h" });

  await release(fleet, "2");
  const { status } = await fleet.until("web", "a soak", (profile) => profile.status?.rollout?.soakUntil !== undefined);
  await fleet.settled();
  expect((await fleet.reason("web", "AwaitingWave")).message).toMatch(
    /1 of 3 clusters ready, wave canary.*soaks until/,
  );
  expect(await versions(fleet, ALL)).toEqual(["2", "1", "1"]);

  await fleet.editProfile("web", {
    metadata: { annotations: { "fleetwright.io/expedite": shortDigest(status.rollout.id) } },
  });
  await fleet.ready("web");
  expect(await versions(fleet, ALL)).toEqual(["2", "2", "2"]);
});

test("a canary is checked again when its soak ends", async () => {
  const fleet = await running({ waves: [{ ...canary, soak: "1s" }], progressDeadline: "10m" });

  await release(fleet, "2");

  await eventually(async () => expect(await versions(fleet, ALL)).toEqual(["2", "2", "2"]));
  const { annotations } = (await fleet.summary("web", "canary")).metadata;
  expect(JSON.parse(annotations["fleetwright.io/terms"]).purpose).toBe("verify");
});

test("an invalid policy stops the profiles it may select, and the first policy by name applies", async () => {
  const fleet = await running({}, { canary: { ring: "canary" } });
  await expect(applyPolicy(fleet, { maxConcurrent: 0 }, "early")).rejects.toThrow("maxConcurrent");
  await applyPolicy(fleet, { profileSelector: { matchLabels: { "not a key": "x" } } }, "early");

  await release(fleet, "2");

  expect((await fleet.reason("web", "PolicyInvalid")).message).toContain("RolloutPolicy early: spec.profileSelector");
  await fleet.settled();
  expect(await versions(fleet, ["canary"])).toEqual(["1"]);
  expect((await fleet.admin.get("RolloutPolicy", "early")).status.conditions[0].reason).toBe("PolicyInvalid");

  await applyPolicy(fleet, {}, "early");
  expect((await fleet.ready("web")).status?.policy).toBe("early");
});
