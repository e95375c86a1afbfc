/** What an operator does. Each is as small as it can be, since it runs three times for every write that it causes. */
import type { StringMap } from "../../src/api/object.ts";
import { ApiError, ConnectionError } from "../../src/kube/errors.ts";
import { answer, applySource, INSTANTIATE, reasonOf, request, trigger } from "../integration/events/stage.ts";
import type { Fleet } from "../support/fleet.ts";
import { applyPolicy } from "../support/fleet/rollouts.ts";
import { restoreFromBackup } from "./backup.ts";

export interface Scenario {
  readonly clusters: Readonly<Record<string, StringMap>>;
  /** Runs before any fault. */
  readonly arrange: (fleet: Fleet) => Promise<unknown>;
  /** Run among the faults. One that fails is repeated. */
  readonly steps: readonly ((fleet: Fleet) => Promise<unknown>)[];
  /** The reason that each profile ends with. Any other profile must be gone. */
  readonly reasons: StringMap;
  /** The ConfigMaps that each cluster ends with, and their versions. */
  readonly content: Readonly<Record<string, StringMap>>;
  /** The only objects that may ever be deleted from a cluster. */
  readonly unwanted?: readonly string[];
  /** What triggers must have made by the end, each as often as it is listed. */
  readonly generated?: readonly string[];
  /** How many clusters may be updating at once. */
  readonly cap?: number;
}

const one = { oslo: { env: "prod" } };
const two = { oslo: { ring: "canary" }, lima: {} };
const ready = { web: "Provisioned" };

function release(fleet: Fleet, version: string, ...extras: string[]) {
  return ["settings", ...extras].map((name) => fleet.configMap(name, { version }));
}

async function running(fleet: Fleet, extras: string[] = [], spec: object = {}, select?: StringMap) {
  await fleet.deploy("web", release(fleet, "1", ...extras), spec, { select });
  await fleet.ready("web");
}

function withPassword(fleet: Fleet, version: string, ...extras: string[]) {
  const login = fleet.configMap("login", { version: "1", password: "{{ randAlphaNum 16 }}" });
  const annotations = { "projectsveltos.io/template": "true" };
  return fleet.putSource("web", { login, rest: release(fleet, version, ...extras) }, { annotations });
}

async function underPolicy(fleet: Fleet) {
  const waves = [{ name: "canary", clusterSelector: { matchLabels: two.oslo } }];
  await applyPolicy(fleet, { maxConcurrent: 1, waves, onFailure: "Rollback" });
  await fleet.settled();
  await running(fleet, [], { maxConsecutiveFailures: 1 });
}

/** The first object is applied, and the API server refuses the second. */
function publishBroken(fleet: Fleet) {
  return fleet.putSource("web", [...release(fleet, "2"), fleet.configMap("wrong", { "not a key": "" })]);
}

async function restored(fleet: Fleet) {
  await fleet.settled();
  await fleet.stop();
  await restoreFromBackup(fleet);
  await rejoin(fleet);
}

/** A step is repeated if a fault breaks it, and a replica that the fault has cut off must then stay stopped. */
async function start(fleet: Fleet) {
  if (fleet.controller.isRunning || fleet.proxy.isDown) return;
  await fleet.start().catch(async (error) => {
    // It exits if its API server is away, or has not loaded its RBAC rules yet. The next try plays the kubelet.
    if (error instanceof ConnectionError || error instanceof ApiError) await fleet.controller.ended();
    throw error;
  });
}

/** A restored ServiceAccount is another one, and no earlier token is good for it. */
async function rejoin(fleet: Fleet) {
  for (const agent of fleet.agents) await agent.register();
}

/** A Secret, since the ConfigMaps of a cluster are taken for its content. */
function addMatch(fleet: Fleet, name: string) {
  return fleet.cluster("oslo").apply({ ...request(fleet, name), kind: "Secret" });
}

async function removeMatch(fleet: Fleet, name: string) {
  if (await fleet.cluster("oslo").has("Secret", name)) await fleet.cluster("oslo").delete("Secret", name);
}

async function triggered(fleet: Fleet) {
  for (const name of ["kept", "old"]) await addMatch(fleet, name);
  await applySource(fleet, "web", { kind: "Secret" }, { collectResources: false });
  const content = answer(fleet, "{{ .MatchingResource.Name }}", "version: '1'");
  const source = await fleet.putSource("web", content, { annotations: INSTANTIATE });
  await fleet.admin.apply(trigger(fleet, "web", { policyRefs: [source] }));
  await reasonOf(fleet, "EventTrigger", "web", "Provisioned", /2 of 2/);
}

export const scenarios: Readonly<Record<string, Scenario>> = {
  join: {
    clusters: { oslo: {} },
    arrange: (fleet) => running(fleet, [], {}, one.oslo),
    steps: [(fleet) => fleet.cluster("oslo").relabel(one.oslo)],
    reasons: ready,
    content: { oslo: { settings: "1" } },
  },
  edit: {
    clusters: one,
    arrange: (fleet) => running(fleet, ["old"]),
    steps: [(fleet) => fleet.putSource("web", release(fleet, "2", "new"))],
    reasons: ready,
    content: { oslo: { settings: "2", new: "2" } },
    unwanted: ["old"],
  },
  capped: {
    clusters: two,
    arrange: (fleet) => running(fleet, [], { maxUpdate: 1 }),
    steps: [(fleet) => fleet.putSource("web", release(fleet, "2"))],
    reasons: ready,
    content: { oslo: { settings: "2" }, lima: { settings: "2" } },
    cap: 1,
  },
  rollback: {
    clusters: two,
    arrange: underPolicy,
    steps: [publishBroken],
    reasons: { web: "RolledBack" },
    content: { oslo: { settings: "1" }, lima: { settings: "1" } },
    cap: 1,
  },
  "hand-over": {
    clusters: one,
    async arrange(fleet) {
      await running(fleet);
      await fleet.deploy("successor", release(fleet, "2"));
      await fleet.reason("successor", "OwnershipConflict");
    },
    steps: [(fleet) => fleet.deleteProfile("web", { wait: false })],
    reasons: { successor: "Provisioned" },
    content: { oslo: { settings: "2" } },
  },
  withdrawal: {
    clusters: one,
    arrange: (fleet) => running(fleet, [], {}, one.oslo),
    steps: [(fleet) => fleet.cluster("oslo").relabel({ env: null })],
    reasons: { web: "NoMatchingClusters" },
    content: { oslo: {} },
    unwanted: ["settings"],
  },
  "re-create": {
    clusters: one,
    arrange: (fleet) => running(fleet),
    steps: [
      (fleet) => fleet.deleteProfile("web", { wait: false }),
      (fleet) => fleet.gone("web"),
      (fleet) => fleet.deploy("web", fleet.configMap("new", { version: "2" })),
    ],
    reasons: ready,
    content: { oslo: { new: "2" } },
    unwanted: ["settings"],
  },
  // The source has moved on since the backup, so only the stored revision still knows the password and `old`.
  restore: {
    clusters: one,
    async arrange(fleet) {
      await fleet.applyProfile("web", { policyRefs: [await withPassword(fleet, "1", "old")] });
      await fleet.ready("web");
      await restored(fleet);
      await withPassword(fleet, "2");
    },
    steps: [start],
    reasons: ready,
    content: { oslo: { login: "1", settings: "2" } },
    unwanted: ["old"],
  },
  trigger: {
    clusters: one,
    arrange: triggered,
    steps: [(fleet) => addMatch(fleet, "new"), (fleet) => removeMatch(fleet, "old")],
    reasons: { "for-kept": "Provisioned", "for-new": "Provisioned" },
    content: { oslo: { kept: "1", new: "1" } },
    unwanted: ["old"],
    generated: ["ClusterProfile for-kept", "ClusterProfile for-new", "ConfigMap for-kept", "ConfigMap for-new"],
  },
};

/** Run undisturbed and as regressions, but not with a fault at every write. */
export const variants: Readonly<Record<string, Scenario>> = {
  // The controller starts afresh during the outage, so it has no earlier answer to go by.
  "trigger-outage": {
    ...scenarios.trigger!,
    steps: [
      async (fleet) => fleet.cluster("oslo").proxy.goDown(),
      ...scenarios.trigger!.steps,
      (fleet) => fleet.restart(),
      (fleet) => reasonOf(fleet, "EventTrigger", "web", "ClusterUnreachable"),
      async (fleet) => fleet.cluster("oslo").proxy.comeBack(),
    ],
  },
  "restore-deselected": {
    ...scenarios.withdrawal!,
    async arrange(fleet) {
      await running(fleet, [], {}, one.oslo);
      await restored(fleet);
      await fleet.cluster("oslo").relabel({ env: null });
    },
    steps: [start],
  },
  "restore-one-time": {
    ...scenarios.join!,
    async arrange(fleet) {
      await running(fleet, [], { syncMode: "OneTime" });
      await fleet.putSource("web", release(fleet, "2"));
      await restored(fleet);
    },
    steps: [start],
  },
  "restore-rolled-back": {
    ...scenarios.rollback!,
    async arrange(fleet) {
      await underPolicy(fleet);
      await publishBroken(fleet);
      await fleet.reason("web", "RolledBack");
      await restored(fleet);
    },
    steps: [start],
  },
};
