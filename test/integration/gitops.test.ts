import { readFileSync } from "node:fs";
import { load } from "js-yaml";
import { expect, onTestFinished, test } from "vitest";
import { Scripts } from "../../src/script/scripts.ts";
import { startFleet } from "../support/fleet.ts";
import { checkThat } from "../support/fleet/rollouts.ts";

const page = readFileSync(new URL("../../docs/guides/use-flux-or-argo-cd.md", import.meta.url), "utf8");
const settings = Object.assign({}, ...[...page.matchAll(/^```yaml\n(.*?)^```$/gms)].map(([, body]) => load(body)));

test("the manual's health checks for Flux and Argo CD tell every state of a profile", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, start: false });
  const scripts = new Scripts();
  onTestFinished(() => scripts.close());

  // Flux takes the first expression that holds, in this order.
  async function flux(profile) {
    const rules = settings.healthCheckExprs.find(({ apiVersion, kind }) => {
      return apiVersion === profile.apiVersion && kind === profile.kind;
    });
    for (const state of ["inProgress", "failed", "current"]) if (await scripts.cel(rules[state], profile)) return state;
    return "inProgress";
  }
  async function health(given) {
    const obj = given ?? (await fleet.profile("web"));
    const script = settings[`resource.customizations.health.${obj.apiVersion.split("/")[0]}_${obj.kind}`];
    const { status, message } = await scripts.lua(`function evaluate()\n${script}\nend`, { globals: { obj } });
    return [await flux(obj), status, message];
  }
  const unseen = ["inProgress", "Progressing", "Waiting for the controller"];

  const tracking = {
    labels: { team: "web", "app.kubernetes.io/instance": "a", "kustomize.toolkit.fluxcd.io/name": "a" },
    annotations: { "argocd.argoproj.io/tracking-id": "a" },
  };
  await fleet.deploy("web", fleet.configMap("settings"), {}, tracking);
  expect(await health()).toEqual(unseen);

  await fleet.start();
  await fleet.ready("web");
  expect(await health()).toEqual(["current", "Healthy", "1 of 1 cluster ready"]);
  const broken = await fleet.profile("web");
  Object.assign(
    broken.status.conditions.find(({ type }) => type === "Healthy"),
    { status: "False", message: "down" },
  );
  expect(await health(broken)).toEqual(["inProgress", "Degraded", "down"]);
  const { metadata } = await fleet.summary("web", "oslo");
  expect(metadata.labels.team).toBe("web");
  expect(Object.keys({ ...metadata.labels, ...metadata.annotations }).join()).not.toMatch(/instance|fluxcd|argoproj/);

  await fleet.stop();
  await fleet.editProfile("web", { spec: { validateHealths: checkThat(fleet, "false") } });
  expect(await health()).toEqual(unseen);

  await fleet.start();
  await fleet.reason("web", "CheckFailed");
  expect(await health()).toEqual(["inProgress", "Progressing", expect.stringContaining("0 of 1")]);

  await fleet.putSource("web", "not: [yaml");
  await fleet.until("web", "Stalled", ({ status }) =>
    status.conditions.some((each) => each.type === "Stalled" && each.status === "True"),
  );
  expect((await health()).slice(0, 2)).toEqual(["failed", "Degraded"]);

  await fleet.cluster("oslo").edit({ spec: { paused: true } });
  await fleet.putSource("web", fleet.configMap("settings", { colour: "red" }));
  await fleet.reason("web", "Paused");
  expect(await health()).toEqual(["inProgress", "Suspended", expect.stringContaining("paused")]);
});
