import { expect, test } from "vitest";
import { restoreFromBackup } from "../../faults/backup.ts";
import { serveAnyChart } from "../../support/fleet/charts.ts";
import { startOslo } from "../deploy/oslo.ts";

const TEMPLATE = { annotations: { "projectsveltos.io/template": "true" } };

async function startDatabase(route: string, options = {}) {
  const { fleet, oslo } = await startOslo(options);
  const { release } = await serveAnyChart(fleet);
  const deploy = async (profile, host, { length = 16, annotations = {}, spec = {} } = {}) => {
    const metadata = { name: "db", namespace: fleet.target, annotations };
    const secret = {
      apiVersion: "v1",
      kind: "Secret",
      metadata,
      stringData: { host, password: `{{ randAlphaNum ${length} }}` },
    };
    const content =
      route === "a chart"
        ? { helmCharts: [release("db", [secret])] }
        : { policyRefs: [await fleet.putSource(profile, JSON.stringify(secret, null, 1), TEMPLATE)] };
    await fleet.applyProfile(profile, { ...content, ...spec });
  };
  /** The password, once the Secret names this host. */
  const passwordAt = async (host) => {
    const read = async (key) => atob((await oslo.find("Secret", "db"))?.data[key] ?? "");
    await expect.poll(() => read("host")).toBe(host);
    return read("password");
  };
  return { fleet, oslo, deploy, passwordAt };
}

const routes = ["a manifest", "a chart"];

test.each(routes)(
  "a password in %s outlives an edit, a rename, re-registering, a restore and the loss of the revisions",
  async (route) => {
    const { fleet, oslo, deploy, passwordAt } = await startDatabase(route);
    const changes = {
      edit: async () => {},
      rename: async () => {
        await deploy("new", "edit");
        await fleet.deleteProfile("old");
      },
      register: async () => {
        await oslo.deregister();
        await expect.poll(() => fleet.summaries()).toEqual([]);
        await fleet.addCluster("lima", {}, { proxy: oslo.proxy });
      },
      restore: async () => {
        await fleet.stop();
        await restoreFromBackup(fleet);
        await fleet.start();
      },
      loss: async () => {
        await fleet.stop();
        const { namespace } = fleet.management;
        const stored = (await fleet.admin.list("Secret", namespace)).filter(
          ({ type }) => type === "fleetwright.io/revision",
        );
        for (const { metadata } of stored) await fleet.admin.delete("Secret", metadata.name, namespace);
        await fleet.start();
      },
    };
    await deploy("old", "first");
    const password = await passwordAt("first");

    for (const [name, change] of Object.entries(changes)) {
      const profile = name === "edit" ? "old" : "new";
      await change();
      await deploy(profile, name);
      expect(await passwordAt(name), name).toBe(password);
      await fleet.ready(profile);
    }
  },
);

test.each(routes)(
  "a password in %s that cannot be kept stalls the profile, and is replaced on request",
  async (route) => {
    const { fleet, deploy, passwordAt } = await startDatabase(route);
    await deploy("web", "first");
    const password = await passwordAt("first");

    await deploy("web", "second", { length: 32 });
    const { message } = await fleet.reason("web", "GeneratedValueAtRisk");
    expect(message).toMatch(/password: a generated value cannot be kept.*fleetwright.io\/rotate/);
    expect(await passwordAt("first")).toBe(password);

    await deploy("web", "second", { length: 32, annotations: { "fleetwright.io/rotate": "1" } });
    expect(await passwordAt("second")).toHaveLength(32);
  },
);

test.each(routes)(
  "a profile that was rendered before the password in %s existed takes it over unchanged",
  async (route) => {
    const { fleet, oslo, deploy, passwordAt } = await startDatabase(route);
    const gate = {
      name: "gate",
      featureID: route === "a chart" ? "Helm" : "Resources",
      version: "v1",
      group: "",
      kind: "ConfigMap",
      namespace: fleet.target,
    };
    await deploy("late", "late", { spec: { tier: 50, preDeployChecks: [gate] } });
    await fleet.reason("late", "CheckFailed");
    await deploy("early", "early");
    const password = await passwordAt("early");

    await oslo.apply(fleet.configMap("open"));

    expect(await passwordAt("late")).toBe(password);
    await fleet.ready("late");
  },
);
