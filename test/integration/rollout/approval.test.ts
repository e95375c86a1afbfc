import { expect, test } from "vitest";
import { clusterPromotions } from "../../../src/api/resources/cluster-promotion.ts";
import { startFleet } from "../../support/fleet.ts";
import { applyPolicy, checkThat, release, versions } from "../../support/fleet/rollouts.ts";
import { JumpingClock } from "../../support/jumping-clock.ts";

const BOTH = ["dev", "prod"];
const clusters = { dev: { env: "dev" }, prod: { env: "prod" } };
const [dev, prod] = BOTH.map((name) => ({ name, clusterSelector: { matchLabels: { env: name } } }));

test("sources that differ by environment have a row for each edit, need an approval for each, and can be undone", async () => {
  const fleet = await startFleet({ clusters });
  const put = (env, version) => fleet.putSource(`web-${env}`, fleet.configMap("settings", { version }));
  const promote = async () => {
    await fleet.fleetwright("wait", "web", "--until-approval");
    await fleet.fleetwright("rollout", "promote", "web");
    await fleet.fleetwright("wait", "web");
  };
  const [source] = await Promise.all(BOTH.map((env) => put(env, "1")));
  await applyPolicy(fleet, { waves: [dev, { ...prod, approval: "Manual" }] });
  await fleet.applyProfile("web", { policyRefs: [{ ...source, name: "web-{{ .Cluster.metadata.labels.env }}" }] });
  await promote();

  await put("dev", "2");
  await fleet.fleetwright("wait", "web");
  await put("prod", "2");
  await promote();
  await put("prod", "3");
  await fleet.fleetwright("wait", "web", "--until-approval");
  await fleet.addCluster("new", { env: "prod" });
  await expect.poll(() => versions(fleet, [...BOTH, "new"])).toEqual(["2", "2", "2"]);

  const { history } = (await fleet.profile("web")).status!;
  expect(history.map(({ phase, manager }) => `${phase} ${manager}`)).toEqual([
    "Progressing test",
    ...Array(3).fill("Complete test"),
  ]);
  expect(await fleet.fleetwright("rollout", "diff", "web")).toContain("web-prod");
  await fleet.fleetwright("rollout", "undo", "web", "--to", history[3].id);
  await fleet.fleetwright("rollout", "status", "web");
  expect(await versions(fleet, BOTH)).toEqual(["1", "1"]);

  await put("dev", "4");
  await fleet.reason("web", "AwaitingPromotion");
  expect(await versions(fleet, BOTH)).toEqual(["4", "1"]);
});

test("a cluster that fails gets no unapproved content and holds up no other, and one that was away needs no second approval", async () => {
  const fleet = await startFleet({ clusters: { ...clusters, away: { env: "prod" } } });
  await applyPolicy(fleet, { waves: [dev, { ...prod, approval: "Manual" }] });
  const promote = async () => {
    await fleet.fleetwright("wait", "web", "--until-approval");
    await fleet.fleetwright("rollout", "promote", "web");
  };
  await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")], maxUpdate: 1, maxConsecutiveFailures: 1 });
  await promote();
  await fleet.ready("web");
  await fleet.cluster("away").edit({ spec: { paused: true } });
  const refusal = fleet.cluster("prod").proxy.fail({ verb: "patch", resource: "configmaps" }, 422);
  await release(fleet, "2");
  await promote();
  await fleet.reason("web", "RolloutHalted");
  refusal.release();

  await release(fleet, "3");
  await fleet.until("web", "a wait for approval", ({ status }) => status.rollout.awaitingApproval);
  await fleet.settled();
  expect(await versions(fleet, BOTH)).toEqual(["3", "1"]);
  await fleet.fleetwright("rollout", "promote", "web");
  await fleet.until("web", "its end", ({ status }) => status.rollout.phase === "Complete");
  await fleet.cluster("away").edit({ spec: { paused: false } });
  await fleet.ready("web");
  expect(await versions(fleet, [...BOTH, "away"])).toEqual(["3", "3", "3"]);
});

async function startPromotion(trigger, controller = {}) {
  const fleet = await startFleet({ clusters, controller });
  const profileSpec = { policyRefs: [await release(fleet, "1")] };
  const spec = { profileSpec, stages: [{ ...dev, trigger: await trigger(fleet) }, prod] };
  await fleet.admin.apply({
    apiVersion: "config.projectsveltos.io/v1beta1",
    kind: "ClusterPromotion",
    metadata: { name: "web" },
    spec,
  });
  const get = () => fleet.admin.get(clusterPromotions, "web");
  const says = (text) => expect.poll(async () => (await get()).status?.conditions?.[0].message).toContain(text);
  return { fleet, get, says };
}

test("a ClusterPromotion checks each rollout afresh, uses an approval once, and withdraws when it is deleted", async () => {
  const { fleet, get, says } = await startPromotion(async (fleet) => ({
    manual: {
      preHealthCheckDeployment: [await fleet.putSource("probe", fleet.configMap("probe", { version: "probe" }))],
      postDelayHealthChecks: checkThat(fleet, "resource.data.version != 'bad'"),
    },
  }));
  const approve = () =>
    fleet.kubectl([
      "patch",
      "clusterpromotion",
      "web",
      "--type=json",
      "-p",
      '[{"op":"add","path":"/spec/stages/0/trigger/manual/approved","value":true}]',
    ]);
  const isApproved = async () => (await get()).spec.stages[0].trigger.manual.approved;
  await says("waits for trigger.manual.approved");
  expect(await fleet.cluster("dev").names("ConfigMap")).toEqual(["probe", "settings"]);
  expect((await get()).status).toMatchObject({
    currentStageName: "dev",
    stages: [{ lastSuccessfulAppliedTime: expect.any(String) }],
  });
  await approve();
  await says("2 of 2 clusters ready");
  await expect.poll(isApproved).toBe(false);
  await fleet.cluster("dev").gone("ConfigMap", "probe");

  await release(fleet, "bad");
  await says("the checks of stage dev");
  await approve();
  await fleet.settled();
  await release(fleet, "3");
  await says("waits for trigger.manual.approved");
  await expect.poll(isApproved).toBe(false);
  await fleet.settled();
  expect(await versions(fleet, BOTH)).toEqual(["3", "1"]);

  await fleet.admin.delete(clusterPromotions, "web");
  await fleet.admin.gone(clusterPromotions, "web");
  expect(await versions(fleet, BOTH)).toEqual([undefined, undefined]);
});

test("an automatic trigger waits for its delay, its checks and its window, and the profile can be preserved", async () => {
  const clock = new JumpingClock();
  const hourIn = (hours) => `0 ${new Date(clock.now() + hours * 3_600_000).getUTCHours()} * * *`;
  const auto = (fleet) => ({
    delay: "30m",
    promotionWindow: { from: hourIn(3), to: hourIn(6) },
    postDelayHealthChecks: checkThat(fleet, "has(resource.data.fine)"),
  });
  const { fleet, says } = await startPromotion((fleet) => ({ auto: auto(fleet) }), { clock });
  await says("soaks until");
  clock.jump(31 * 60_000);
  await says("the checks of stage dev");
  await fleet.cluster("dev").patch("ConfigMap", "settings", { data: { fine: "yes" } });
  await says("promotionWindow, which opens at");
  expect(await versions(fleet, BOTH)).toEqual(["1", undefined]);
  clock.jump(3 * 3_600_000);
  await says("2 of 2 clusters ready");

  await fleet.admin.patch(clusterPromotions, "web", { spec: { preserveClusterProfilesOnDelete: true } });
  await fleet.admin.delete(clusterPromotions, "web");
  await fleet.admin.gone(clusterPromotions, "web");
  await fleet.ready("web");
  expect(await versions(fleet, BOTH)).toEqual(["1", "1"]);
});
