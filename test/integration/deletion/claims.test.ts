import { expect, test } from "vitest";
import { startFleet } from "../../support/fleet.ts";
import { serveAnyChart } from "../../support/fleet/charts.ts";
import { applyPolicy } from "../../support/fleet/rollouts.ts";
import { JumpingClock } from "../../support/jumping-clock.ts";
import { customKind } from "../../support/manifests.ts";
import { uniqueName } from "../../support/unique-name.ts";
import { startOslo } from "../deploy/oslo.ts";

const deleted = (cluster) =>
  cluster.proxy
    .writes({ verb: "delete" })
    .map(({ name }) => name)
    .filter((name) => !name.startsWith("sh.helm.release"));

const ownerOf = async (cluster, name) =>
  (await cluster.get("ConfigMap", name)).metadata.annotations["projectsveltos.io/owner-name"];

test("a profile that waits for its wave is handed objects as they are, and removes them if it leaves first", async () => {
  const fleet = await startFleet({ clusters: { dev: { ring: "dev" }, prod: {} } });
  const prod = fleet.cluster("prod");
  await fleet.ready(await fleet.deploy("old", fleet.configMap("a", { by: "old" })));
  await applyPolicy(fleet, { waves: [{ name: "dev", clusterSelector: { matchLabels: { ring: "dev" } }, soak: "1h" }] });

  await fleet.deploy("new", fleet.configMap("a", { by: "new" }));
  await fleet.deleteProfile("old");
  await fleet.reason("new", "AwaitingWave");

  expect((await prod.get("ConfigMap", "a")).data).toEqual({ by: "old" });
  expect(await ownerOf(prod, "a")).toBe("new");
  await fleet.deleteProfile("new");
  expect(await prod.names("ConfigMap")).toEqual([]);
});

test("a claimant that the watches have not delivered yet is found", async () => {
  const { fleet, oslo } = await startOslo();
  await fleet.ready(await fleet.deploy("old", [fleet.configMap("a"), fleet.configMap("b")]));
  fleet.proxy.holdEvents({ resource: "clusterprofiles" });

  await fleet.deploy("new", fleet.configMap("a"));
  await fleet.putSource("old", fleet.configMap("b"));

  await expect.poll(() => ownerOf(oslo, "a")).toBe("new");
  expect(deleted(oslo)).toEqual([]);
});

test("an object survives a move in which the edit that drops it comes first", async () => {
  const clock = new JumpingClock();
  const { fleet, oslo } = await startOslo({ controller: { clock, timings: { removalDelayMs: 3_600_000 } } });
  await fleet.ready(await fleet.deploy("old", [fleet.configMap("a"), fleet.configMap("b", { v: "1" })]));
  await fleet.putSource("old", fleet.configMap("b", { v: "2" }));
  await expect.poll(async () => (await oslo.get("ConfigMap", "b")).data.v).toBe("2");

  await fleet.deploy("new", fleet.configMap("a"));
  await expect.poll(async () => clock.jump(60_000) ?? (await ownerOf(oslo, "a"))).toBe("new");

  expect(deleted(oslo)).toEqual([]);
});

test("a withdrawal waits for a claimant's download, and one that fails still keeps the release that it names", async () => {
  const { fleet, oslo } = await startOslo();
  const [working, broken] = [await serveAnyChart(fleet), await serveAnyChart(fleet)];
  const source = await fleet.putSource("shared", fleet.configMap("plain"));
  const helmCharts = [
    working.release("named", [fleet.configMap("a")]),
    working.release("other", [fleet.configMap("b")]),
  ];
  await fleet.ready(await fleet.applyProfile("old", { helmCharts, policyRefs: [source] }));
  const observed = broken.server.hang();

  await fleet.applyProfile("new", {
    helmCharts: [broken.release("named", [], { chartVersion: "9.9.9" })],
    policyRefs: [source],
  });
  await fleet.deleteProfile("old", { wait: false });
  await fleet.reason("old", "Withdrawing");
  await expect.poll(() => broken.server.requests.length).toBeGreaterThan(0);
  expect(deleted(oslo)).toEqual([]);

  observed();
  await fleet.gone("old");
  expect(await oslo.names("ConfigMap")).toEqual(["a", "plain"]);
});

test("an object that was handed to a revision which never comes is pruned after all", async () => {
  const { fleet, oslo } = await startOslo();
  await fleet.ready(await fleet.deploy("old", fleet.configMap("a")));
  await fleet.ready(await fleet.deploy("new", fleet.configMap("own")));
  await fleet.editProfile("new", { spec: { dependsOn: ["absent"] } });
  await fleet.putSource("new", [fleet.configMap("own"), fleet.configMap("a")]);
  await fleet.deleteProfile("old");
  expect(await ownerOf(oslo, "a")).toBe("new");

  await fleet.putSource("new", fleet.configMap("own"));
  await fleet.editProfile("new", { spec: { dependsOn: null } });

  await oslo.gone("ConfigMap", "a");
});

test.each(["a manifest", "a chart"])(
  "a lower tier takes an object from %s to the other kind, and gives it back",
  async (kind) => {
    const { fleet, oslo } = await startOslo();
    const { release } = await serveAnyChart(fleet);
    const deploy = (name, asChart, spec) => {
      const object = fleet.configMap("shared", { [name]: "yes" });
      return asChart
        ? fleet.applyProfile(name, { helmCharts: [release(name, [object])], ...spec })
        : fleet.deploy(name, object, spec);
    };
    const data = async () => (await oslo.get("ConfigMap", "shared")).data;
    await fleet.ready(await deploy("first", kind === "a chart", {}));

    await deploy("second", kind !== "a chart", {});
    expect((await fleet.reason("second", "OwnershipConflict")).message).toMatch(
      /shared.* belongs to ClusterProfile first/,
    );
    expect(await data()).toEqual({ first: "yes" });

    await fleet.ready(await deploy("second", kind !== "a chart", { tier: 50 }));
    await fleet.reason("first", "OwnershipConflict");
    expect(await data()).toEqual({ second: "yes" });

    await fleet.deleteProfile("second");
    await fleet.ready("first");
    expect(await data()).toEqual({ first: "yes" });
    expect(deleted(oslo)).toEqual([]);
  },
);

test("a manifest and a chart of one profile conflict over an object, until the reference has a tier", async () => {
  const { fleet, oslo } = await startOslo();
  const { release } = await serveAnyChart(fleet);
  const source = await fleet.putSource("web", fleet.configMap("shared", { by: "manifest" }));
  const helmCharts = [release("web", [fleet.configMap("shared", { by: "chart" })])];

  await fleet.applyProfile("web", { policyRefs: [source], helmCharts });
  expect((await fleet.reason("web", "OwnershipConflict")).message).toContain("is also in ConfigMap");

  await fleet.ready(await fleet.applyProfile("web", { policyRefs: [{ ...source, tier: 200 }], helmCharts }));
  expect((await oslo.get("ConfigMap", "shared")).data).toEqual({ by: "chart" });
  await fleet.ready(await fleet.applyProfile("web", { policyRefs: [{ ...source, tier: 50 }], helmCharts }));
  expect((await oslo.get("ConfigMap", "shared")).data).toEqual({ by: "manifest" });
});

test("a CRD that moves into a chart's crds directory stays", async () => {
  const { fleet, oslo } = await startOslo();
  const definition = customKind(`${uniqueName("moved")}.example.com`, "Widget");
  const { release } = await serveAnyChart(fleet, { "crds/widget.yaml": JSON.stringify(definition) });
  await fleet.ready(await fleet.deploy("web", definition));

  await fleet.ready(await fleet.applyProfile("web", { helmCharts: [release("web", [])] }));

  expect(deleted(oslo)).toEqual([]);
});

test("two registrations of one cluster, at two addresses, delete nothing until the second leaves", async () => {
  const { fleet, oslo } = await startOslo({ clusters: { oslo: { on: "yes" } } });
  const { release } = await serveAnyChart(fleet);
  const helmCharts = [release("web", [fleet.configMap("in-chart")])];
  await fleet.ready(await fleet.deploy("web", fleet.configMap("plain"), { helmCharts }, { select: { on: "yes" } }));
  const twin = await fleet.addCluster("twin", { on: "yes" }, { server: oslo.server });
  await fleet.until("web", "both ready", ({ status }) => status?.clusters?.ready === 2);

  await twin.relabel({ on: null });
  await expect.poll(() => fleet.summaries()).toHaveLength(1);
  expect(await oslo.names("ConfigMap")).toEqual(["in-chart", "plain"]);

  await oslo.relabel({ on: null });
  await expect.poll(() => oslo.names("ConfigMap")).toEqual([]);
});

test.each([
  ["its name, with nothing in common", "oslo", []],
  ["another name and address", "renamed", ["kept"]],
])("a cluster that is registered again under %s loses what was dropped meanwhile", async (_, name, kept) => {
  const { fleet, oslo } = await startOslo();
  const { release } = await serveAnyChart(fleet);
  const objects = kept.map((each) => fleet.configMap(each));
  await fleet.ready(
    await fleet.deploy("web", [...objects, fleet.configMap("dropped")], {
      helmCharts: [release("web", [fleet.configMap("in-chart")])],
    }),
  );
  await oslo.deregister();
  await expect.poll(() => fleet.summaries()).toEqual([]);

  await fleet.deploy("web", [...objects, fleet.configMap("new")]);
  await fleet.addCluster(name, {}, { server: oslo.server });

  await expect.poll(() => oslo.names("ConfigMap")).toEqual([...kept, "new"]);
});

test("no password or token of a URL is written on an object, and one that was is taken off", async () => {
  const { fleet, oslo } = await startOslo();
  const { server } = await serveAnyChart(fleet);
  const clean = server.put("/a.yaml", JSON.stringify(fleet.configMap("a")));
  const url = `${clean.replace("//", "//bob:PASSWORD@")}?token=TOKEN`;
  const source = async () =>
    (await oslo.get("ConfigMap", "a")).metadata.annotations["projectsveltos.io/reference-name"];
  await fleet.ready(await fleet.applyProfile("web", { policyRefs: [{ remoteURL: { url } }] }));
  expect(await source()).toBe(clean);

  await oslo.patch("ConfigMap", "a", { metadata: { annotations: { "projectsveltos.io/reference-name": url } } });
  await fleet.restart();

  await expect.poll(source).toBe(clean);
});
