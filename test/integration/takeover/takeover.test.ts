import { expect, test } from "vitest";
import { customResourceDefinitions } from "../../../src/api/resources/builtin.ts";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { startStage } from "../helm/stage.ts";
import { APPLY_MANAGER, ownedOfOld, provisioned, renameHelm, withOwnership } from "./sveltos.ts";

const startStopped = () => startFleet({ clusters: { oslo: {} }, start: false });
const kinds = (...deployedGroupVersionKind) => [{ featureID: "Resources", deployedGroupVersionKind }];
const reports = (fleet) => fleet.admin.list("ClusterReport").then(JSON.stringify);

async function approve(fleet, name) {
  const { message } = await fleet.reason(name, "AdoptionBlocked");
  const [, id] = /fleetwright\.io\/adopt=([\w-]+)/.exec(message);
  await fleet.editProfile(name, { metadata: { annotations: { "fleetwright.io/adopt": id } } });
  await fleet.ready(name);
}

function definition(group, labels, names) {
  const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${group}`, labels },
    spec: { group, scope: "Namespaced", names: { kind: "Widget", plural: "widgets", ...names }, versions },
  };
}

test("objects that Sveltos deployed are taken over as they are, and later edits and removals reach them", async () => {
  const fleet = await startStopped();
  const oslo = fleet.cluster("oslo");
  const group = `${fleet.target}.example.com`;
  const crd = definition(group, { stage: "beta" }, { shortNames: ["wd"] });
  const labels = { app: "shop" };
  const deployment = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { namespace: fleet.target, name: "shop" },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: "shop", image: "shop:1" }] } },
    },
  };
  const old = fleet.configMap("old", { kept: "1", dropped: "1" });
  await oslo.client.create(customResourceDefinitions, withOwnership(fleet, "web", crd), { fieldManager: "manager" });
  await oslo.apply(withOwnership(fleet, "web", deployment), APPLY_MANAGER);
  const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
  await oslo.setStatus("Deployment", "shop", { observedGeneration: 1, ...counts });
  await oslo.apply(ownedOfOld(fleet, "web", old), APPLY_MANAGER);
  await oslo.apply(withOwnership(fleet, "other", fleet.configMap("foreign")), APPLY_MANAGER);
  const policyRefs = [await fleet.putSource("web", [crd, deployment, old])];
  const deployedGVKs = kinds("CustomResourceDefinition.v1.apiextensions.k8s.io", "Deployment.v1.apps", "ConfigMap.v1.");
  const summary = await provisioned(fleet, "web", { policyRefs }, { deployedGVKs });
  const liveCrd = () => oslo.get(customResourceDefinitions, crd.metadata.name);
  const state = async () =>
    [await liveCrd(), await oslo.get("Deployment", "shop"), ...(await oslo.list("ConfigMap"))].map(
      ({ metadata: { uid, generation }, spec, data }) => ({ uid, generation, spec, data }),
    );
  const before = await state();

  await fleet.start();
  await fleet.ready("web");
  await fleet.settled();

  expect(await state()).toEqual(before);
  expect((await fleet.summaries()).map(({ metadata }) => metadata.uid)).toEqual([summary.metadata.uid]);

  await fleet.putSource("web", [definition(group), fleet.configMap("old", { kept: "1" })]);
  await oslo.gone("Deployment", "shop");
  const { metadata, spec } = await liveCrd();
  expect([metadata.labels.stage, spec.names.shortNames]).toEqual([undefined, undefined]);
  expect((await oslo.get("ConfigMap", "old")).data).toEqual({ kept: "1" });

  await fleet.deleteProfile("web");
  expect(await oslo.names("ConfigMap")).toEqual(["foreign"]);
});

test("a leftover object stalls the takeover until it is approved, and a generated password is kept", async () => {
  const fleet = await startStopped();
  const oslo = fleet.cluster("oslo");
  const secret = (password) => ({ ...fleet.configMap("login"), kind: "Secret", data: { password } });
  const original = Buffer.from("asSveltosMadeIt1").toString("base64");
  await oslo.apply(withOwnership(fleet, "web", secret(original)), APPLY_MANAGER);
  await oslo.apply(ownedOfOld(fleet, "web", fleet.configMap("leftover")), APPLY_MANAGER);
  const annotations = { "projectsveltos.io/template": "true" };
  const policyRefs = [await fleet.putSource("web", secret("{{ randAlphaNum 16 | b64enc }}"), { annotations })];
  const featureSummaries = kinds("Secret.v1.", "ConfigMap.v1.").map((each) => ({ ...each, status: "Provisioned" }));
  await provisioned(fleet, "web", { policyRefs }, { featureSummaries });
  const password = async () => (await oslo.get("Secret", "login")).data.password;

  await fleet.start();
  await fleet.reason("web", "AdoptionBlocked");
  await fleet.restart();
  await fleet.settled();

  expect([await password(), await oslo.names("ConfigMap")]).toEqual([original, ["leftover"]]);
  const report = await reports(fleet);
  expect(report).toMatch(/leftover/);
  expect(report).not.toContain(original);

  await approve(fleet, "web");
  expect(await password()).toBe(original);
  expect(await oslo.names("ConfigMap")).toEqual([]);
});

async function startWithReleases(...names) {
  const stage = await startStage();
  const { fleet, oslo, helm } = stage;
  await fleet.stop();
  for (const name of names) {
    await helm("install", name, "./web.tgz", "--create-namespace", "--set=colour=red");
    await renameHelm(oslo, "ConfigMap", name);
  }
  const summaryOf = (releaseName) => ({ releaseName, releaseNamespace: fleet.target, status: "Managing" });
  return { ...stage, status: { helmReleaseSummaries: names.map(summaryOf) } };
}

test("a patched release is taken over without an upgrade, and a field that it later drops really goes", async () => {
  const { fleet, entry, data, history, status } = await startWithReleases("web");
  const patches = (operation) => [{ target: { kind: "ConfigMap" }, patch: JSON.stringify([operation]) }];
  // The release was installed with the outcome of this patch.
  const spec = { helmCharts: [entry()], patches: patches({ op: "replace", path: "/data/colour", value: "red" }) };
  await provisioned(fleet, "web", spec, status);

  await fleet.start();
  await fleet.ready("web");
  await fleet.settled();
  expect([await history(), await data()]).toEqual([["1 deployed"], { colour: "red", version: "1.0.0" }]);

  await fleet.editProfile("web", { spec: { patches: patches({ op: "remove", path: "/data/colour" }) } });
  await eventually(async () => expect(await data()).toEqual({ version: "1.0.0" }));
  await fleet.deleteProfile("web");
  expect(await data()).toBeUndefined();
});

test("releases that were edited or dropped while Sveltos was stopped change only once that is approved", async () => {
  const { fleet, entry, data, history, status } = await startWithReleases("web", "dropped");
  await provisioned(fleet, "web", { helmCharts: [entry({ values: "colour: blue" })] }, status);

  await fleet.start();
  await fleet.reason("web", "AdoptionBlocked");
  await fleet.settled();
  expect([await history(), await history("dropped")]).toEqual([["1 deployed"], ["1 deployed"]]);
  expect(await reports(fleet)).toContain("dropped");

  await approve(fleet, "web");
  expect([(await data()).colour, await data("dropped")]).toEqual(["blue", undefined]);
});
