/** What the demo shows, in order. Each scene starts from the state that the one before it left. */
import { configMaps } from "../../api/resources/builtin.ts";
import { clusterProfiles } from "../../api/resources/profile.ts";
import { sveltosClusters } from "../../api/resources/sveltos-cluster.ts";
import { applyFile } from "../../sandbox/install.ts";
import { poll } from "../../sandbox/poll.ts";
import { packagePath } from "../../sandbox/shipped.ts";
import { withHistory } from "./history.ts";
import { followProfile, followRollout, showClusters, showConditions } from "./reports.ts";
import { fleetNamespace, type Stage } from "./stage.ts";

export const scenes: readonly ((stage: Stage) => Promise<void>)[] = [deploy, join, badEdit, revert, leave];

const sample = "config/samples/baseline.yaml";
const policy = "config/samples/canary.yaml";

async function deploy(stage: Stage): Promise<void> {
  stage.out.heading("Apply a profile that selects env=production");
  stage.out.command(`kubectl apply -f ${sample}`);
  await applyFile(stage.management.client, packagePath(sample));
  showConditions(stage, await followProfile(stage, "baseline", 2));
  await showClusters(stage);
}

async function join(stage: Stage): Promise<void> {
  stage.out.heading("Relabel a cluster, and it joins");
  await relabel(stage, "pune", "env", "production");
  await followProfile(stage, "baseline", 3);
  await showClusters(stage);
}

async function badEdit(stage: Stage): Promise<void> {
  const { management, out, signal } = stage;
  out.heading("Make a bad edit, and it gets no further than the canary");
  await relabel(stage, "pune", "ring", "canary");
  out.command(`kubectl apply -f ${policy}`);
  await applyFile(management.client, packagePath(policy));
  const expectGoverned = async (): Promise<void> => {
    const { status } = await management.client.get(clusterProfiles, { name: "baseline" });
    if (!status?.policy) throw new Error("no RolloutPolicy applies to ClusterProfile baseline");
  };
  await poll(expectGoverned, { signal });

  await withHistory(stage, async () => {
    await editSource(stage, "logLevel: info", "logLevel: loud");
    const profile = await followRollout(stage, "baseline", "RolledBack");
    out.done("The canary missed its deadline and was rolled back");
    showConditions(stage, profile);
  });
}

async function revert(stage: Stage): Promise<void> {
  stage.out.heading("Undo the edit, and the halt is over");
  await editSource(stage, "logLevel: loud", "logLevel: info");
  await followProfile(stage, "baseline", 3);
}

async function leave(stage: Stage): Promise<void> {
  stage.out.heading("Relabel another, and its content is withdrawn");
  await relabel(stage, "lima", "env", "retired");
  await followProfile(stage, "baseline", 2);
  await showClusters(stage);
}

async function editSource({ management: { client }, out }: Stage, from: string, to: string): Promise<void> {
  out.command(`kubectl get configmap baseline -o yaml | sed 's/${from}/${to}/' | kubectl replace -f -`);
  const source = await client.get(configMaps, { namespace: fleetNamespace, name: "baseline" });
  const files = Object.entries(source.data ?? {}).map(([key, text]) => [key, text.replace(from, to)] as const);
  await client.update(configMaps, { ...source, data: Object.fromEntries(files) });
}

async function relabel({ management, out }: Stage, name: string, key: string, value: string): Promise<void> {
  out.command(`kubectl label sveltoscluster ${name} ${key}=${value} --overwrite`);
  const patch = { metadata: { labels: { [key]: value } } };
  await management.client.mergePatch(sveltosClusters, { namespace: fleetNamespace, name }, patch);
}
