/** A large source of which one value differs between clusters. */
import { createHash } from "node:crypto";
import type { Manifest } from "../../../src/api/object.ts";
import { configMap } from "../../support/manifests.ts";
import type { Case } from "../case.ts";
import { clusterName, putSource } from "../content.ts";
import { clockNote, measure, newProfiles, storage, withEachController, withFigures } from "../deployment.ts";

const vocabulary = 3000;
/** Of nine bytes each. */
const wordsPerObject = 22_222;

export const largeTemplate: Case = {
  name: "large-template",
  description: "a template of 200 kB objects that differ between clusters only in their names",
  sizes: { clusters: [200], objects: [5] },
  notes: [
    clockNote,
    "Stored bytes are the decoded data of every Secret in the controller's namespace.",
    "A stall is the longest delay of the main event loop. It includes 10 ms between samples, and any wait for a core.",
  ],

  run(settings) {
    const texts = Array.from({ length: settings.size.objects! }, (_, index) => textOf(index));
    // Clusters on one server would overwrite each other's objects if these had the same names.
    const objectsFor = (cluster: string): Manifest[] =>
      texts.map((text, index) => configMap(`dashboard-${index}-${cluster}`, { text }, "default"));
    return withEachController(settings, async (bed, controller) => {
      const spec = await putSource(bed, "source", objectsFor(clusterName), { isTemplate: true });
      const change = newProfiles(bed, [spec], objectsFor);
      settings.record(withFigures(await measure(bed, controller, change), await storage(bed)));
    });
  },
};

/** The same in every run. Some words are far more common than others, so gzip leaves about a third. */
function textOf(seed: number): string {
  const noise = (key: string, outputLength: number): Buffer =>
    createHash("shake128", { outputLength }).update(key).digest();
  const words = noise("words", vocabulary * 4)
    .toString("hex")
    .match(/.{8}/g)!;
  const draws = noise(String(seed), wordsPerObject * 2);
  const word = (at: number): string => words[Math.floor((draws.readUInt16BE(at * 2) / 2 ** 16) ** 3 * vocabulary)]!;
  return Array.from({ length: wordsPerObject }, (_, at) => word(at)).join(" ");
}
