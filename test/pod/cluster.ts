/** A management cluster whose Pods really run, and what a user does with one. Start it in `sharedSetup`. */
import { expect } from "vitest";
import { Admin, type AnyObject } from "../support/admin.ts";
import { cleanUp } from "../support/cleanup.ts";
import { cliProcess } from "../support/cli.ts";
import { eventually } from "../support/eventually.ts";
import { helm } from "../support/helm.ts";
import { kubectl } from "../support/kubectl.ts";
import { sandbox } from "../support/planes.ts";
import { exposeToPods, startDns } from "./network.ts";
import { nodeFlags, startNode } from "./node.ts";

export const controllerNamespace = "fleetwright-system";
/** A pod can take this long to start on a busy machine. */
export const patienceMs = 180_000;

export type PodCluster = Awaited<ReturnType<typeof startPodCluster>>;

export async function startPodCluster() {
  if (!process.env.FLEETWRIGHT_POD_IMAGES) throw new Error("run these tests with: npm run test:pod [-- FILE]");
  const box = await sandbox();
  const server = await box.startApiServer("management", nodeFlags);
  cleanUp(() => server.stop());
  const [urlInPods] = await Promise.all([exposeToPods(server.url, 443), startDns()]);
  await startNode(box, server);
  const admin = new Admin(server.client, "default");

  /** Runs the command line against this cluster, and returns its stdout. It must succeed. */
  const fleetwright = async (...args: string[]): Promise<string> => {
    const { code, stdout, stderr } = await cliProcess(args, { kubeconfig: server.kubeconfigPath });
    expect(code, `fleetwright ${args.join(" ")}\n${stdout}${stderr}`).toBe(0);
    return stdout;
  };

  /** Without those that are being deleted. */
  const pods = async (namespace: string): Promise<AnyObject[]> =>
    (await admin.list("Pod", namespace)).filter(({ metadata }) => !metadata.deletionTimestamp);

  return {
    server,
    admin,
    /** This cluster's API server, as a pod reaches it. */
    urlInPods,
    fleetwright,
    pods,
    kubectl: (args: readonly string[], stdin?: string) => kubectl(server, args, stdin),
    helm: (args: readonly string[], values?: object) => helm(args, { kubeconfig: server.kubeconfigPath, values }),

    /** Its label `app` is its name, for a RolloutPolicy to select. */
    applyProfile(name: string, spec: object) {
      const metadata = { name, labels: { app: name } };
      return admin.apply({ apiVersion: "config.projectsveltos.io/v1beta1", kind: "ClusterProfile", metadata, spec });
    },

    /** Waits until the profile is Ready. */
    ready: (profile: string) => fleetwright("wait", profile, `--timeout=${patienceMs / 1000}s`),

    /** Waits until the namespace has exactly this many pods, all of them Ready. */
    readyPods: (namespace: string, count = 1): Promise<AnyObject[]> =>
      eventually(async () => {
        const found = await pods(namespace);
        const states = JSON.stringify(found.map(({ status }) => status.containerStatuses ?? status.conditions));
        expect(found.map(isReady), `pods in ${namespace}: ${states}`).toEqual(Array(count).fill(true));
        return found;
      }, patienceMs),

    /** What explains a failure, since the node and its logs go when the tests end. */
    async describe(): Promise<string> {
      const everyPod: AnyObject[] = JSON.parse(await kubectl(server, ["get", "pods", "-A", "--output=json"])).items;
      const commands = [
        ["get", "pods", "--all-namespaces"],
        ["get", "clusterprofiles"],
        ["events", "--all-namespaces", "--types=Warning"],
        ...everyPod.map(({ metadata }) => ["logs", "-n", metadata.namespace, metadata.name, "--prefix", "--tail=40"]),
      ];
      return (await Promise.all(commands.map((args) => kubectl(server, args).catch(String)))).join("\n");
    },
  };
}

function isReady({ status }: AnyObject): boolean {
  return status.conditions?.some(({ type, status: value }) => type === "Ready" && value === "True") ?? false;
}
