/** One cluster with many objects: how fast they arrive from afar, and what a small edit among them costs. */
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { findBinaries } from "../../../src/sandbox/binaries.ts";
import type { Case } from "../case.ts";
import { expectDelivered, plainPayload, plainPayloads, putSource, sourceEdit, yamlOf } from "../content.ts";
import { clockNote, complete, measure, newProfiles, withEachController, withFigures } from "../deployment.ts";
import type { Figures } from "../figures.ts";
import { measureLoop } from "../floor.ts";
import { type Testbed, withTestbed } from "../testbed.ts";

export const distant: Case = {
  name: "distant",
  description: "time to deploy small ConfigMaps to a distant cluster, beside kubectl",
  sizes: { clusters: [1], objects: [300], delay: [50] },
  notes: [
    clockNote,
    "kubectl runs `apply --server-side --validate=false` through the same delay, with an empty cache.",
  ],

  async run(settings) {
    const objects = plainPayloads(settings.size.objects!);
    if (settings.floor) settings.record({ label: "kubectl", figures: await withTestbed(settings, applyWithKubectl) });
    await withEachController(settings, async (bed, controller) => {
      const change = newProfiles(bed, [await putSource(bed, "source", objects)], () => objects);
      settings.record(await measure(bed, controller, change));
    });
  },
};

async function applyWithKubectl(bed: Testbed): Promise<Figures> {
  const { kubectl } = await findBinaries();
  const objects = plainPayloads(bed.settings.size.objects!);
  const file = join(bed.directory, "objects.yaml");
  await writeFile(file, objects.map(yamlOf).join(""));
  const commands = bed.clusters.map(({ name, server, address }) => [
    `--kubeconfig=${server.kubeconfigPath}`,
    `--server=${address ?? server.url}`,
    `--cache-dir=${join(bed.directory, name)}`,
    "apply",
    "--server-side",
    "--validate=false",
    `--filename=${file}`,
  ]);
  const run = (args: string[]): Promise<unknown> => promisify(execFile)(kubectl, args, { maxBuffer: Infinity });
  const figures = await measureLoop(bed, () => Promise.all(commands.map(run)));
  await expectDelivered(bed, () => objects);
  return figures;
}

export const edit: Case = {
  name: "edit",
  description: "a profile of many small ConfigMaps is deployed, and then one of them is edited",
  sizes: { clusters: [1], objects: [3000], delay: [0, 50] },
  notes: [clockNote],

  run: (settings) =>
    withEachController(settings, async (bed, controller) => {
      const objects = plainPayloads(settings.size.objects!);
      const deployment = newProfiles(bed, [await putSource(bed, "source", objects)], () => objects);
      const first = await measure(bed, controller, { ...deployment, step: "first deployment" });
      settings.record(first);
      if (first.unfinished) return;

      const edited = objects.with(-1, plainPayload(objects.at(-1)!.metadata.name, 2));
      const make = sourceEdit(bed, "source", edited);
      const second = await measure(bed, controller, { ...deployment, step: "edit", make, wanted: () => edited });
      settings.record(withFigures(second, { shareOfFirst: second.figures.seconds! / first.figures.seconds! }));
    }),
};

export const hubWrites: Case = {
  name: "hub-writes",
  description: "what the hub is sent when a profile of one object is edited, beside a profile of many",
  sizes: { clusters: [1], objects: [2000] },
  notes: [clockNote, "Bytes are those of request bodies, as the API server counts them, without the edit itself."],

  run: (settings) =>
    withEachController(settings, async (bed, controller) => {
      const others = plainPayloads(settings.size.objects!);
      const [before, after] = [plainPayload("small"), plainPayload("small", 2)];
      const specs = [await putSource(bed, "large", others), await putSource(bed, "small", [before])];
      await complete(
        bed,
        controller,
        newProfiles(bed, specs, () => [...others, before]),
      );
      const change = { make: sourceEdit(bed, "small", [after]), summaries: bed.clusters.length, wanted: () => [after] };
      settings.record(await measure(bed, controller, change));
    }),
};
