import { expect, test } from "vitest";
import { readyCondition, startFleet } from "../../support/fleet.ts";
import { applyPolicy, release } from "../../support/fleet/rollouts.ts";
import { laptop } from "../../support/laptop.ts";

test("a wave whose selector matches no cluster is reported in status and in plan, until one does", async () => {
  const fleet = await startFleet({ clusters: { oslo: { ring: "canery" }, lima: {} } });
  const { run } = await laptop(fleet);
  await applyPolicy(fleet, { waves: [{ name: "canary", clusterSelector: { matchLabels: { ring: "canary" } } }] });
  const { apiVersion, kind, spec } = await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")] });
  const plan = async () =>
    (await run(["plan"], [{ apiVersion, kind, metadata: { name: "web" }, spec: { ...spec, extraLabels: { a: "b" } } }]))
      .stdout;

  expect(readyCondition(await fleet.ready("web")).message).toContain("no cluster is in wave canary");
  expect(await plan()).toContain("no cluster is in wave canary, so it is skipped");

  await fleet.cluster("oslo").relabel({ ring: "canary" });
  await fleet.until("web", "silence", (profile) => readyCondition(profile).message === "2 of 2 clusters ready");
  expect(await plan()).not.toContain("no cluster");
});
