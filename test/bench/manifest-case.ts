/** A case that deploys ConfigMaps, one for each profile, with our controller, the floor and any peers. */
import type { Manifest, StringMap } from "../../src/api/object.ts";
import type { ConfigMap, Secret } from "../../src/api/resources/builtin.ts";
import { type Case, floorLabel, type Measurement, ownLabel, type Run } from "./case.ts";
import { putSource } from "./content.ts";
import { withController } from "./controller-process.ts";
import { measureDeployment, sharedObjects, timeDeployment, verifyRecords } from "./deployment.ts";
import { measureFloor, type Sample, sampleRecords } from "./floor.ts";
import { withPeer } from "./peer.ts";
import { comparisonColumns, comparisonRows } from "./report.ts";
import { type Testbed, withTestbed } from "./testbed.ts";

interface ManifestCase extends Pick<Case, "name" | "description" | "sizes"> {
  readonly payloads: readonly Manifest[];
  /** Of the sources. */
  readonly annotations?: StringMap;
  readonly notes?: readonly string[];
  /** Throws unless every cluster has its content, and returns the first cluster's. By default, the payloads by name. */
  readonly verify?: (bed: Testbed) => Promise<ConfigMap[]>;
  /** Where each cluster has a revision of its own: one of them. */
  readonly revision?: (bed: Testbed) => Promise<Secret>;
}

export function manifestCase(definition: ManifestCase): Case {
  const { name, description, sizes, notes = [] } = definition;
  return {
    name,
    description,
    sizes,
    columns: comparisonColumns,
    notes: ({ servers, floorConcurrency, peers }) => [
      `The clusters share ${servers} real API servers, and all servers share one etcd. Each cluster has its own connection.`,
      "Clusters on one server share an object of the same name, so their writes to it contend, in every run alike.",
      "The clock stops when every summary is Provisioned. Late writes came after that. Probes are not counted.",
      `The floor writes for ${floorConcurrency} clusters at once. Memory per cluster includes the process's fixed share.`,
      ...(peers.length > 0
        ? ["A peer runs as an administrator, and its costs are counted until the clock stops."]
        : []),
      ...notes,
    ],

    async run(clusters, settings) {
      const runs: Run[] = [];
      const measure = async (label: string, work: () => Promise<Measurement>): Promise<void> => {
        settings.progress(`measuring ${label}`);
        runs.push({ label, ...(await work()) });
        settings.record(runs.at(-1)!);
      };
      let sample: Sample | undefined;
      const deploy = async (size: number): Promise<Measurement> => {
        const result = await withTestbed(size, settings, (bed) => measureOurs(bed, definition));
        sample = result.sample;
        return result.measured;
      };

      if (settings.controller) await measure(ownLabel, () => deploy(clusters));
      if (settings.floor) {
        // The floor copies what our controller writes, and one cluster is enough to show that.
        if (!sample) await deploy(1);
        const floor = (bed: Testbed): Promise<Measurement> => measureFloor(bed, sample!, settings.floorConcurrency);
        await measure(floorLabel, () => withTestbed(clusters, settings, floor));
      }
      for (const peer of settings.peers) {
        await measure(peer.label, () =>
          withPeer(peer, clusters, settings, (bed, pid) => measurePeer(bed, pid, definition)),
        );
      }
      return comparisonRows(runs, clusters);
    },
  };
}

function measureOurs(bed: Testbed, definition: ManifestCase): Promise<{ measured: Measurement; sample: Sample }> {
  return withController(bed, async (pid) => {
    const measured = await measureDeployment(bed, pid, ...(await putSources(bed, definition)));
    const largestObject = await verifyRecords(bed, definition.payloads.length);
    const delivered = await deliveredObjects(bed, definition);
    const sample = { ...(await sampleRecords(bed)), delivered, revision: await definition.revision?.(bed) };
    return { measured: { ...measured, largestObject }, sample };
  });
}

async function measurePeer(bed: Testbed, pid: number, definition: ManifestCase): Promise<Measurement> {
  const specs = await putSources(bed, definition);
  const measured = await (await timeDeployment(bed, pid, specs, { limitSeconds: bed.settings.timeLimit })).read();
  if (measured.unfinished) return measured;
  await deliveredObjects(bed, definition);
  return { ...measured, largestObject: await verifyRecords(bed, specs.length) };
}

function putSources(bed: Testbed, { payloads, annotations }: ManifestCase): Promise<object[]> {
  return Promise.all(payloads.map((payload, index) => putSource(bed, `source-${index}`, payload, annotations)));
}

function deliveredObjects(bed: Testbed, { verify, payloads }: ManifestCase): Promise<ConfigMap[]> {
  const names = payloads.map(({ metadata }) => metadata.name);
  return verify ? verify(bed) : sharedObjects(bed, names);
}
