/** A small chart from a local repository, with a release for each cluster, beside a bare loop of `helm install`. */
import { execFile } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { dump } from "js-yaml";
import pLimit from "p-limit";
import { sha256 } from "../../../src/api/digest.ts";
import { HELM_LIMITS } from "../../../src/apply/helm/throttle.ts";
import { findContentTools } from "../../../src/sandbox/binaries.ts";
import { loopback } from "../../../src/sandbox/ports.ts";
import { writeArchive } from "../../../src/source/tar.ts";
import { configMap } from "../../support/manifests.ts";
import { type Case, floorLabel, type Measurement, ownLabel, type Run } from "../case.ts";
import { withController } from "../controller-process.ts";
import { measureDeployment, ownObjects, verifyRecords } from "../deployment.ts";
import { measureLoop } from "../floor.ts";
import { comparisonColumns, comparisonRows } from "../report.ts";
import { type Testbed, withTestbed } from "../testbed.ts";

const identity = { name: "settings", version: "1.0.0" };
const file = "settings-1.0.0.tgz";
const template = configMap("{{ .Release.Name }}", { cluster: "{{ .Values.cluster }}" }, "default");
const archive = gzipSync(
  writeArchive(
    new Map([
      ["settings/Chart.yaml", Buffer.from(dump({ apiVersion: "v2", ...identity }))],
      ["settings/templates/settings.yaml", Buffer.from(dump(template))],
    ]),
  ),
);

export const chart: Case = {
  name: "chart",
  description: "time to deploy a small Helm chart, with a release name and values for each cluster",
  sizes: [60],
  columns: comparisonColumns,
  notes: ({ servers }) => [
    `The clusters are spread over ${servers} real API servers. CPU includes Helm's; peak RSS does not.`,
    `The floor runs helm install on a local file, ${HELM_LIMITS.busy} at once as the controller does.`,
    "The target is 1.2 × the floor.",
  ],

  async run(clusters, settings) {
    const runs: Run[] = [];
    const measure = async (label: string, work: (bed: Testbed) => Promise<Measurement>): Promise<void> => {
      settings.progress(`measuring ${label}`);
      runs.push({ label, ...(await withTestbed(clusters, settings, work)) });
      settings.record(runs.at(-1)!);
    };
    if (settings.controller) await measure(ownLabel, (bed) => withRepository((url) => deploy(bed, url)));
    if (settings.floor) await measure(floorLabel, installDirectly);
    return comparisonRows(runs, clusters);
  },
};

function deploy(bed: Testbed, repositoryURL: string): Promise<Measurement> {
  const entry = {
    repositoryURL,
    repositoryName: "bench",
    chartName: identity.name,
    chartVersion: identity.version,
    releaseName: "{{ .Cluster.metadata.name }}",
    releaseNamespace: "default",
    values: "cluster: {{ .Cluster.metadata.name }}",
  };
  return withController(bed, async (pid) => {
    const measured = await measureDeployment(bed, pid, { helmCharts: [entry] });
    await Promise.all([verifyRecords(bed), ownObjects(bed)]);
    return measured;
  });
}

async function installDirectly(bed: Testbed): Promise<Measurement> {
  const { helm } = await findContentTools();
  const path = join(bed.directory, file);
  await writeFile(path, archive);
  const measured = await measureLoop(bed, () =>
    pLimit(HELM_LIMITS.busy).map(bed.clusters, ({ name, server }) => {
      // Clusters with servers of their own could not share the discovery cache that is kept under HOME.
      const env = { HOME: join(bed.directory, name), KUBECONFIG: server.kubeconfigPath };
      const flags = ["--namespace=default", "--create-namespace", `--set=cluster=${name}`];
      return promisify(execFile)(helm, ["install", name, path, ...flags], { env });
    }),
  );
  await ownObjects(bed);
  return measured;
}

/** Fails unless the whole fleet made do with one download. */
async function withRepository<R>(work: (url: string) => Promise<R>): Promise<R> {
  const entries = { [identity.name]: [{ ...identity, urls: [file], digest: sha256(archive) }] };
  let downloads = 0;
  const server = createServer(({ url }, response) => {
    if (url === `/${file}`) {
      downloads++;
      response.end(archive);
    } else if (url === "/index.yaml") response.end(dump({ apiVersion: "v1", entries }, { noArrayIndent: true }));
    else response.writeHead(404).end();
  });
  await once(server.listen(0, loopback), "listening");
  try {
    const result = await work(`http://${loopback}:${(server.address() as AddressInfo).port}`);
    if (downloads !== 1) throw new Error(`the chart was downloaded ${downloads} times`);
    return result;
  } finally {
    server.close().closeAllConnections();
  }
}
