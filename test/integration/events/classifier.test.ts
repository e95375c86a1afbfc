import { expect, onTestFinished, test } from "vitest";
import { startFleet } from "../../support/fleet.ts";
import { library, reasonOf, request, requestSelector, sveltosManager } from "./stage.ts";

function classifier(name, labels, spec = {}) {
  const classifierLabels = Object.entries(labels).map(([key, value]) => ({ key, value }));
  return library("Classifier", name, { classifierLabels, ...spec });
}

test("labels follow version and resources, have one owner each, and outlast errors and outages", async () => {
  const fleet = await startFleet({ clusters: { oslo: { db: "by-hand" } } });
  const lima = await fleet.addCluster("lima", {}, { pull: true });
  const oslo = fleet.cluster("oslo");
  const until = (name, reason, message) => reasonOf(fleet, "Classifier", name, reason, message);
  const labelsOf = async (cluster) => {
    const { age, db } = (await cluster.registration()).metadata.labels;
    return `${age} ${db}`;
  };
  const version = (comparison) => ({ kubernetesVersionConstraints: [{ comparison, version: "1.20.0" }] });
  const running = (more) => ({ deployedResourceConstraint: { resourceSelectors: [requestSelector(fleet)], ...more } });
  await fleet.admin.apply(classifier("old", { age: "old" }, version("LessThan")));
  await fleet.admin.apply(classifier("new", { age: "new" }, version("GreaterThan")));
  await fleet.admin.apply(classifier("db", { db: "yes" }, running()));
  await until("db", "Evaluated", /0 of 2/);
  for (const cluster of [oslo, lima]) await cluster.apply(request(fleet, "db"));
  await until("db", "Evaluated", /2 of 2/);
  await until("new", "Evaluated", /2 of 2/);
  expect([await labelsOf(oslo), await labelsOf(lima)]).toEqual(["new yes", "new yes"]);
  await fleet.admin.apply(classifier("rival", { age: "any" }));
  await until("rival", "OwnershipConflict", /Classifier new has it/);
  await lima.delete("ConfigMap", "db");
  await expect.poll(() => labelsOf(lima)).toBe("new undefined");

  await fleet.admin.apply(classifier("db", { db: "yes" }, running({ aggregatedClassification: "error('boom')" })));
  await until("db", "CheckFailed", /boom/);
  oslo.proxy.goDown();
  await oslo.probed("Down");
  await oslo.delete("ConfigMap", "db");
  await fleet.admin.apply(classifier("db", { db: "yes" }, running()));
  await until("db", "ClusterUnreachable");
  expect(await labelsOf(oslo)).toBe("new yes");
  oslo.proxy.comeBack();
  await expect.poll(() => labelsOf(oslo)).toBe("new by-hand");

  await fleet.admin.delete("Classifier", "new");
  await fleet.admin.gone("Classifier", "new");
  await until("rival", "Evaluated");
  expect([await labelsOf(oslo), await labelsOf(lima)]).toEqual(["any by-hand", "any undefined"]);
});

test("a label of Sveltos's classifier is left to it while it runs, and then has the same owner", async () => {
  const controller = { timings: { sveltosCheckIntervalMs: 50 } };
  const fleet = await startFleet({ clusters: { oslo: { tier: "gold" } }, controller });
  const tier = async () => (await fleet.cluster("oslo").registration()).metadata.labels.tier;
  await fleet.admin.apply(sveltosManager("classifier", 1));
  onTestFinished(() => fleet.admin.delete("Deployment", "classifier"));
  await fleet.admin.apply(classifier("bronze", { tier: "bronze" }));
  await fleet.admin.apply(classifier("gold", { tier: "gold" }));
  const spec = {
    clusterNamespace: fleet.namespace,
    clusterName: "oslo",
    clusterType: "Sveltos",
    classifierName: "gold",
    match: true,
  };
  await fleet.admin.apply(library("ClassifierReport", "sveltos--gold--oslo", spec));
  await fleet.admin.setStatus("ClassifierReport", "sveltos--gold--oslo", { managedLabels: ["tier"] });
  await expect.poll(() => fleet.logs.text(100)).toContain("classifier is running");
  expect((await fleet.admin.get("Classifier", "gold")).status).toBeUndefined();

  await fleet.admin.apply(sveltosManager("classifier", 0));
  await reasonOf(fleet, "Classifier", "bronze", "OwnershipConflict", /Classifier gold has it/);
  expect(await tier()).toBe("gold");
  await fleet.restart({ timings: {} });
  await fleet.settled();
  fleet.forget();
  await fleet.restart({ timings: {} });
  await fleet.settled();
  expect(fleet.writes()).toEqual([]);

  for (const name of ["bronze", "gold"]) await fleet.admin.delete("Classifier", name);
  await fleet.admin.gone("Classifier", "gold");
  expect(await tier()).toBeUndefined();
});
