/** New profiles of one small ConfigMap each, where the records cost more than the content, beside the floor. */
import type { Case, Settings } from "../case.ts";
import { clusterName, ownPayload, plainPayloads, putSource } from "../content.ts";
import {
  type Change,
  clockNote,
  measure,
  newProfiles,
  storage,
  withEachController,
  withFigures,
} from "../deployment.ts";
import { floorConcurrency, measureFloor } from "../floor.ts";
import { floorLabel } from "../results.ts";
import { type Testbed, withTestbed } from "../testbed.ts";

const notes = [
  clockNote,
  `The floor makes seven writes of minimal records for each profile on each cluster, ${floorConcurrency} at once, with no watch beside it.`,
];
const sharingNote = "Clusters on one server share an object of the same name, where the floor creates one for each.";

export const firstDeploy: Case = {
  name: "first-deploy",
  description: "time to deploy a ClusterProfile with one small ConfigMap",
  sizes: { clusters: [60, 1000] },
  notes: [...notes, sharingNote],
  run: (settings) => besideFloor(settings, plainProfiles),
};

export const manyProfiles: Case = {
  ...firstDeploy,
  name: "many-profiles",
  description: "time to deploy many ClusterProfiles at once, each with one small ConfigMap",
  sizes: { clusters: [500], profiles: [100] },
};

export const templated: Case = {
  name: "templated",
  description: "time to deploy a template that gives each cluster its own ConfigMap, and so its own revision",
  sizes: { clusters: [1000, 10_000] },
  notes,
  run: (settings) =>
    besideFloor(settings, async (bed) => {
      const spec = await putSource(bed, "source", [ownPayload(clusterName)], { isTemplate: true });
      return newProfiles(bed, [spec], (cluster) => [ownPayload(cluster)]);
    }),
};

async function plainProfiles(bed: Testbed): Promise<Change> {
  const payloads = plainPayloads(bed.settings.size.profiles ?? 1);
  const specs = await Promise.all(payloads.map((payload, index) => putSource(bed, `source-${index}`, [payload])));
  return newProfiles(bed, specs, () => payloads);
}

async function besideFloor(settings: Settings, prepare: (bed: Testbed) => Promise<Change>): Promise<void> {
  if (settings.floor) {
    settings.record({ label: floorLabel, figures: await withTestbed(settings, measureFloor, { registered: 0 }) });
  }
  await withEachController(settings, async (bed, controller) => {
    settings.record(withFigures(await measure(bed, controller, await prepare(bed)), await storage(bed)));
  });
}
