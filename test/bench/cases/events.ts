/** A trigger with a profile for each match: how soon it reacts, and what it costs beside profiles made by hand. */
import pLimit from "p-limit";
import { annotations } from "../../../src/api/labels.ts";
import { apiVersionOf, type Manifest, type ResourceType } from "../../../src/api/object.ts";
import { configMaps } from "../../../src/api/resources/builtin.ts";
import { eventSources, eventTriggers } from "../../../src/api/resources/event-trigger.ts";
import type { Case } from "../case.ts";
import { plainPayload, putProfile, putSource, yamlOf } from "../content.ts";
import { clockNote, complete, measure, withFigures, withOurs } from "../deployment.ts";
import { untilQuiet } from "../requests.ts";
import { ownLabel as label, spreadOf } from "../results.ts";
import { Tally } from "../tally.ts";
import { fleetLabels, fleetNamespace, type Testbed } from "../testbed.ts";

const namespace = "default";
const samples = 10;
const limit = pLimit(32);
const contentFor = (match: string): Manifest => plainPayload(`for-${match}`);

export const events: Case = {
  name: "events",
  description: "a trigger makes a profile for each matching object, beside as many ordinary profiles",
  sizes: { clusters: [1], profiles: [1000] },
  notes: [
    clockNote,
    "The matches, or the sources of the ordinary profiles, exist before the clock starts.",
    `Then ${samples} more matches appear one at a time, each timed from its creation until its content is in the cluster.`,
  ],

  async run(settings) {
    if (settings.size.clusters !== 1) throw new Error("events takes one cluster");
    const names = Array.from({ length: settings.size.profiles! }, (_, index) => `match-${index}`);
    const outcome = { summaries: names.length, wanted: () => names.map(contentFor) };
    const usual = await withOurs(settings, async (bed, controller) => {
      const specs = await limit.map(names, (name) => putSource(bed, name, [contentFor(name)]));
      const clusterSelector = { matchLabels: fleetLabels };
      const make = () => limit.map(specs, (spec, at) => putProfile(bed, `bench-${at}`, { clusterSelector, ...spec }));
      return complete(bed, controller, { ...outcome, step: "ordinary profiles", make });
    });
    settings.record(usual);

    await withOurs(settings, async (bed, controller) => {
      await limit.map(names, (name) => addMatch(bed, name));
      const made = await measure(bed, controller, { ...outcome, step: "trigger", make: () => putTrigger(bed) });
      settings.record(withFigures(made, { timesUsual: made.figures.seconds! / usual.figures.seconds! }));
      if (made.unfinished) return;
      const { median: typical, most: longest } = spreadOf(await timeReactions(bed));
      settings.record({ label, step: "one more match", figures: { typical, longest } });
    });
  },
};

function addMatch({ workloads }: Testbed, name: string): Promise<unknown> {
  return workloads[0]!.client.create(configMaps, { metadata: { namespace, name, labels: { match: "yes" } } });
}

async function putTrigger({ management: { client } }: Testbed): Promise<void> {
  const put = (type: ResourceType, spec: object): Promise<unknown> => {
    const manifest = { apiVersion: apiVersionOf(type), kind: type.kind, metadata: { name: "bench" }, spec };
    return client.apply(type, manifest, { fieldManager: "bench" });
  };
  const source = { namespace: fleetNamespace, name: "template" };
  await client.create(configMaps, {
    metadata: { ...source, annotations: { [annotations.instantiate]: "ok" } },
    data: { "content.yaml": yamlOf(contentFor("{{ .Resource.metadata.name }}")) },
  });
  const labelFilters = [{ key: "match", operation: "Has" }];
  const resourceSelectors = [{ group: "", version: "v1", kind: "ConfigMap", namespace, labelFilters }];
  await put(eventSources, { collectResources: true, resourceSelectors });
  await put(eventTriggers, {
    sourceClusterSelector: { matchLabels: fleetLabels },
    eventSourceName: "bench",
    oneForEvent: true,
    policyRefs: [{ kind: "ConfigMap", ...source }],
  });
}

/** In seconds. */
async function timeReactions(bed: Testbed): Promise<number[]> {
  const late = await Tally.start(bed.workloads[0]!, configMaps, ({ metadata }) => metadata.name.startsWith("for-late"));
  const times: number[] = [];
  try {
    while (times.length < samples) {
      await untilQuiet(bed);
      const startedAt = performance.now();
      await Promise.all([late.reach(times.length + 1), addMatch(bed, `late-${times.length}`)]);
      times.push((performance.now() - startedAt) / 1000);
    }
    return times;
  } finally {
    late.stop();
  }
}
