import { readFileSync } from "node:fs";
import { load } from "js-yaml";
import { describe, expect, test } from "vitest";
import { serve } from "../../src/runtime/http-server.ts";
import { Metrics } from "../../src/runtime/metrics.ts";
import { cleanUp, sharedSetup } from "../support/cleanup.ts";
import { eventually } from "../support/eventually.ts";
import { startFleet } from "../support/fleet.ts";
import { applyPolicy, checkThat } from "../support/fleet/rollouts.ts";

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");

const queries = [
  ...load(read("config/monitoring/alerts.yaml")).spec.groups.flatMap(({ rules }) =>
    rules.map(({ expr, annotations }) => ({ expr, caption: annotations.summary })),
  ),
  ...JSON.parse(read("config/monitoring/dashboard.json")).panels.flatMap(({ targets }) =>
    targets.map(({ expr, legendFormat }) => ({ expr, caption: legendFormat })),
  ),
];

const captured = (text, pattern) => [...text.matchAll(pattern)].map(([, group]) => group);

function parse(text) {
  return [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = "", value]) => ({
    name,
    labels: Object.fromEntries([...labels.matchAll(/(\w+)="(.*?)"/g)].map((match) => match.slice(1))),
    value: Number(value),
  }));
}

/** The metrics and labels that a query or its caption names, and the scrape lacks. */
function missing({ expr, caption }, series) {
  const grouped = captured(expr, /by \((.*?)\)/g).flatMap((list) => list.split(", "));
  const shown = captured(caption, /\{\{(?: \$labels\.)?(\w+) ?\}\}/g);
  const selectors = [...expr.matchAll(/(\w+)\{(.*?)\}/g)];
  // Every metric has a selector, for its job, so any other word with an underscore would go unchecked.
  const unchecked = captured(expr.replace(/\w+\{.*?\}|by \(.*?\)|\[.*?\]|\w+\(/g, ""), /(\w*_\w*)/g);
  const lacking = selectors.flatMap(([, name, matchers]) => {
    const own = series.filter((each) => each.name === name);
    if (own.length === 0) return [name];
    return [...captured(matchers, /(\w+)(?:=~?|!=)"/g), ...grouped, ...shown]
      .filter((label) => !["job", "instance"].includes(label) && !own.some(({ labels }) => label in labels))
      .concat(
        [...matchers.matchAll(/(\w+)="(.*?)"/g)]
          .filter(([, label, value]) => label !== "job" && !own.some(({ labels }) => labels[label] === value))
          .map(([matcher]) => matcher),
      )
      .map((label) => `${name}: ${label}`);
  });
  return [...unchecked, ...lacking];
}

const onOslo = { cluster_type: "Sveltos", cluster_name: "oslo", feature: "Resources" };
const web = { profile_kind: "ClusterProfile", profile_name: "web" };

/** A fleet that has deployed one profile through one conflict, and repaired one drift. */
async function monitored() {
  const observer = new Metrics();
  const server = await serve({ host: "127.0.0.1", port: 0 }, observer.routes);
  cleanUp(() => server.close());
  const text = async (path = "/metrics") => (await fetch(`http://${server.address}${path}`)).text();
  const total = async (name, labels = {}) =>
    parse(await text())
      .filter((each) => each.name === name && Object.entries(labels).every(([key, is]) => each.labels[key] === is))
      .reduce((sum, { value }) => (sum ?? 0) + value, undefined);
  const fleet = await startFleet({ clusters: { oslo: {}, lima: { far: "yes" } }, controller: { observer } });
  const oslo = fleet.cluster("oslo");

  fleet.proxy.fail(({ method, path }) => method === "PUT" && path.includes("/clustersummaries/"), 409, { times: 1 });
  await fleet.deploy("web", fleet.configMap("settings", { a: "1" }), { syncMode: "ContinuousWithDriftDetection" });
  await fleet.ready("web");
  await fleet.settled();
  await oslo.delete("ConfigMap", "settings");
  await eventually(async () => expect(await total("projectsveltos_total_drifts", { ...onOslo, ...web })).toBe(1));
  return { fleet, text, total };
}

/** Adds a profile that fails on both clusters, and one that holds a policy's only slot. */
async function addTrouble({ fleet, total }) {
  await fleet.deploy("rival", fleet.configMap("settings"));
  await eventually(async () =>
    expect(await total("fleetwright_profile_failures", { reason: "OwnershipConflict" })).toBe(2),
  );
  await applyPolicy(fleet, { maxConcurrent: 1, profileSelector: { matchLabels: { paced: "yes" } } });
  const unhealthy = { validateHealths: checkThat(fleet, "false"), maxUpdate: 1 };
  await fleet.deploy("slow", fleet.configMap("other"), unhealthy, { labels: { paced: "yes" } });
  await eventually(async () => expect(await total("fleetwright_policy_slots_in_use", { policy: "fleet" })).toBe(1));
}

describe("the scrape of a healthy fleet", () => {
  let fleet, total;
  sharedSetup(async () => ({ fleet, total } = await monitored()));

  test("counts a drift's repair", async () => {
    expect(await total("fleetwright_drift_repairs_total", web)).toBe(1);
  });

  test("counts the clusters that match and are ready", async () => {
    expect(await total("projectsveltos_matching_clusters", web)).toBe(2);
    expect(await total("fleetwright_profile_clusters", { ...web, state: "ready" })).toBe(2);
    expect(await total("fleetwright_clusters", { state: "ready" })).toBe(2);
  });

  test("counts each cluster's successful deployments", async () => {
    expect(await total("projectsveltos_reconcile_outcome_total", { ...onOslo, status: "success" })).toBe(1);
  });

  test("counts requests and conflicts by the server that they went to", async () => {
    expect(await total("fleetwright_api_conflicts_total", { target: "management" })).toBeGreaterThan(0);
    const patches = { target: "workload", verb: "patch", code: "201" };
    expect(await total("fleetwright_api_requests_total", patches)).toBeGreaterThanOrEqual(3);
  });

  test("counts a watch that expires", async () => {
    fleet.proxy.expireWatches(({ path }) => path.includes("/clusterreports"));
    await expect
      .poll(() => total("fleetwright_watch_restarts_total", { target: "management", cause: "expired" }))
      .toBe(1);
  });
});

describe("the scrape of a fleet in trouble", () => {
  let total, all, overview;
  sharedSetup(async () => {
    const started = await monitored();
    const { fleet, text } = started;
    total = started.total;
    fleet.proxy.expireWatches(({ path }) => path.includes("/clusterreports"));
    await eventually(async () => expect(await total("fleetwright_watch_restarts_total", { cause: "expired" })).toBe(1));
    await addTrouble(started);
    [all, overview] = [await text(), await text("/metrics/overview")];
  });

  test("counts each cluster's failed deployments", async () => {
    expect(await total("projectsveltos_reconcile_outcome_total", { ...onOslo, status: "failure" })).toBeGreaterThan(0);
  });

  test("shows which profile holds a slot", async () => {
    expect(await total("fleetwright_profile_slots_in_use", { profile_name: "slow" })).toBe(1);
  });

  test("has in its overview all that the alerts and the dashboard name", () => {
    expect(queries.flatMap((query) => missing(query, parse(overview)))).toEqual([]);
  });

  test("has no series for single clusters in its overview", () => {
    expect(overview).not.toContain("cluster_name");
  });

  test("has exactly the metrics that the manual lists", () => {
    const served = captured(all, /^# TYPE (\w+)/gm).filter((name) => !/^(process|nodejs)_/.test(name));
    expect(new Set(captured(read("docs/reference/metrics.md"), /^\| `(\w+)` \|/gm))).toEqual(new Set(served));
  });
});

test("the series of a cluster or a profile go when it is deleted", async () => {
  const started = await monitored();
  const { fleet, text } = started;
  await addTrouble(started);

  await fleet.cluster("lima").deregister();
  await eventually(async () => expect(await text()).not.toContain('cluster_name="lima"'));
  for (const profile of ["slow", "rival", "web"]) await fleet.deleteProfile(profile);
  await eventually(async () => expect(await text()).not.toMatch(/profile_name|cluster_name/));
});

test("a controller that stops leading says so, and stops reporting on the fleet", async () => {
  const { fleet, total } = await monitored();
  expect(await total("fleetwright_leader")).toBe(1);
  await fleet.stop();
  expect([await total("fleetwright_leader"), await total("fleetwright_clusters")]).toEqual([0, undefined]);
});
