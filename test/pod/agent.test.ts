/** The agent as a pod, from the manifests that `register --pull` prints. Its hub is a cluster with no node. */
import { beforeEach, expect, test } from "vitest";
import { sharedSetup } from "../support/cleanup.ts";
import { cli } from "../support/cli.ts";
import { startContentServer } from "../support/content-server.ts";
import { startFleet } from "../support/fleet.ts";
import { patienceMs, type PodCluster, startPodCluster } from "./cluster.ts";
import { images, nextVersion } from "./images.ts";
import { exposeToPods } from "./network.ts";
import { answers, serving, siteManifest } from "./site.ts";

let cluster: PodCluster;

sharedSetup(async () => {
  cluster = await startPodCluster();
});
beforeEach(({ onTestFailed }) => onTestFailed(async () => console.error(await cluster.describe())));

test("an agent's pod joins, runs a chart, repairs drift with no controller, and is upgraded with no redeployment", async () => {
  const [fleet, repository] = await Promise.all([startFleet(), startContentServer()]);
  const hub = fleet.management.server;
  const address = await exposeToPods(hub.url);
  const onHub = async (...args: string[]): Promise<string> => {
    const { code, stdout, stderr } = await cli(args, { kubeconfig: hub.kubeconfigPath });
    expect(code, stderr).toBe(0);
    return stdout;
  };
  const install = async (image: string): Promise<void> => {
    const flags = ["-n", fleet.namespace, "-l", `fleet=${fleet.namespace}`, `--server=${address}`, `--image=${image}`];
    await cluster.kubectl(["apply", "-f", "-"], await onHub("register", "edge", "--pull", ...flags));
    await cluster.kubectl([
      "-n",
      "fleetwright-agent",
      "rollout",
      "status",
      "deployment/fleetwright-agent",
      "--timeout=3m",
    ]);
  };
  const patiently = { timeout: patienceMs, interval: 500 };
  repository.addChart({
    name: "site",
    version: "1.0.0",
    files: { "templates/site.yaml": siteManifest("edge", serving("one")) },
  });
  const chart = { repositoryURL: repository.url, repositoryName: "local", chartName: "site", chartVersion: "1.0.0" };
  const helmCharts = [{ ...chart, releaseName: "site", releaseNamespace: "edge" }];

  await install(images.current);
  await fleet.applyProfile("site", { helmCharts, syncMode: "ContinuousWithDriftDetection" });
  await onHub("wait", "site", "--timeout=3m");
  expect(await answers(cluster, "edge")).toEqual(["one"]);

  await fleet.stop();
  await cluster.kubectl(["-n", "fleetwright-agent", "delete", "pods", "--all"]);
  await cluster.kubectl(["-n", "edge", "delete", "deployment", "site", "--cascade=foreground"]);
  await expect.poll(() => answers(cluster, "edge").catch(() => []), patiently).toEqual(["one"]);

  await fleet.start();
  const [before] = await cluster.readyPods("edge");
  await install(images.next);
  const versions = async () =>
    (await fleet.admin.list("ClusterAgent", fleet.management.namespace)).map(({ status }) => status.version);
  await expect.poll(versions, patiently).toEqual([nextVersion]);
  await onHub("wait", "site", "--timeout=3m");
  expect((await cluster.pods("edge")).map(({ metadata }) => metadata.uid)).toEqual([before!.metadata.uid]);
});
