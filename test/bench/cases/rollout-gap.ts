/** How long a slot lies idle between two clusters. Both ends of each gap are taken on the workload side. */
import pLimit from "p-limit";
import { conditionIn, isReady } from "../../../src/api/conditions.ts";
import { apiVersionOf, type KubeObject } from "../../../src/api/object.ts";
import { configMaps } from "../../../src/api/resources/builtin.ts";
import { clusterProfiles } from "../../../src/api/resources/profile.ts";
import { rolloutPolicies } from "../../../src/api/resources/rollout-policy.ts";
import { registerCluster } from "../../../src/sandbox/install.ts";
import { poll } from "../../../src/sandbox/poll.ts";
import type { Case } from "../case.ts";
import { withController } from "../controller-process.ts";
import type { Figures } from "../figures.ts";
import { untilQuiet } from "../requests.ts";
import { ownLabel } from "../results.ts";
import { fleetLabels, type Testbed, untilProbed, withTestbed } from "../testbed.ts";
import { deployment, observeUpdates, rolledOut, startupMs, type Update } from "../workloads.ts";

interface Scenario {
  readonly name: string;
  readonly spec?: object;
  readonly policy?: object;
  /** Whether the controller waits for the workload. If not, a cluster is healthy once its object has landed. */
  readonly isGated: boolean;
}

const fieldManager = "bench";
const firstDeployment: Scenario = { name: "first deployment", isGated: false };
/** The policy stays once applied, so it comes last. */
const scenarios: readonly Scenario[] = [
  { name: "`maxUpdate: 1`, no check", spec: { maxUpdate: 1 }, isGated: true },
  { name: "`maxUpdate: 1`, a CEL check", spec: { maxUpdate: 1, validateHealths: [rolledOut] }, isGated: true },
  {
    name: "`maxConcurrent: 1`, `waitForWorkloads`",
    policy: { maxConcurrent: 1, waitForWorkloads: true },
    isGated: true,
  },
];

export const rolloutGap: Case = {
  name: "rollout-gap",
  description: "time from one cluster turning healthy to the next cluster's first write",
  sizes: { clusters: [60] },
  notes: [
    "Each cluster has its own Deployment. The check reads all on its server.",
    `A gap starts as the benchmark sends the status that makes a Deployment ready, ${startupMs} ms after it changed.`,
    "It ends when a watch on the workload server reports the next cluster's change.",
  ],

  async run(settings) {
    const { clusters } = settings.size;
    if (clusters < 2) throw new Error("rollout-gap needs at least two clusters");
    const play = async (bed: Testbed): Promise<void> => {
      await register(bed, clusters);
      await withController(bed, async () => {
        await untilProbed(bed, clusters);
        await rollOut(bed, clusters, firstDeployment, 0);
        for (const [index, scenario] of scenarios.entries()) {
          const figures = summarise(gapsIn(await rollOut(bed, clusters, scenario, index + 1)));
          settings.record({ label: ownLabel, step: scenario.name, figures });
        }
      });
    };
    await withTestbed(settings, play, { registered: 0 });
  },
};

/** Clusters on one server need objects of their own, so each gets a namespace with a source for every version. */
async function register({ management: { client }, workloads }: Testbed, clusters: number): Promise<void> {
  const names = Array.from({ length: clusters }, (_, index) => `cluster-${String(index).padStart(5, "0")}`);
  await pLimit(32).map(names, async (name, index) => {
    const kubeconfig = workloads[index % workloads.length]!.kubeconfig();
    await registerCluster(client, { namespace: name, name, labels: fleetLabels, kubeconfig });
    for (let version = 0; version <= scenarios.length; version++) {
      const data = { "web.json": JSON.stringify(deployment(name, version)) };
      await client.create(configMaps, { metadata: { namespace: name, name: `v${version}` }, data });
    }
  });
}

async function rollOut(bed: Testbed, clusters: number, scenario: Scenario, version: number): Promise<Update[]> {
  const { client } = bed.management;
  const { spec, policy, isGated } = scenario;
  const apply = (type: typeof clusterProfiles | typeof rolloutPolicies, body: object): Promise<unknown> => {
    const manifest = { apiVersion: apiVersionOf(type), kind: type.kind, metadata: { name: "bench" }, spec: body };
    return client.apply<KubeObject>(type, manifest, { fieldManager });
  };
  if (policy) await apply(rolloutPolicies, policy);
  await untilQuiet(bed);

  const updates = await observeUpdates(bed.workloads, { count: clusters, isGated }, () =>
    apply(clusterProfiles, {
      clusterSelector: { matchLabels: fleetLabels },
      policyRefs: [{ kind: "ConfigMap", name: `v${version}` }],
      ...spec,
    }),
  );
  await poll(async () => {
    const { metadata, status } = await client.get(clusterProfiles, { name: "bench" });
    const condition = conditionIn(status?.conditions);
    if (isReady(condition) && status?.observedGeneration === metadata.generation) return;
    throw new Error(`the profile is not Ready: ${JSON.stringify(condition)}`);
  });
  return updates;
}

/** A time means nothing unless the limit held. */
function gapsIn(updates: readonly Update[]): number[] {
  return updates.slice(1).map(({ name, landedAt }, index) => {
    const previous = updates[index]!;
    if (landedAt < previous.healthyAt) throw new Error(`${name} started before ${previous.name} was healthy`);
    return landedAt - previous.healthyAt;
  });
}

/** Percentiles by nearest rank. */
function summarise(gapsMs: readonly number[]): Figures {
  const sorted = gapsMs.toSorted((a, b) => a - b);
  const at = (share: number): number => sorted[Math.ceil(share * sorted.length) - 1]! / 1000;
  return { typical: at(0.5), p95: at(0.95), longest: at(1) };
}
