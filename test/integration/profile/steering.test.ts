import { expect, test } from "vitest";
import { annotations } from "../../../src/api/labels.ts";
import { startFleet } from "../../support/fleet.ts";

async function deployed(spec = {}) {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  await fleet.deploy("web", fleet.configMap("old"), spec);
  await fleet.ready("web");
  await fleet.settled();
  fleet.forget();
  return { fleet, oslo: fleet.cluster("oslo"), next: await fleet.putSource("next", fleet.configMap("new")) };
}

test("kubectl wait straight after a spec edit never passes on the old result", async () => {
  const { fleet, oslo, next } = await deployed();
  const wait = (timeout: string) =>
    fleet.kubectl(["wait", "--for=condition=Ready", "clusterprofile/web", `--timeout=${timeout}`]);
  const unseen = fleet.proxy.holdEvents({ resource: "clusterprofiles" });
  const applying = oslo.proxy.hang({ verb: "patch" });

  await fleet.editProfile("web", { spec: { policyRefs: [next] } });
  await expect(wait("0")).rejects.toThrow(/condition/);
  unseen.release();
  await applying.hit();
  await expect(wait("0")).rejects.toThrow(/condition/);
  applying.release();
  await wait("60s");

  expect(await oslo.names("ConfigMap")).toEqual(["new"]);
});

test.each([annotations.profilePaused, annotations.paused])("%s holds back an edit until it is removed", async (key) => {
  const { fleet, oslo, next } = await deployed();

  await fleet.editProfile("web", { metadata: { annotations: { [key]: "true" } }, spec: { policyRefs: [next] } });
  expect((await fleet.reason("web", "Paused")).message).toContain(key);
  await fleet.settled();
  expect(oslo.proxy.writes()).toEqual([]);

  await fleet.editProfile("web", { metadata: { annotations: { [key]: null } } });
  await fleet.ready("web");
  expect(await oslo.names("ConfigMap")).toEqual(["new"]);
});

test("OneTime leaves a cluster at what it first got, and gives a newcomer the current content", async () => {
  const { fleet, oslo } = await deployed({ syncMode: "OneTime" });

  await fleet.putSource("web", fleet.configMap("new"));
  await fleet.settled();
  await (await fleet.addCluster("lima")).appears("ConfigMap", "new");

  await fleet.ready("web");
  expect(await oslo.names("ConfigMap")).toEqual(["old"]);
});

const unverifiable = {
  repositoryURL: "gitrepository://flux/charts/web",
  releaseName: "web",
  releaseNamespace: "web",
  signatureVerification: { provider: "PublicKey", secretRef: { name: "key" } },
};

test.each([
  [
    "InvalidSpec",
    "spec.helmCharts[0].signatureVerification",
    { helmCharts: [unverifiable], clusterSelector: { matchLabels: { env: "none" } } },
  ],
  ["InvalidSpec", "spec.clusterSelector", { clusterSelector: { matchExpressions: [{ key: "a", operator: "In" }] } }],
] as const)("%s names %s, and nothing is deployed or removed", async (reason, field, spec) => {
  const { fleet, oslo, next } = await deployed();

  await fleet.editProfile("web", { spec: { ...spec, policyRefs: [next] } });
  expect((await fleet.reason("web", reason)).message).toContain(field);
  await fleet.settled();

  expect(oslo.proxy.writes()).toEqual([]);
  expect(await fleet.summaries("web")).toHaveLength(1);
});
