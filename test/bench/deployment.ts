/** The one clock for every controller. It relies on nothing that the Sveltos API does not define. */
import { setTimeout as sleep } from "node:timers/promises";
import { conditionIn, isReady } from "../../src/api/conditions.ts";
import { type KubeObject, keyOf } from "../../src/api/object.ts";
import { secrets } from "../../src/api/resources/builtin.ts";
import { clusterConfigurations } from "../../src/api/resources/cluster-configuration.ts";
import { type ClusterSummary, clusterSummaries } from "../../src/api/resources/cluster-summary.ts";
import { clusterProfiles } from "../../src/api/resources/profile.ts";
import type { Settings } from "./case.ts";
import { expectDelivered, putProfiles, type Wanted } from "./content.ts";
import { type Controller, withController } from "./controller-process.ts";
import type { Figures } from "./figures.ts";
import { withPeer } from "./peer.ts";
import { metered, untilQuiet } from "./requests.ts";
import { type Observation, ownLabel } from "./results.ts";
import { Tally } from "./tally.ts";
import { type Layout, type Testbed, untilProbed, withTestbed } from "./testbed.ts";

export interface Change {
  readonly step?: string;
  /** The clock starts with this call. */
  readonly make: () => Promise<unknown>;
  /** How many summaries it reaches. */
  readonly summaries: number;
  readonly wanted: Wanted;
  /** Some clusters never get it. The clock then stops with the last of `summaries`, as the hub does not come to rest. */
  readonly isPartial?: boolean;
}

export const clockNote =
  "The clock stops once every summary is Provisioned and the ClusterConfigurations and profiles have had their last write.";

const restMs = 2000;
/** The longest delay since the previous reading. */
const stallMetric = "nodejs_eventloop_lag_max_seconds";

/** Plays the scenario with our controller and with each peer, on fresh servers each time. */
export async function withEachController(
  settings: Settings,
  scenario: (bed: Testbed, controller: Controller) => Promise<unknown>,
): Promise<void> {
  if (settings.controller) await withOurs(settings, scenario);
  for (const peer of settings.peers) await withPeer(peer, settings, scenario);
}

/** Runs `work` on a fresh testbed, once our controller has reached every cluster. */
export function withOurs<R>(
  settings: Settings,
  work: (bed: Testbed, controller: Required<Controller>) => Promise<R>,
  layout?: Layout,
): Promise<R> {
  const start = (bed: Testbed): Promise<R> =>
    withController(bed, async (controller) => {
      await untilProbed(bed);
      return work(bed, controller);
    });
  return withTestbed(settings, start, layout);
}

export function newProfiles(bed: Testbed, specs: readonly object[], wanted: Wanted): Change {
  return { make: () => putProfiles(bed, specs), summaries: specs.length * bed.clusters.length, wanted };
}

/** Only watches run beside the clock. What was delivered is checked afterwards. */
export async function measure(bed: Testbed, controller: Controller, change: Change): Promise<Observation> {
  const { management, settings } = bed;
  const { step, summaries: total } = change;
  await untilQuiet(bed);
  const provisioned = await newlyProvisioned(bed);
  const records = [
    await Tally.start(management, clusterConfigurations),
    await Tally.start(management, clusterProfiles),
  ];
  try {
    const requests = await metered(bed);
    await controller.metric?.(stallMetric);
    const before = controller.usage();
    const startedAt = performance.now();

    await change.make();
    const isDone = await provisioned.within(settings.timeLimit, total);
    let stoppedAt = performance.now();
    const { count: done, version: reportedAt } = provisioned;
    if (isDone && !change.isPartial) stoppedAt = Math.max(stoppedAt, await lastWrite(bed, controller, records));

    const { cpuSeconds, peakBytes } = controller.usage();
    const figures = {
      seconds: (stoppedAt - startedAt) / 1000,
      cpuSeconds: cpuSeconds - before.cpuSeconds,
      peakBytes,
      stall: await controller.metric?.(stallMetric),
      ...(await requests()),
    };
    if (isDone) await expectDelivered(bed, change.wanted, reportedAt);
    return { label: controller.label, step, figures, unfinished: isDone ? undefined : { done, total } };
  } finally {
    for (const tally of [provisioned, ...records]) tally.stop();
  }
}

/** For a step that others build on. */
export async function complete(bed: Testbed, controller: Controller, change: Change): Promise<Observation> {
  const result = await measure(bed, controller, change);
  const { done, total } = result.unfinished ?? {};
  if (total) throw new Error(`${controller.label} provisioned ${done} of ${total} summaries within the time limit`);
  return result;
}

/** Counts the summaries whose features are all Provisioned, with other hashes than at this call. */
async function newlyProvisioned({ management }: Testbed): Promise<Tally<ClusterSummary>> {
  const earlier = new Map<string, string>();
  let isStarted = false;
  const tally = await Tally.start(management, clusterSummaries, ({ metadata, status }) => {
    const features = status?.featureSummaries ?? [];
    if (features.length === 0 || features.some((feature) => feature.status !== "Provisioned")) return false;
    const hashes = features.map(({ hash }) => hash).join();
    if (!isStarted) earlier.set(keyOf(metadata), hashes);
    return hashes !== earlier.get(keyOf(metadata));
  });
  isStarted = true;
  return tally;
}

/** A controller gains nothing by putting its other records off until the summaries are done. */
async function lastWrite(bed: Testbed, { label }: Controller, records: { changedAt: number }[]): Promise<number> {
  const latest = (): number => Math.max(...records.map(({ changedAt }) => changedAt));
  const deadline = AbortSignal.timeout(bed.settings.timeLimit * 1000);
  while (!deadline.aborted) {
    const seen = latest();
    await sleep(restMs);
    // Sveltos's profiles have no conditions.
    if (seen === latest() && (label !== ownLabel || (await areProfilesReady(bed))) && seen === latest()) return seen;
  }
  throw new Error(`every summary is Provisioned, but ${label} does not finish with the other records`);
}

async function areProfilesReady({ management }: Testbed): Promise<boolean> {
  const { items } = await management.client.list(clusterProfiles);
  return items.every(({ status }) => isReady(conditionIn(status?.conditions)));
}

/** What the work has left on the hub. Records are sized as JSON, and Secrets by their decoded data. */
export async function storage({ management: { client }, installation }: Testbed): Promise<Figures> {
  let largestBytes = 0;
  let storedBytes = 0;
  const trim = <T extends KubeObject>(object: T): T => {
    largestBytes = Math.max(largestBytes, Buffer.byteLength(JSON.stringify(object)));
    return {} as T;
  };
  await client.list(clusterSummaries, { trim });
  await client.list(clusterConfigurations, { trim });
  await client.list(clusterProfiles, { trim });
  await client.list(secrets, {
    namespace: installation.namespace,
    pageSize: 50,
    trim: ({ data = {}, ...rest }) => {
      for (const value of Object.values(data)) storedBytes += Buffer.byteLength(value, "base64");
      return rest;
    },
  });
  return { largestBytes, storedBytes };
}

export function withFigures(observation: Observation, more: Figures): Observation {
  return { ...observation, figures: { ...observation.figures, ...more } };
}
