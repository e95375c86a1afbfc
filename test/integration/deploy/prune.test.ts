import { expect, test } from "vitest";
import { customKind } from "../../support/manifests.ts";
import { uniqueName } from "../../support/unique-name.ts";
import { startOslo } from "./oslo.ts";

const CRD = "CustomResourceDefinition";
const widget = (group, namespace) => ({
  apiVersion: `${group}/v1`,
  kind: "Widget",
  metadata: { name: "w", namespace },
});

test("an object applied just before a crash is pruned after the restart", async () => {
  const { fleet, oslo } = await startOslo();
  await oslo.createNamespace();
  const held = oslo.proxy.holdResponse({ verb: "patch", name: "a" });
  await fleet.deploy("web", fleet.configMap("a"));
  await held.hit();
  await fleet.kill();
  held.release();
  expect(await oslo.names("ConfigMap")).toEqual(["a"]);

  await fleet.putSource("web", fleet.configMap("b"));
  await fleet.start();

  await expect.poll(() => oslo.names("ConfigMap")).toEqual(["b"]);
});

test("pruning waits until everything has applied, and takes only what is still ours", async () => {
  const { fleet, oslo } = await startOslo();
  await fleet.deploy("web", [fleet.configMap("old"), fleet.configMap("replaced"), fleet.configMap("taken")]);
  await fleet.ready("web");
  await oslo.delete("ConfigMap", "replaced");
  await oslo.apply(fleet.configMap("replaced"));
  await oslo.patch("ConfigMap", "taken", { metadata: { annotations: { "projectsveltos.io/owner-name": "other" } } });

  const fault = oslo.proxy.fail({ verb: "patch", name: "new" }, 500);
  await fleet.putSource("web", fleet.configMap("new"));
  await fault.hit(2);
  await fleet.reason("web", "ApplyFailed");
  expect(await oslo.names("ConfigMap")).toEqual(["old", "replaced", "taken"]);

  fault.release();
  await fleet.ready("web");
  expect(await oslo.names("ConfigMap")).toEqual(["new", "replaced", "taken"]);
});

test.each(["the same profile", "another profile"])("a Namespace and a CRD stay while %s uses them", async (user) => {
  const { fleet, oslo } = await startOslo();
  const group = `${uniqueName("used")}.example.com`;
  const containers = [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: fleet.target } },
    customKind(group, "Widget"),
  ];
  const instance = widget(group, fleet.target);
  const own = user === "the same profile" ? [instance] : [];
  await fleet.deploy("web", [...containers, ...own, fleet.configMap("old")]);
  await fleet.ready("web");
  if (own.length === 0) await fleet.ready(await fleet.deploy("other", instance));

  await fleet.putSource("web", own.length > 0 ? own : {});
  await oslo.gone("ConfigMap", "old");
  await fleet.settled();
  await fleet.ready("web");

  expect(oslo.proxy.writes({ verb: "delete" }).map(({ name }) => name)).toEqual(["old"]);
  expect(await oslo.has(CRD, `widgets.${group}`)).toBe(true);
});

test("an object is pruned even though the version it was applied in is no longer served", async () => {
  const { fleet, oslo } = await startOslo();
  const group = `${uniqueName("moved")}.example.com`;
  await oslo.apply(customKind(group, "Widget"));
  await fleet.deploy("web", widget(group, fleet.target));
  await fleet.ready("web");
  const next = customKind(group, "Widget", ["v2", "v1"]);
  next.spec.versions[1].served = false;
  await oslo.apply(next);
  await expect.poll(() => oslo.client.getJson(`/apis/${group}/v1/widgets`).catch(({ code }) => code)).toBe(404);

  await fleet.deleteProfile("web");

  expect(await oslo.names(`${group}/v2/Widget`)).toEqual([]);
});

test("LeavePolicies leaves objects in place, free for another profile to take", async () => {
  const { fleet, oslo } = await startOslo();
  await fleet.deploy("web", fleet.configMap("a"), { stopMatchingBehavior: "LeavePolicies" });
  await fleet.ready("web");
  const { uid } = (await oslo.get("ConfigMap", "a")).metadata;

  await fleet.deleteProfile("web");
  await fleet.ready(await fleet.deploy("successor", fleet.configMap("a")));

  const annotations = { "projectsveltos.io/owner-name": "successor" };
  expect((await oslo.get("ConfigMap", "a")).metadata).toMatchObject({ uid, annotations });
});

test("a blocked withdrawal names the finalizer and the way out, and ends when the finalizer goes", async () => {
  const { fleet, oslo } = await startOslo();
  await fleet.deploy("web", fleet.configMap("a"));
  await fleet.ready("web");
  await oslo.patch("ConfigMap", "a", { metadata: { finalizers: ["example.com/hold"] } });

  await fleet.deleteProfile("web", { wait: false });
  const { message } = await fleet.reason("web", "WithdrawalBlocked");
  expect(message).toMatch(/ConfigMap .*\/a.*example.com\/hold.*fleetwright.io\/abandon/);

  await oslo.patch("ConfigMap", "a", { metadata: { finalizers: null } });
  await fleet.gone("web");
});
