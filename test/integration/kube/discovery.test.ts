import { expect, test } from "vitest";
import { configMaps, namespaces } from "../../../src/api/resources/builtin.ts";
import { Discovery } from "../../../src/kube/discovery.ts";
import { startKube } from "../../support/kube.ts";
import { customKind } from "../../support/manifests.ts";

const deployment = { group: "apps", version: "v1", kind: "Deployment" };

async function startDiscovery() {
  const kube = await startKube();
  const widget = { group: `${kube.namespace}.example.com`, version: "v1", kind: "Widget" };
  return { ...kube, widget, discovery: new Discovery(kube.client) };
}

test("each group is asked for once, however many of its kinds are wanted", async () => {
  const { proxy, discovery } = await startDiscovery();

  const found = await Promise.all([discovery.resolve(configMaps), discovery.resolve(namespaces)]);
  const later = await discovery.resolve({ group: "", version: "v1", kind: "Endpoints" });

  expect(found).toEqual([configMaps, namespaces]);
  expect(later?.plural).toBe("endpoints");
  expect(proxy.requests().map(({ path }) => path)).toEqual(["/api/v1"]);
});

test("a kind that was missing is found as soon as its CRD is served", async () => {
  const { admin, discovery, widget } = await startDiscovery();
  expect(await discovery.resolve(widget)).toBeUndefined();

  await admin.apply(customKind(widget.group, "Widget"));

  expect(await discovery.resolve(widget)).toEqual({ ...widget, plural: "widgets", namespaced: true });
});

test("an answer from before the question is not taken as proof that a kind is missing", async () => {
  const { proxy, admin, discovery, widget } = await startDiscovery();
  const slow = proxy.holdResponse({}, { times: 1 });
  const early = discovery.resolve(widget);
  await slow.hit();
  await admin.apply(customKind(widget.group, "Widget"));

  const late = discovery.resolve(widget);
  slow.release();

  expect(await early).toBeUndefined();
  expect(await late).toMatchObject({ plural: "widgets" });
});

test("a dead API group is an error for its own kinds, and blocks no other", async () => {
  const { proxy, discovery } = await startDiscovery();
  proxy.fail({ path: "/apis/batch/v1" }, 503);
  const hang = proxy.hang({ path: "/apis/apps/v1" });
  const hanging = discovery.resolve(deployment);
  await hang.hit();

  await expect(discovery.resolve({ group: "batch", version: "v1", kind: "Job" })).rejects.toMatchObject({ code: 503 });
  expect(await discovery.resolve(configMaps)).toEqual(configMaps);

  hang.release();
  expect(await hanging).toMatchObject({ plural: "deployments" });
});

test("a kind whose version is no longer served is found under another", async () => {
  const { discovery } = await startDiscovery();
  const retired = { ...deployment, version: "v1beta1" };

  expect(await discovery.resolve(retired)).toBeUndefined();
  expect(await discovery.resolveAnyVersion(retired)).toMatchObject(deployment);
});

test("a kind is asked for again once it has been forgotten", async () => {
  const { proxy, discovery } = await startDiscovery();
  await discovery.resolve(deployment);

  discovery.forget(deployment);
  await discovery.resolve(deployment);

  expect(proxy.requests()).toHaveLength(2);
});
