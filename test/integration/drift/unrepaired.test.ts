import { expect, test } from "vitest";
import { startOslo } from "../deploy/oslo.ts";
import { detecting } from "./stage.ts";

test("a profile is not Ready while drift cannot be put back, not even across a restart", async () => {
  const { fleet, oslo } = await startOslo();
  await fleet.deploy("web", fleet.configMap("settings", { colour: "red" }), detecting);
  await fleet.ready("web");

  await oslo.patch("ConfigMap", "settings", { immutable: true, data: { colour: "blue" } });
  const { status, message } = await fleet.reason("web", "DriftNotRepaired");
  expect(status).toBe("False");
  expect(message).toMatch(/ConfigMap .*settings.*immutable/);

  await fleet.stop();
  fleet.forget();
  await fleet.start();
  await expect.poll(() => oslo.proxy.writes({ resource: "configmaps" }).length).toBeGreaterThan(6);
  expect(fleet.proxy.writes({ resource: "clustersummaries" })).toEqual([]);
  expect((await fleet.summary("web", "oslo")).status.featureSummaries).toMatchObject([{ status: "Provisioned" }]);

  await oslo.delete("ConfigMap", "settings");
  await fleet.ready("web");
  expect((await oslo.get("ConfigMap", "settings")).data).toEqual({ colour: "red" });
});

test("a profile is not Ready while a finalizer holds an object that somebody deleted", async () => {
  const { fleet, oslo } = await startOslo();
  await fleet.deploy("web", fleet.configMap("settings"), detecting);
  await fleet.ready("web");
  await oslo.patch("ConfigMap", "settings", { metadata: { finalizers: ["example.com/hold"] } });

  await oslo.delete("ConfigMap", "settings");
  expect((await fleet.reason("web", "DriftNotRepaired")).message).toContain("held by finalizer example.com/hold");

  await oslo.patch("ConfigMap", "settings", { metadata: { finalizers: null } });
  await fleet.ready("web");
  expect(await oslo.names("ConfigMap")).toEqual(["settings"]);
});
