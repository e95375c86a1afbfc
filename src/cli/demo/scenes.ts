/** What the demo shows, in order. Each scene starts from the state that the one before it left. */
import { configMaps } from "../../api/resources/builtin.ts";
import { clusterProfiles } from "../../api/resources/profile.ts";
import { rolloutPolicies } from "../../api/resources/rollout-policy.ts";
import { sveltosClusters } from "../../api/resources/sveltos-cluster.ts";
import { applyFile } from "../../sandbox/install.ts";
import { poll } from "../../sandbox/poll.ts";
import { packagePath } from "../../sandbox/shipped.ts";
import { followProfile, followRollout, showClusters, showConditions, withHistory } from "./reports.ts";
import { fleetNamespace, type DemoFleet } from "./fleet.ts";

export const scenes: readonly ((fleet: DemoFleet) => Promise<void>)[] = [deploy, join, badEdit, revert, leave];

const sample = "config/samples/baseline.yaml";
const policy = "config/samples/canary.yaml";

async function deploy(fleet: DemoFleet): Promise<void> {
  fleet.out.heading("Apply a profile that selects env=production");
  fleet.out.command(`kubectl apply -f ${sample}`);
  await applyFile(fleet.management.client, packagePath(sample));
  showConditions(fleet, await followProfile(fleet, "baseline", 2));
  await showClusters(fleet);
}

async function join(fleet: DemoFleet): Promise<void> {
  fleet.out.heading("Relabel a cluster, and it joins");
  await relabel(fleet, "pune", "env", "production");
  await followProfile(fleet, "baseline", 3);
  await showClusters(fleet);
}

async function badEdit(fleet: DemoFleet): Promise<void> {
  const { management, out, signal } = fleet;
  out.heading("Make a bad edit, and it gets no further than the canary");
  await relabel(fleet, "pune", "ring", "canary");
  out.command(`kubectl apply -f ${policy}`);
  await applyFile(management.client, packagePath(policy));
  const expectGoverned = async (): Promise<void> => {
    const { status } = await management.client.get(clusterProfiles, { name: "baseline" });
    if (!status?.policy) throw new Error("no RolloutPolicy applies to ClusterProfile baseline");
  };
  await poll(expectGoverned, { signal });

  await withHistory(fleet, async () => {
    await editSource(fleet, "logLevel: info", "logLevel: loud");
    const profile = await followRollout(fleet, "baseline", "RolledBack");
    out.done("The canary missed its deadline and was rolled back");
    showConditions(fleet, profile);
  });
}

async function revert(fleet: DemoFleet): Promise<void> {
  fleet.out.heading("Undo the edit, and the halt is over");
  await editSource(fleet, "logLevel: loud", "logLevel: info");
  await followProfile(fleet, "baseline", 3);
}

async function leave(fleet: DemoFleet): Promise<void> {
  fleet.out.heading("Relabel another, and its content is withdrawn");
  await relabel(fleet, "lima", "env", "retired");
  await followProfile(fleet, "baseline", 2);
  await showClusters(fleet);
}

/** The policy covers every profile, and its deadline is too short for anything but the bad edit. */
export async function prepareForUser(fleet: DemoFleet): Promise<void> {
  const { sandbox, management, workloads, out, signal } = fleet;
  const { client } = management;
  out.heading("Make the fleet ready for your own profiles");
  out.command(`kubectl delete -f ${policy}`);
  await client.delete(rolloutPolicies, (await client.get(rolloutPolicies, { name: "canary" })).metadata);
  const expectFree = async (): Promise<void> => {
    const { status } = await client.get(clusterProfiles, { name: "baseline" });
    if (status?.policy) throw new Error("the RolloutPolicy still applies to ClusterProfile baseline");
  };
  await poll(expectFree, { signal });
  out.done("No RolloutPolicy is left");

  if (!sandbox.binaries.kubeControllerManager) {
    out.progress("kube-controller-manager was not found, so a deleted namespace stays Terminating");
    return;
  }
  await Promise.all([management, ...workloads].map((server) => server.startControllerManager()));
  out.done("The clusters collect garbage, and empty deleted namespaces");
}

async function editSource({ management: { client }, out }: DemoFleet, from: string, to: string): Promise<void> {
  out.command(`kubectl get configmap baseline -o yaml | sed 's/${from}/${to}/' | kubectl replace -f -`);
  const source = await client.get(configMaps, { namespace: fleetNamespace, name: "baseline" });
  const files = Object.entries(source.data ?? {}).map(([key, text]) => [key, text.replace(from, to)] as const);
  await client.update(configMaps, { ...source, data: Object.fromEntries(files) });
}

async function relabel({ management, out }: DemoFleet, name: string, key: string, value: string): Promise<void> {
  out.command(`kubectl label sveltoscluster ${name} ${key}=${value} --overwrite`);
  const patch = { metadata: { labels: { [key]: value } } };
  await management.client.mergePatch(sveltosClusters, { namespace: fleetNamespace, name }, patch);
}
