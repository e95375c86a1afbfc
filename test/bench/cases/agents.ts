/** Pull mode at rest: what one agent takes in its cluster, and what a fleet of them costs the hub. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { loadAll } from "js-yaml";
import pLimit from "p-limit";
import { pino } from "pino";
import { HubLink } from "../../../src/agent/link.ts";
import type { Manifest } from "../../../src/api/object.ts";
import { clusterAgents } from "../../../src/api/resources/cluster-agent.ts";
import { sveltosClusters } from "../../../src/api/resources/sveltos-cluster.ts";
import { KubeClient } from "../../../src/kube/client.ts";
import { tokenLogin } from "../../../src/kube/login.ts";
import { requestToken } from "../../../src/kube/tokens.ts";
import { accessManifests, newAgentName } from "../../../src/pull/access.ts";
import { systemClock } from "../../../src/runtime/clock.ts";
import { packagePath } from "../../../src/sandbox/shipped.ts";
import { Admin } from "../../support/admin.ts";
import { cli } from "../../support/cli.ts";
import type { Case } from "../case.ts";
import { plainPayloads, putSource } from "../content.ts";
import { type Controller, withController } from "../controller-process.ts";
import { complete, newProfiles } from "../deployment.ts";
import type { Figures } from "../figures.ts";
import { type Running, withProcess } from "../process.ts";
import { metered, serverUsage, untilQuiet } from "../requests.ts";
import { ownLabel } from "../results.ts";
import { fleetLabels, fleetNamespace, type Testbed, untilProbed, withTestbed } from "../testbed.ts";

const idleSeconds = 60;

export const idleAgent: Case = {
  name: "idle-agent",
  description: "an agent that has deployed a profile with drift detection, and has nothing to do",
  sizes: { clusters: [1], objects: [100] },
  notes: [`Its process is watched for ${idleSeconds} s after the profile is Ready.`],

  run: (settings) =>
    withTestbed(
      settings,
      (bed) =>
        withController(bed, (controller) =>
          withAgent(bed, async (agent) => {
            await untilProbed(bed, 1);
            const payloads = plainPayloads(settings.size.objects);
            const spec = { ...(await putSource(bed, "source", payloads)), syncMode: "ContinuousWithDriftDetection" };
            await complete(bed, controller, { ...newProfiles(bed, [spec], () => payloads), summaries: 1 });
            settings.record({ label: ownLabel, figures: await whileIdle(bed, agent) });
          }),
        ),
      { registered: 0 },
    ),
};

export const idleAgents: Case = {
  name: "idle-agents",
  description: "what agents that have nothing to do cost the hub",
  sizes: { clusters: [1000] },
  notes: [
    "Each agent is the real link to the hub, with its own token, connection, watch and heartbeat, and no cluster behind it.",
    `Each row covers ${idleSeconds} s. Heartbeats are not among the writes.`,
  ],

  run: (settings) =>
    withTestbed(
      settings,
      (bed) =>
        withController(bed, async (controller) => {
          await observeHub(bed, controller, "no agents");
          const stop = new AbortController();
          const names = Array.from({ length: settings.size.clusters }, (_, index) => `cluster-${index}`);
          try {
            await pLimit(8).map(names, (name) => connect(bed, name, stop.signal));
            await untilProbed(bed, names.length);
            await observeHub(bed, controller, "agents");
            const { items } = await bed.management.client.list(sveltosClusters);
            if (items.some(({ status }) => status?.connectionStatus !== "Healthy"))
              throw new Error("agents went silent");
          } finally {
            stop.abort();
          }
        }),
      { registered: 0 },
    ),
};

async function whileIdle(bed: Testbed, program: Running): Promise<Figures> {
  await untilQuiet(bed);
  const requests = await metered(bed);
  const before = program.usage();
  await sleep(idleSeconds * 1000);
  const { cpuSeconds, residentBytes, peakBytes } = program.usage();
  const { hubWrites, hubReads } = await requests();
  return { cores: (cpuSeconds - before.cpuSeconds) / idleSeconds, residentBytes, peakBytes, hubReads, hubWrites };
}

async function observeHub(bed: Testbed, controller: Controller, step: string): Promise<void> {
  const [before, startedAt] = [await serverUsage(bed.management), performance.now()];
  bed.settings.record({ label: ownLabel, step, figures: await whileIdle(bed, controller) });
  const { cpuSeconds, residentBytes } = await serverUsage(bed.management);
  const cores = ((cpuSeconds - before.cpuSeconds) * 1000) / (performance.now() - startedAt);
  bed.settings.record({ label: "kube-apiserver", step, figures: { cores, residentBytes } });
}

async function withAgent<R>(bed: Testbed, work: (agent: Running) => Promise<R>): Promise<R> {
  const server = bed.workloads[0]!;
  const args = [
    "register",
    "edge",
    "-n",
    fleetNamespace,
    "-l",
    `fleet=${fleetLabels.fleet}`,
    "--pull",
    "--image",
    "any",
  ];
  const { stdout, stderr, code } = await cli(args, { kubeconfig: bed.management.kubeconfigPath });
  if (code !== 0) throw new Error(stderr);
  const admin = new Admin(server.client, "default");
  for (const manifest of loadAll(stdout) as Manifest[]) await admin.apply(manifest);
  const account = { namespace: "fleetwright-agent", name: "fleetwright-agent" };
  const kubeconfig = join(bed.directory, "agent.kubeconfig");
  await writeFile(kubeconfig, server.kubeconfig(await requestToken(server.client, account, 3_600_000)));
  const program = [packagePath("dist/cli/main.js"), "agent", `--kubeconfig=${kubeconfig}`];
  const agent = {
    label: "agent",
    command: process.execPath,
    args: program,
    env: process.env,
    stopWith: "SIGKILL",
  } as const;
  return withProcess(agent, bed.settings.logs ?? bed.directory, work);
}

async function connect({ management, installation }: Testbed, name: string, signal: AbortSignal): Promise<void> {
  const { client } = management;
  const account = { namespace: installation.namespace, name: newAgentName() };
  const metadata = { namespace: fleetNamespace, name };
  const { uid } = (await client.create(sveltosClusters, { metadata, spec: { pullMode: true } })).metadata;
  const spec = { clusterNamespace: fleetNamespace, clusterName: name, clusterUID: uid };
  const agent = await client.create(clusterAgents, { metadata: account, spec });
  for (const [type, manifest] of accessManifests(agent).reverse())
    await client.apply(type, manifest, { fieldManager: "bench" });
  const { token } = await requestToken(client, account, 3_600_000);
  const own = new KubeClient({ ...client.endpoint, login: tokenLogin(token) });
  signal.addEventListener("abort", () => own.close());
  const health = () => ({ ready: true, connectionStatus: "Healthy" }) as const;
  const link = new HubLink(
    { client: own, account, clusterID: uid, health, handle: () => Promise.reject(new Error("it has no cluster")) },
    {
      client: own,
      namespace: "",
      version: "bench",
      leaderElect: false,
      clock: systemClock,
      log: pino({ level: "silent" }),
    },
  );
  const online = new Promise<void>((resolve) => link.attempts.add((isOnline) => isOnline && resolve()));
  void link.run(signal);
  await online;
}
