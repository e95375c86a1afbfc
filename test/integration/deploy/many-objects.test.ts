import { expect, test } from "vitest";
import { clusterSummaries } from "../../../src/api/resources/cluster-summary.ts";
import { configMap, customKind, deployment, NO_WAIT } from "../../support/manifests.ts";
import { uniqueName } from "../../support/unique-name.ts";
import { startOslo } from "./oslo.ts";

const names = (length, prefix = "o") => Array.from({ length }, (_, index) => `${prefix}${index}`);
const written = ({ proxy }) => [...new Set<string>(proxy.writes().map(({ name }) => name))].sort();
const maps = { resource: "configmaps" };

test("a large profile is applied side by side within a limit, creates its Namespace once, and holds up no small one", async () => {
  const { fleet, oslo } = await startOslo();
  const namespace = uniqueName("missing");
  const held = oslo.proxy.hang({ verb: "patch", namespace });
  await fleet.deploy(
    "large",
    names(60).map((name) => configMap(name, {}, namespace)),
  );
  await held.hit(24);

  await fleet.deploy("small", fleet.configMap("small"));
  await fleet.ready("small");
  expect(held.hits).toHaveLength(24);

  held.release();
  await fleet.ready("large");
  expect(oslo.proxy.writes({ resource: "namespaces", name: namespace })).toHaveLength(1);
  expect(oslo.proxy.requests({ verb: ["get", "list"], namespace }).map(({ verb }) => verb)).toEqual(["list"]);
});

test("429s and lost races for a quota slow a deployment down and do not fail it", async () => {
  const { fleet, oslo } = await startOslo();
  await oslo.createNamespace();
  const message = 'Operation cannot be fulfilled on resourcequotas "all": the object has been modified';
  oslo.proxy.fail({ verb: "patch", ...maps }, 429, { times: 60, retryAfterSeconds: 0 });
  const races = oslo.proxy.fail({ verb: "patch", ...maps }, { code: 409, message }, { times: 5 });

  await fleet.deploy(
    "web",
    names(40).map((name) => fleet.configMap(name)),
  );
  await fleet.ready("web");

  expect(races.hits).toHaveLength(5);
  expect(oslo.proxy.writes(maps)).toHaveLength(105);
  await fleet.stop();
  expect((await fleet.events()).map(({ reason }) => reason)).not.toContain("ApplyFailed");
});

test("a revision that is superseded has no write in flight when the next one starts", async () => {
  const { fleet, oslo } = await startOslo();
  const content = (v) => names(30).map((name) => fleet.configMap(name, { v }));
  const last = oslo.proxy.hang({ verb: "patch", name: "o0" }, { times: 1 });
  const rest = oslo.proxy.hang({ verb: "patch", ...maps });
  await fleet.deploy("web", content("1"));
  await rest.hit(23);
  const attempt = async () => (await fleet.summary("web", "oslo")).metadata.annotations["fleetwright.io/attempt"];
  const first = await attempt();

  await fleet.putSource("web", content("2"));
  await expect.poll(attempt).not.toBe(first);
  rest.release();
  await expect.poll(async () => (await oslo.names("ConfigMap")).length).toBeGreaterThanOrEqual(23);
  await fleet.deploy("other", fleet.configMap("other"));
  await fleet.ready("other");
  expect(oslo.proxy.writes(maps).filter((write) => write.body().data?.v === "2")).toEqual([]);

  last.release();
  await fleet.ready("web");
  expect((await oslo.get("ConfigMap", "o0")).data).toEqual({ v: "2" });
});

test.each(["forbidden", "crowded"])("objects are read one by one where listing them is %s", async (how) => {
  const { fleet, oslo } = await startOslo();
  await fleet.deploy(
    "owner",
    [...names(how === "crowded" ? 90 : 0, "a"), "o4"].map((name) => fleet.configMap(name)),
  );
  await fleet.ready("owner");
  if (how === "forbidden") oslo.proxy.fail({ verb: "list", ...maps }, 403);
  oslo.proxy.forget();

  await fleet.deploy(
    "web",
    names(5).map((name) => fleet.configMap(name)),
  );

  expect((await fleet.reason("web", "OwnershipConflict")).message).toContain("/o4");
  const reads = oslo.proxy.requests({ verb: ["get", "list"], ...maps }).slice(0, 6);
  expect(reads.filter(({ verb }) => verb === "list")).toHaveLength(1);
  expect(reads[0].query.get("limit")).toBe("40");
});

test("a deployment writes what was edited, in the source or by hand, and a retrigger writes everything", async () => {
  const { fleet, oslo } = await startOslo();
  const group = `${uniqueName("skip")}.example.com`;
  const metadata = (name) => ({ name, namespace: fleet.target });
  const env = ["A", "B"].map((name) => ({ name, value: "" }));
  const workload = (name) => {
    const manifest = deployment(name, fleet.target, "web:1", NO_WAIT);
    Object.assign(manifest.spec.template.spec.containers[0], {
      env,
      args: [],
      resources: { limits: { cpu: "1000m" } },
    });
    manifest.spec.template.spec.volumes = [{ name: "tmp", emptyDir: {} }];
    manifest.spec.template.metadata.creationTimestamp = null;
    return manifest;
  };
  const content = (v) => [
    customKind(group, "Widget"),
    fleet.configMap("source", { v }),
    fleet.configMap("empty"),
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: metadata("service"),
      spec: { selector: { app: "app" }, ports: [80, 443].map((port) => ({ name: `p${port}`, port })) },
    },
    { apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role", metadata: metadata("role"), rules: [] },
    ...["map", "edited", "removed", "deleted", "added"].map((name) => fleet.configMap(name, { v: "1" })),
    ...["app", "reordered", "reported"].map(workload),
    ...["secret", "rewritten"].map((name) => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: metadata(name),
      stringData: { v: "1" },
    })),
    ...["widget", "emptied"].map((name) => ({
      apiVersion: `${group}/v1`,
      kind: "Widget",
      metadata: metadata(name),
      spec: { size: 1 },
    })),
  ];
  await fleet.deploy("web", content("1"));
  await fleet.ready("web");

  const patch = (kind, name, type, body, ...more) =>
    oslo.server.kubectl("patch", kind, name, "-n", fleet.target, `--type=${type}`, "-p", JSON.stringify(body), ...more);
  const list = "/spec/template/spec/containers/0/env";
  await Promise.all([
    oslo.patch("ConfigMap", "edited", { data: { v: "x" } }),
    oslo.patch("ConfigMap", "removed", { data: { v: null } }),
    oslo.patch("ConfigMap", "added", { data: { more: "x" } }),
    oslo.delete("ConfigMap", "deleted"),
    patch("deployment", "reordered", "json", [{ op: "move", from: `${list}/1`, path: `${list}/0` }]),
    patch("deployment", "reported", "merge", { status: { replicas: 1 } }, "--subresource=status"),
    patch(`widgets.${group}`, "emptied", "merge", { spec: { size: null } }),
    oslo.apply({ apiVersion: "v1", kind: "Secret", metadata: metadata("rewritten"), stringData: { v: "x" } }),
  ]);
  await fleet.stop();
  await fleet.putSource("web", content("2"));
  oslo.proxy.forget();
  await fleet.controller.start();

  await expect.poll(async () => (await oslo.get("ConfigMap", "source")).data.v).toBe("2");
  await fleet.ready("web");
  expect(written(oslo)).toEqual(["deleted", "edited", "emptied", "removed", "reordered", "rewritten", "source"]);
  expect((await oslo.get("ConfigMap", "removed")).data).toEqual({ v: "1" });

  oslo.proxy.forget();
  const { name } = (await fleet.summary("web", "oslo")).metadata;
  await fleet.admin.patch(clusterSummaries, name, {
    metadata: { annotations: { "projectsveltos.io/retrigger": "1" } },
  });
  await expect.poll(() => written(oslo)).toHaveLength(content("2").length);
});

test("drift detection reads many objects with a list, and looks closer only at those that have drifted", async () => {
  const { fleet, oslo } = await startOslo();
  const content = names(12).map((name) => fleet.configMap(name, { v: "1" }));
  await fleet.deploy("web", content, { syncMode: "ContinuousWithDriftDetection" });
  await fleet.ready("web");
  await fleet.stop();
  await oslo.patch("ConfigMap", "o3", { data: { v: "x" } });
  oslo.proxy.forget();

  await fleet.start();
  await expect.poll(async () => (await oslo.get("ConfigMap", "o3")).data.v).toBe("1");
  expect(new Set(oslo.proxy.requests({ verb: "get", ...maps }).map(({ name }) => name))).toEqual(new Set(["o3"]));

  await oslo.delete("ConfigMap", "o7");
  await oslo.appears("ConfigMap", "o7");
});

test("a value that an exclusion kept back is applied by the first deployment without it", async () => {
  const { fleet, oslo } = await startOslo();
  const content = (v, other) => [
    fleet.configMap("a", { v }),
    ...["b", "c"].map((name) => fleet.configMap(name, { other })),
  ];
  const deployed = async (v, other) => {
    await fleet.putSource("web", content(v, other));
    await expect.poll(async () => (await oslo.get("ConfigMap", "b")).data.other).toBe(other);
    await fleet.ready("web");
    return (await oslo.get("ConfigMap", "a")).data.v;
  };
  await fleet.deploy("web", content("1", "1"), {
    syncMode: "ContinuousWithDriftDetection",
    driftExclusions: [{ paths: ["/data/v"] }],
  });
  await fleet.ready("web");
  expect(await deployed("2", "2")).toBe("1");

  await fleet.editProfile("web", { spec: { syncMode: "Continuous", driftExclusions: null } });
  await fleet.ready("web");

  expect(await deployed("2", "3")).toBe("2");
});

test("objects are handed over in few writes to the next owner's summary, and the rest are removed side by side", async () => {
  const { fleet, oslo } = await startOslo();
  const shared = names(48).map((name) => fleet.configMap(name));
  await fleet.deploy("old", [...shared, ...names(5, "own").map((name) => fleet.configMap(name))]);
  await fleet.ready("old");
  await fleet.deploy("new", shared);
  await fleet.reason("new", "OwnershipConflict");
  const { name } = (await fleet.summary("new", "oslo")).metadata;
  const deletions = oslo.proxy.hang({ verb: "delete" });
  fleet.controller.proxy.forget();

  await fleet.deleteProfile("old", { wait: false });
  await deletions.hit(5);
  deletions.release();

  await fleet.gone("old");
  await fleet.ready("new");
  expect(await oslo.names("ConfigMap")).toEqual(names(48).sort());
  expect(fleet.controller.proxy.writes({ name, subresource: "status" }).length).toBeLessThan(30);
});
