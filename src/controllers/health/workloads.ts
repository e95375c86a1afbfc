/** What is known of one revision's workloads in one cluster. Only those that a watch has reported are read again. */
import { isMapping } from "../../api/json.ts";
import { describeObject, groupVersionKindOf, type KubeObject } from "../../api/object.ts";
import { MASK, redactor } from "../../api/redaction.ts";
import type { SummaryStatus } from "../../api/resources/cluster-summary.ts";
import { shorten } from "../../api/wording.ts";
import { HEALTHY, NOT_WATCHED, type WorkloadHealth } from "../../api/workload-health.ts";
import { canDegrade, isWaitedFor } from "../../apply/health/readiness.ts";
import { holdOf } from "../../apply/health/workloads.ts";
import { releaseObjects } from "../../apply/helm/objects.ts";
import { readHistory } from "../../apply/helm/records.ts";
import { readEach } from "../../apply/live-objects.ts";
import { waitsForWorkloads } from "../../apply/summary-status.ts";
import { type RevisionObject, secrecyOf } from "../../revision/revision.ts";
import {
  isTaken,
  listedObjects,
  listedReleases,
  type ManagedObject,
  managedObjectOf,
  watchTargetOf,
} from "../shared/managed-objects.ts";
import type { Inspected } from "../shared/watch-loop.ts";

const MAX_IMAGES = 200;
const MAX_IMAGE_LENGTH = 512;

interface Workload extends Pick<ManagedObject, "object" | "release"> {
  readonly isFollowed: boolean;
  /** Absent until it has been read. */
  state?: { readonly trouble?: string; readonly images: readonly string[] };
}

export interface Finding {
  readonly health: WorkloadHealth;
  readonly workloads: SummaryStatus["workloads"];
}

export class Workloads {
  static async of({ context, revision }: Inspected): Promise<Workloads> {
    const all: Pick<Workload, "object" | "release">[] = listedObjects(context, revision).map((object) => ({ object }));
    for (const release of listedReleases(context, revision)) {
      const objects = await releaseObjects(release, await readHistory(context.target.client, release));
      all.push(...objects.map((object) => ({ object, release })));
    }
    const waits = waitsForWorkloads(context.attempt.summary);
    const workloads = all.flatMap(({ object, release }): Workload[] => {
      const { apiVersion, kind, metadata } = object.manifest;
      const isFollowed = waits && canDegrade(object.manifest) && isWaitedFor(object.manifest);
      if (!isFollowed && imagesIn(object.manifest).length === 0) return [];
      // A release's manifests are shared with nobody, and would stay in memory for each cluster.
      const manifest = { apiVersion, kind, metadata: { namespace: metadata.namespace, name: metadata.name } };
      return [{ object: release ? { ...object, manifest } : object, release, isFollowed }];
    });
    return new Workloads(workloads, waits);
  }

  private constructor(
    private readonly all: readonly Workload[],
    private readonly waits: boolean,
  ) {}

  get isFollowing(): boolean {
    return this.all.some(({ isFollowed }) => isFollowed);
  }

  /** Without watches, it reads all of them. Undefined until every watch is in place. */
  async look({ context, watchSet }: Inspected, watches: boolean): Promise<Finding | undefined> {
    const due = [];
    for (const workload of this.all) {
      const { object, release, isFollowed, state } = workload;
      const managed = await managedObjectOf(context, object, release);
      if (!managed) {
        workload.state = { trouble: isFollowed ? unserved(object) : undefined, images: [] };
        continue;
      }
      const watch = isFollowed && watches ? watchSet("health").watch(watchTargetOf(managed)) : undefined;
      // The Pods of one that is in trouble may have news, which no watch of ours tells.
      const isDue = watch ? watch.isDue || state?.trouble !== undefined : isFollowed || !state;
      if (isDue) due.push({ ...managed.entry, type: managed.type, isWhole: true, managed, workload, watch });
    }
    for (const client of new Set(due.map(({ managed }) => managed.target.client))) {
      const lookups = due.filter(({ managed }) => managed.target.client === client);
      const reading = readEach(client, lookups, (_, live) => live);
      await Promise.all(
        lookups.map(({ managed, workload, watch }, at) => {
          const read = async (): Promise<void> => {
            workload.state = await stateOf(managed, workload, (await reading)[at]);
          };
          return watch ? watch.read(read) : read();
        }),
      );
    }
    return this.all.every(({ state }) => state) ? this.#finding() : undefined;
  }

  #finding(): Finding {
    const troubles = this.all.flatMap(({ state }) => state?.trouble ?? []);
    const images = [...new Set(this.all.flatMap(({ state }) => state?.images ?? []))].sort().slice(0, MAX_IMAGES);
    const total = this.all.filter(({ isFollowed }) => isFollowed).length;
    const more = troubles.length > 1 ? `; and ${troubles.length - 1} more` : "";
    const fine = this.waits ? HEALTHY : NOT_WATCHED;
    return {
      health: troubles[0] ? { reason: "Degraded", message: troubles[0] + more } : fine,
      workloads: this.all.length > 0 ? { total, unhealthy: troubles.length, images } : undefined,
    };
  }
}

async function stateOf(
  managed: ManagedObject,
  { isFollowed }: Workload,
  live: KubeObject | undefined,
): Promise<Workload["state"]> {
  const { target, object, type } = managed;
  if (live && isTaken(managed, live)) return { images: [] };
  const hold = isFollowed ? await holdOf(target, object, type, live) : undefined;
  const secrecy = secrecyOf(object);
  const shown = (image: string): string =>
    secrecy === "all" ? MASK : shorten(redactor(secrecy)(image), MAX_IMAGE_LENGTH);
  return { trouble: hold?.message, images: live ? imagesIn(live).map(shown) : [] };
}

function unserved({ manifest }: RevisionObject): string {
  const { kind } = groupVersionKindOf(manifest);
  return `${describeObject(kind, manifest.metadata)} is not ready: the cluster no longer serves its kind`;
}

/** Of a Pod, and of whatever has a template for one, or for a Job. */
function imagesIn(holder: unknown): string[] {
  const spec = isMapping(holder) && isMapping(holder.spec) ? holder.spec : undefined;
  if (!spec) return [];
  const containers = [spec.initContainers, spec.containers].flatMap((list): unknown[] =>
    Array.isArray(list) ? list : [],
  );
  const own = containers.flatMap((each) => (isMapping(each) && typeof each.image === "string" ? [each.image] : []));
  return [...own, ...imagesIn(spec.template), ...imagesIn(spec.jobTemplate)];
}
