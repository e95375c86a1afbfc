/** The checks that `fleetwright check` makes. None of them changes anything. */
import pLimit from "p-limit";
import { crdName, definitions, problemWith } from "../../api/crd/check.ts";
import { messageOf } from "../../api/failure.ts";
import { describeObject, keyOf } from "../../api/object.ts";
import { customResourceDefinitions, deployments } from "../../api/resources/builtin.ts";
import { eventSources } from "../../api/resources/event-trigger.ts";
import { clusterProfiles, profiles } from "../../api/resources/profile.ts";
import { type SveltosCluster, sveltosClusters } from "../../api/resources/sveltos-cluster.ts";
import { refuseUnverifiableIn } from "../../revision/references.ts";
import type { KubeClient } from "../../kube/client.ts";
import { parseKubeconfig } from "../../kube/kubeconfig.ts";
import { leases } from "../../runtime/lease-lock.ts";
import { howToStop, runningSveltos, SVELTOS_MANAGERS } from "../../runtime/predecessor.ts";
import { runProcess } from "../../runtime/process.ts";
import type { Io } from "../common/io.ts";
import { CONTROLLER, controllerPods, listIfServed, type Location } from "./installation.ts";
import { readSecretOf, storedKubeconfig } from "./registration.ts";
import { missingRights } from "./rights.ts";
import { startupObstacle } from "./startup.ts";

export interface Finding {
  readonly result: "ok" | "warning" | "failed";
  readonly message: string;
  readonly details?: readonly string[];
}

interface Subject extends Location {
  readonly client: KubeClient;
  readonly io: Io;
}

/** Far more than a Lease lasts, to allow for clocks that differ. */
const LEASE_AGE_MS = 60_000;

export async function checkCrds({ client, isInstalled }: Subject): Promise<Finding> {
  const installed = await Promise.all(
    definitions.map(({ type }) => client.find(customResourceDefinitions, { name: crdName(type) })),
  );
  const details = definitions.flatMap((definition, index) => problemWith(definition, installed[index]) ?? []);
  if (details.length === 0) return { result: "ok", message: `all ${definitions.length} are up to date` };
  if (!installed.some(Boolean)) return { result: "failed", message: 'none is installed; run "fleetwright install"' };
  if (!isInstalled)
    return { result: "warning", message: "they are Sveltos's or an older version's; installing replaces them" };
  return { result: "failed", message: 'some are missing or out of date; run "fleetwright install"', details };
}

/** The managers of Sveltos that may go on beside Fleetwright, each until it is stopped. */
export async function checkManagers({ client }: Subject): Promise<Finding> {
  const details: string[] = [];
  for (const [kind, manager] of Object.entries(SVELTOS_MANAGERS).filter(([each]) => each !== "ClusterProfile")) {
    const [deployment] = await runningSveltos(client, manager);
    const sources = deployment && kind === "EventTrigger" ? await listIfServed(client, eventSources) : [];
    const nats = sources.find(({ spec }) => spec?.messagingMatchCriteria?.length)?.metadata.name;
    if (nats) details.push(`keep ${manager}: EventSource ${nats} uses NATS, which Fleetwright does not support`);
    else if (deployment)
      details.push(`${manager} keeps every ${kind} until you stop it with: ${howToStop(deployment)}`);
  }
  if (details.length === 0)
    return { result: "ok", message: "none of Sveltos's runs for health checks, events or classifiers" };
  return { result: "warning", message: "Fleetwright takes over from each of Sveltos's once it is stopped", details };
}

export async function checkController({ client, namespace, isInstalled }: Subject): Promise<Finding> {
  const name = { namespace, name: CONTROLLER };
  const [[sveltos], deployment, lease] = await Promise.all([
    runningSveltos(client),
    client.find(deployments, name),
    client.find(leases, name),
  ]);
  if (sveltos && !isInstalled)
    return {
      result: "warning",
      message: "Sveltos is running; docs/guides/migrate-from-sveltos.md says how to take over",
    };
  if (sveltos)
    return {
      result: "failed",
      message: `Sveltos is running, so nothing is reconciled; stop it with: ${howToStop(sveltos)}`,
    };
  const { holderIdentity, renewTime = "" } = lease?.spec ?? {};
  const isLed = Boolean(holderIdentity) && Date.now() - Date.parse(renewTime) < LEASE_AGE_MS;
  if (!deployment) {
    if (isLed) return { result: "ok", message: `${holderIdentity} runs it, without a Deployment` };
    return {
      result: isInstalled ? "failed" : "warning",
      message: `none runs in namespace ${namespace}; run "fleetwright install"`,
    };
  }
  const obstacle = startupObstacle(deployment, await controllerPods(client, namespace));
  if (!obstacle) return { result: "ok", message: `it runs in namespace ${namespace}` };
  return { result: isLed ? "warning" : "failed", message: obstacle.problem, details: obstacle.advice.split("\n") };
}

export async function checkRights({ client, namespace, isInstalled }: Subject): Promise<Finding> {
  if (!isInstalled)
    return { result: "warning", message: "not checked, because the controller's roles are not installed" };
  const account = `ServiceAccount ${namespace}/${CONTROLLER}`;
  const details = await missingRights(client, namespace);
  if (details.length === 0) return { result: "ok", message: `${account} has every right that it needs` };
  return { result: "failed", message: `${account} lacks these rights; run "fleetwright install"`, details };
}

export async function checkBinaries({ io }: Subject): Promise<Finding> {
  const tools = [
    ["helm", 4, ["version", "--short"]],
    ["kustomize", 5, ["version"]],
  ] as const;
  const options = { env: { PATH: io.env.PATH ?? "" }, timeoutMs: 20_000, signal: io.signal };
  const seen = await Promise.all(
    tools.map(async ([program, major, args]) => {
      try {
        const [version = "of an unknown version", found] =
          /v?(\d+)\.\d+\.\d+/.exec((await runProcess(program, args, options)).stdout) ?? [];
        const isFit = Number(found) >= major;
        return { isFit, text: `${program} ${version}${isFit ? "" : `, where ${major} is needed`}` };
      } catch (error) {
        return { isFit: false, text: messageOf(error) };
      }
    }),
  );
  const details = seen.map(({ text }) => text);
  if (seen.every(({ isFit }) => isFit)) return { result: "ok", message: `this machine has ${details.join(" and ")}` };
  return {
    result: "warning",
    message: "plan, render and a controller on this machine need helm 4 and kustomize 5; the image has its own",
    details,
  };
}

/** Reachability is what the controller reports: what this machine can reach says nothing about its pod. */
export async function checkClusters(subject: Subject): Promise<Finding> {
  const clusters = await listIfServed(subject.client, sveltosClusters);
  if (clusters.length === 0) return { result: "ok", message: "no SveltosCluster is registered" };
  const examined = await pLimit(16).map(clusters, async (cluster) => {
    const problem = await problemOf(cluster, subject);
    const text = problem ?? (subject.isInstalled ? cluster.status?.failureMessage : takeoverNoteOn(cluster));
    return { isFailed: problem !== undefined, lines: text ? [`${keyOf(cluster.metadata)}: ${text}`] : [] };
  });
  const failed = examined.filter(({ isFailed }) => isFailed);
  const details = [...failed, ...examined.filter(({ isFailed }) => !isFailed)].flatMap(({ lines }) => lines);
  const result = failed.length > 0 ? "failed" : details.length > 0 ? "warning" : "ok";
  return {
    result,
    message: `${clusters.length - failed.length} of ${clusters.length} are usable, as last probed`,
    details,
  };
}

async function problemOf(cluster: SveltosCluster, { client, isInstalled }: Subject): Promise<string | undefined> {
  const { metadata, spec, status = {} } = cluster;
  if (!isInstalled && spec?.pullMode)
    return "Sveltos's agent does not work with Fleetwright; register it again with --pull";
  try {
    // Sveltos accepts kubeconfigs that we refuse, so the status that it wrote is not enough.
    if (!isInstalled && !spec?.workloadIdentity) {
      const registration = await readSecretOf(client, metadata, cluster);
      const kubeconfig = storedKubeconfig(registration);
      if (kubeconfig === undefined) return `Secret ${registration.secretName} holds no kubeconfig`;
      await parseKubeconfig(kubeconfig, { trusted: false });
    }
  } catch (error) {
    return messageOf(error);
  }
  if (status.connectionStatus === "Down") return status.failureMessage ?? "it does not answer";
  return status.ready ? undefined : (status.failureMessage ?? "it has not answered a probe yet");
}

function takeoverNoteOn({ spec }: SveltosCluster): string | undefined {
  const flags = "--workload-identity-namespaces or --workload-identity-endpoints";
  return spec?.workloadIdentity && `its workloadIdentity needs the controller to be given ${flags}`;
}

export async function checkProfiles({ client }: Subject): Promise<Finding> {
  const all = (await Promise.all([clusterProfiles, profiles].map((type) => listIfServed(client, type)))).flat();
  const details = all.flatMap((profile) => {
    try {
      refuseUnverifiableIn(profile.spec);
      return [];
    } catch (error) {
      return `${describeObject(profile.kind, profile.metadata)}: ${messageOf(error)}`;
    }
  });
  const message = `${details.length} of ${all.length} use a field that is not supported`;
  return {
    result: details.length > 0 ? "failed" : "ok",
    message: all.length > 0 ? message : "there are none",
    details,
  };
}
