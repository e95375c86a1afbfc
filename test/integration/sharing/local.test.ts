import { expect, test } from "vitest";
import { sveltosClusters } from "../../../src/api/resources/sveltos-cluster.ts";
import { startFleet } from "../../support/fleet.ts";
import { configMap } from "../../support/manifests.ts";

const local = (source) => ({ ...source, deploymentType: "Local" });

test("Local objects are made for each cluster, and a shared one goes with the last cluster that is deleted", async () => {
  const fleet = await startFleet({ clusters: { oslo: {}, lima: {} }, local: true });
  const manifests = ["made-shared", "made-{{ .Cluster.metadata.name }}"].map((name) =>
    configMap(name, {}, fleet.namespace),
  );
  const source = await fleet.putSource("local", manifests, { annotations: { "projectsveltos.io/template": "" } });
  const remote = await fleet.putSource("remote", fleet.configMap("remote"));
  const made = async () => (await fleet.admin.names("ConfigMap")).filter((name) => name.startsWith("made-"));
  await fleet.applyProfile("web", { policyRefs: [remote, local(source)] });
  await fleet.ready("web");
  await fleet.settled();

  expect(await made()).toEqual(["made-lima", "made-oslo", "made-shared"]);
  expect((await fleet.configuration("oslo")).status.clusterProfileResources[0].Features[0].resources).toMatchObject(
    ["Local", "Local", "Remote"].map((deploymentType) => ({ deploymentType })),
  );
  const { uid, annotations } = (await fleet.admin.find("ConfigMap", "made-shared")).metadata;
  expect(annotations["projectsveltos.io/deploymenttype"]).toBe("Local");

  const [holder, other] = annotations["projectsveltos.io/clustersummary"].endsWith("oslo")
    ? ["oslo", "lima"]
    : ["lima", "oslo"];
  await fleet.admin.delete(sveltosClusters, holder);
  await expect.poll(() => fleet.summary("web", holder)).toBeUndefined();
  expect(await made()).toEqual([`made-${other}`, "made-shared"]);
  expect((await fleet.admin.find("ConfigMap", "made-shared")).metadata.uid).toBe(uid);

  await fleet.admin.delete(sveltosClusters, other);
  await expect.poll(made).toEqual([]);
  expect(await fleet.cluster(other).names("ConfigMap")).toEqual(["remote"]);
});

test("without the overlay, a Local object fails with the remedy", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, allowForbidden: true });
  const source = await fleet.putSource("local", configMap("made", {}, fleet.namespace));
  await fleet.applyProfile("web", { policyRefs: [local(source)] });

  expect((await fleet.reason("web", "ApplyFailed")).message).toContain("config/overlays/local");
});
