import { readFileSync } from "node:fs";
import { load } from "js-yaml";
import { expect, onTestFinished, test } from "vitest";
import { serve } from "../../src/runtime/http-server.ts";
import { Metrics } from "../../src/runtime/metrics.ts";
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

test("a scrape tells what the fleet did, has all that the alerts, dashboard and manual name, and forgets what is deleted", async () => {
  const observer = new Metrics();
  const server = await serve({ host: "127.0.0.1", port: 0 }, observer.routes);
  onTestFinished(() => server.close());
  const text = async (path = "/metrics") => (await fetch(`http://${server.address}${path}`)).text();
  const total = async (name, labels = {}) =>
    parse(await text())
      .filter((each) => each.name === name && Object.entries(labels).every(([key, is]) => each.labels[key] === is))
      .reduce((sum, { value }) => (sum ?? 0) + value, undefined);
  const fleet = await startFleet({ clusters: { oslo: {}, lima: { far: "yes" } }, controller: { observer } });
  const oslo = fleet.cluster("oslo");
  const onOslo = { cluster_type: "Sveltos", cluster_name: "oslo", feature: "Resources" };
  const web = { profile_kind: "ClusterProfile", profile_name: "web" };

  fleet.proxy.fail(({ method, path }) => method === "PUT" && path.includes("/clustersummaries/"), 409, { times: 1 });
  await fleet.deploy("web", fleet.configMap("settings", { a: "1" }), { syncMode: "ContinuousWithDriftDetection" });
  await fleet.ready("web");
  await fleet.settled();
  await oslo.delete("ConfigMap", "settings");
  await expect.poll(() => total("projectsveltos_total_drifts", { ...onOslo, ...web })).toBe(1);
  expect(await total("fleetwright_drift_repairs_total", web)).toBe(1);
  expect(await total("projectsveltos_matching_clusters", web)).toBe(2);
  expect(await total("fleetwright_profile_clusters", { ...web, state: "ready" })).toBe(2);
  expect(await total("fleetwright_clusters", { state: "ready" })).toBe(2);
  expect(await total("projectsveltos_reconcile_outcome_total", { ...onOslo, status: "success" })).toBe(1);
  expect(await total("fleetwright_api_conflicts_total", { target: "management" })).toBeGreaterThan(0);
  const patches = { target: "workload", verb: "patch", code: "201" };
  expect(await total("fleetwright_api_requests_total", patches)).toBeGreaterThanOrEqual(3);
  fleet.proxy.expireWatches(({ path }) => path.includes("/clusterreports"));
  await expect
    .poll(() => total("fleetwright_watch_restarts_total", { target: "management", cause: "expired" }))
    .toBe(1);

  await fleet.deploy("rival", fleet.configMap("settings"));
  await expect.poll(() => total("fleetwright_profile_failures", { reason: "OwnershipConflict" })).toBe(2);
  expect(await total("projectsveltos_reconcile_outcome_total", { ...onOslo, status: "failure" })).toBeGreaterThan(0);
  await applyPolicy(fleet, { maxConcurrent: 1, profileSelector: { matchLabels: { paced: "yes" } } });
  const unhealthy = { validateHealths: checkThat(fleet, "false"), maxUpdate: 1 };
  await fleet.deploy("slow", fleet.configMap("other"), unhealthy, { labels: { paced: "yes" } });
  await expect.poll(() => total("fleetwright_policy_slots_in_use", { policy: "fleet" })).toBe(1);
  expect(await total("fleetwright_profile_slots_in_use", { profile_name: "slow" })).toBe(1);

  const [all, overview] = [await text(), await text("/metrics/overview")];
  expect(queries.flatMap((query) => missing(query, parse(overview)))).toEqual([]);
  expect(overview).not.toContain("cluster_name");
  const served = captured(all, /^# TYPE (\w+)/gm).filter((name) => !/^(process|nodejs)_/.test(name));
  expect(new Set(captured(read("docs/reference/metrics.md"), /^\| `(\w+)` \|/gm))).toEqual(new Set(served));

  await fleet.cluster("lima").deregister();
  await eventually(async () => expect(await text()).not.toContain('cluster_name="lima"'));
  for (const profile of ["slow", "rival", "web"]) await fleet.deleteProfile(profile);
  await eventually(async () => expect(await text()).not.toMatch(/profile_name|cluster_name/));
  expect(await total("fleetwright_leader")).toBe(1);
  await fleet.stop();
  expect([await total("fleetwright_leader"), await total("fleetwright_clusters")]).toEqual([0, undefined]);
});
