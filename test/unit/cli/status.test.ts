import { expect, test } from "vitest";
import { conditionsFor } from "../../../src/api/conditions.ts";
import { desiredAnnotations } from "../../../src/api/desired-state.ts";
import { referenceTo } from "../../../src/api/identity.ts";
import { profileLabels } from "../../../src/api/names.ts";
import { Output } from "../../../src/cli/common/output.ts";
import { chooseUndo } from "../../../src/cli/rollout/history.ts";
import { parseProfile } from "../../../src/cli/status/reference.ts";
import { clusterReport, detailReport, profileReport } from "../../../src/status/reports.ts";
import { findCluster } from "../../../src/cli/status/run.ts";
import { clusterText, detailText } from "../../../src/cli/status/text.ts";
import { FleetView } from "../../../src/status/view.ts";
import { fromSveltos } from "../../../src/cluster/cluster.ts";

const [A, B, C] = ["a", "b", "c"].map((digit) => `v1-${digit.repeat(40)}`);
const layout = { wide: false, bars: false };
const id = (name, namespace = "fleet") => ({ type: "Sveltos", namespace, name });

function cluster(name, labels = {}, spec = {}, namespace = "fleet") {
  const status = { ready: true, endpoint: "e" };
  return fromSveltos({ kind: "SveltosCluster", metadata: { namespace, name, labels }, spec, status }, 0);
}

function profile(name, names, status = {}, spec = {}, annotations = {}) {
  const counts = { matched: names.length, ready: 0, updating: 0, waiting: 0, failed: 0, unreachable: 0, paused: 0 };
  const matchingClusters = names.slice(0, 1000).map((each) => referenceTo(id(each)));
  const rollout = { id: B, phase: "Progressing", wave: 0, waveName: "first" };
  const conditions = conditionsFor({ reason: "Provisioning", message: "under way" }, 1, [], "");
  const base = { observedGeneration: 1, conditions, clusters: counts, matchingClusters, rollout };
  return {
    kind: "ClusterProfile",
    metadata: { name, generation: 1, annotations },
    spec,
    status: { ...base, ...status },
  };
}

function summary(owner, name, rollout, reason = "Provisioned", message = "fine", waiting?) {
  const annotations = desiredAnnotations({
    type: "deploy",
    attempt: 1,
    assignment: { revision: "r", rollout },
    waiting,
  });
  return {
    metadata: { namespace: "fleet", labels: profileLabels({ kind: "ClusterProfile", name: owner }), annotations },
    spec: { clusterNamespace: "fleet", clusterName: name, clusterType: "Sveltos" },
    status: { attempt: 1, revision: "r", conditions: conditionsFor({ reason, message }, 1, [], "") },
  };
}

function group(reason, names) {
  return { reason, message: "…", count: names.length, clusters: names.slice(0, 50).map((name) => `fleet/${name}`) };
}

function text(lines) {
  let all = "";
  new Output({ write: (more) => (all += more) }, {}).lines(lines);
  return all;
}

function largeFleet() {
  const names = Array.from({ length: 1200 }, (_, at) => `c${String(at).padStart(4, "0")}`);
  const slots = [{ profile: "ClusterProfile//web", cluster: "Sveltos/fleet/c0000", topology: "north" }];
  const waves = [{ name: "first", clusterSelector: { matchLabels: { ring: "1" } } }];
  const spec = { waves, maxPerTopology: { key: "region", max: 1 } };
  const waiting = [group("AwaitingSlot", names.slice(1, 200)), group("AwaitingWave", names.slice(200, -1))];
  const web = profile("web", names, { policy: "prod", waiting, failures: [group("CheckFailed", ["c0000"])] });
  const waitingAt = (at) => at < 1199 && { reason: at < 200 ? "AwaitingSlot" : "AwaitingWave", message: "" };
  const view = new FleetView({
    profiles: [web],
    policies: [{ metadata: { name: "prod" }, spec, status: { slots } }],
    clusters: names.map((name, at) =>
      cluster(name, { region: "north", ring: at < 200 ? "1" : "2" }, { paused: at === 1199 }),
    ),
    summaries: names.map((name, at) =>
      at
        ? summary("web", name, A, undefined, undefined, waitingAt(at))
        : summary("web", name, B, "CheckFailed", "no pods"),
    ),
  });
  return { view, web };
}

test("each of 1,200 clusters gets its own reason, though the profile's lists are cut short, and it all fits a screen", () => {
  const { view, web } = largeFleet();

  const report = detailReport(view, web);

  const having = (reason) => report.clusters.filter((each) => each.reason === reason).length;
  expect(["CheckFailed", "AwaitingSlot", "AwaitingWave", "Paused"].map(having)).toEqual([1, 199, 999, 1]);
  expect(detailText(report, layout).length).toBeLessThan(35);
  expect(detailText(report, { ...layout, wide: true }).length).toBeGreaterThan(1200);
});

test("a cluster that waits for a slot is shown the cap, the holder and why that one is not done", () => {
  const shown = text(clusterText(clusterReport(largeFleet().view, id("c0150")), layout));

  expect(shown).toContain(
    "  └ RolloutPolicy prod allows 1 at once with region=north\n    └ a slot is held by web on fleet/c0000: CheckFailed: no pods\n",
  );
});

test("a cluster of a later wave is shown a few of those that it waits for", () => {
  const [web] = clusterReport(largeFleet().view, id("c1100")).profiles;

  expect(web.because.map(({ subject }) => subject)).toEqual([
    "this cluster is in wave remaining of RolloutPolicy prod",
    ...[0, 1, 2, 3, 4].map((at) => `wave first waits for fleet/c000${at}`),
    "and 195 more",
  ]);
});

test("dependencies are followed to the end, also round a cycle, and a profile that selects other clusters is left out", () => {
  const waiting = [group("AwaitingDependency", ["oslo"])];
  const profiles = [
    profile("a", ["oslo"], { waiting }, { dependsOn: ["b"] }),
    profile("b", ["oslo"], { waiting }, { dependsOn: ["a", "elsewhere", "owned"] }),
    profile("elsewhere", ["lima"]),
    profile("owned", ["oslo"]),
  ];
  const summaries = [summary("owned", "oslo", B, "OwnershipConflict", "another profile owns it")];
  const view = new FleetView({ profiles, summaries, clusters: [cluster("oslo")], policies: [] });

  const report = clusterReport(view, id("oslo"));

  expect(report.profiles.map(({ name }) => name)).toEqual(["a", "b", "owned"]);
  expect(report.profiles[0].because[0].because).toEqual([
    { subject: "needs ClusterProfile a", reason: "AwaitingDependency", message: "…" },
    { subject: "needs ClusterProfile elsewhere, which does not select this cluster" },
    { subject: "needs ClusterProfile owned", reason: "OwnershipConflict", message: "another profile owns it" },
  ]);
});

test("a Ready from before the latest edit or request to sync does not count", () => {
  const conditions = conditionsFor({ reason: "Provisioned", message: "" }, 1, [], "");
  const isReady = (status) =>
    profileReport(profile("web", [], { conditions, ...status }, {}, { "fleetwright.io/sync": "2" })).ready;

  const cases = [{ observedSync: "2" }, { observedSync: "1" }, { observedSync: "2", observedGeneration: 0 }];
  expect(cases.map(isReady)).toEqual([true, false, false]);
});

test("profiles and clusters are named as with kubectl, and an ambiguous name is refused", () => {
  const tenant = { kind: "Profile", namespace: "team", name: "web" };
  expect([
    parseProfile("web", "team"),
    parseProfile("team/web"),
    parseProfile("profile/web", undefined, "team"),
  ]).toEqual([tenant, tenant, tenant]);
  expect(parseProfile("ClusterProfile/web", "team")).toEqual({ kind: "ClusterProfile", name: "web" });
  for (const bad of ["", "a/b/c", "web,x=y", "/web"])
    expect(() => parseProfile(bad)).toThrow("does not name a profile");

  const clusters = [cluster("oslo"), cluster("oslo", {}, {}, "lab")];
  expect(findCluster(clusters, "oslo", "lab").namespace).toBe("lab");
  expect(() => findCluster(clusters, "oslo")).toThrow("Sveltos/fleet/oslo or Sveltos/lab/oslo");
});

test("undo goes to the latest other rollout that completed, and a second undo keeps the first one's inputs", () => {
  const history = [
    { id: C, phase: "Halted" },
    { id: B, phase: "Complete" },
    { id: A, phase: "Complete" },
  ];
  const halted = profile("web", [], { rollout: { id: C }, history });
  const pinned = profile("web", [], { rollout: { id: B }, history }, {}, { "fleetwright.io/undo": `${B}@${C}` });

  expect(chooseUndo(halted)).toEqual({ target: B, inputs: C });
  expect(chooseUndo(halted, "aaaa")).toEqual({ target: A, inputs: C });
  expect(chooseUndo(pinned)).toEqual({ target: A, inputs: C });
  expect(() => chooseUndo(halted, "v1-")).toThrow("more than one");
  expect(() => chooseUndo(halted, "v1-c")).toThrow("is the current rollout");
  expect(() => chooseUndo(halted, "")).toThrow("not a rollout in the history");
});
