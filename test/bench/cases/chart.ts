/** A small chart from a local repository, with a release for each cluster, beside a bare loop of `helm install`. */
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import pLimit from "p-limit";
import { findContentTools } from "../../../src/sandbox/binaries.ts";
import type { Case } from "../case.ts";
import { packChart, withRepository } from "../chart-repository.ts";
import { clusterName, expectDelivered, ownPayload, type Wanted } from "../content.ts";
import { clockNote, measure, newProfiles, withEachController } from "../deployment.ts";
import type { Figures } from "../figures.ts";
import { measureLoop } from "../floor.ts";
import { floorLabel } from "../results.ts";
import { type Testbed, withTestbed } from "../testbed.ts";

const installsAtOnce = 4;
const archive = packChart("settings", [ownPayload("{{ .Values.cluster }}")]);
const wanted: Wanted = (cluster) => [ownPayload(cluster)];

export const chart: Case = {
  name: "chart",
  description: "time to deploy a small Helm chart, with a release name and values for each cluster",
  sizes: { clusters: [60] },
  notes: [clockNote, `The floor runs helm install on a local file, ${installsAtOnce} at once.`],

  async run(settings) {
    if (settings.floor) settings.record({ label: floorLabel, figures: await withTestbed(settings, installDirectly) });
    await withRepository(new Map([["settings", archive]]), (locate) => {
      const release = { releaseName: clusterName, releaseNamespace: "default", values: `cluster: ${clusterName}` };
      const spec = { helmCharts: [{ ...locate("settings"), ...release }] };
      return withEachController(settings, async (bed, controller) => {
        settings.record(await measure(bed, controller, newProfiles(bed, [spec], wanted)));
      });
    });
  },
};

async function installDirectly(bed: Testbed): Promise<Figures> {
  const { helm } = await findContentTools();
  const path = join(bed.directory, "settings.tgz");
  await writeFile(path, archive);
  const figures = await measureLoop(bed, () =>
    pLimit(installsAtOnce).map(bed.clusters, ({ name, server }) => {
      // Clusters with servers of their own could not share the discovery cache that is kept under HOME.
      const env = { HOME: join(bed.directory, name), KUBECONFIG: server.kubeconfigPath };
      const flags = ["--namespace=default", "--create-namespace", `--set=cluster=${name}`];
      return promisify(execFile)(helm, ["install", name, path, ...flags], { env });
    }),
  );
  await expectDelivered(bed, wanted);
  return figures;
}
