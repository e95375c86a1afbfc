import { expect, test } from "vitest";
import { definitions } from "../../../src/api/crd/definitions.ts";
import { crdName } from "../../../src/api/crd/generate.ts";
import { annotations } from "../../../src/api/labels.ts";
import { type FleetOptions, startFleet } from "../../support/fleet.ts";
import { privateManagement } from "../../support/planes.ts";

async function deployed(options: FleetOptions = {}) {
  const fleet = await startFleet({ clusters: { oslo: { env: "prod" } }, ...options });
  await fleet.deploy("web", fleet.configMap("settings"), {}, { select: { env: "prod" } });
  await fleet.ready("web");
  return { fleet, oslo: fleet.cluster("oslo") };
}

test("finalizers let go when the cluster is gone", async () => {
  const { fleet, oslo } = await deployed();
  oslo.proxy.goDown();
  await fleet.deleteProfile("web", { wait: false });
  await fleet.reason("web", "WithdrawalBlocked");

  await oslo.deregister();
  await fleet.gone("web");

  expect(await fleet.summaries()).toEqual([]);
  expect(await fleet.configuration("oslo")).toBeUndefined();
});

test("a blocked withdrawal says by what, and the abandon annotation releases it", async () => {
  const { fleet, oslo } = await deployed();
  await oslo.patch("ConfigMap", "settings", { metadata: { finalizers: ["example.com/hold"] } });

  await fleet.deleteProfile("web", { wait: false });
  const { message } = await fleet.reason("web", "WithdrawalBlocked");
  for (const part of ["settings", "example.com/hold", annotations.abandon]) expect(message).toContain(part);

  await fleet.editProfile("web", { metadata: { annotations: { [annotations.abandon]: "true" } } });
  await fleet.gone("web");
  expect(await fleet.summaries()).toEqual([]);
});

test("a stale cache withdraws nothing from a cluster that the live profile selects", async () => {
  const { fleet, oslo } = await deployed();
  await fleet.settled();
  fleet.forget();
  const stale = fleet.proxy.holdEvents({ resource: "clusterprofiles" });

  await fleet.editProfile("web", { spec: { clusterSelector: { matchLabels: { env: null } } } });
  await oslo.relabel({ env: null });
  await fleet.ready("web");
  stale.release();
  await fleet.settled();

  expect(oslo.proxy.writes()).toEqual([]);
});

const all = definitions.map(({ type }) => crdName(type));

test.each([
  ["all at once", [all]],
  ["clusterprofiles first", [all.filter((name) => name.startsWith("clusterprofiles.")), all]],
])("deleting our CRDs, %s, finishes and removes nothing from a cluster", async (_, batches) => {
  const { fleet, oslo } = await deployed({ management: await privateManagement(), allowErrorLogs: true });

  for (const names of batches) await fleet.kubectl(["delete", "crd", ...names, "--ignore-not-found", "--timeout=40s"]);
  await fleet.stop();

  expect(await fleet.admin.names("CustomResourceDefinition")).toEqual([]);
  expect(oslo.proxy.writes({ verb: "delete" })).toEqual([]);
  expect(await oslo.names("ConfigMap")).toEqual(["settings"]);
});
