/** Finds the first object of a revision that is not ready. It reads live, so it never judges an older spec. */
import pLimit from "p-limit";
import { describeObject, groupVersionKindOf, type KubeObject, type ResourceType } from "../../api/object.ts";
import { redactMessage } from "../../api/redaction.ts";
import { type Release, type RevisionObject, secretsOf } from "../../revision/revision.ts";
import { refusalOf } from "../errors.ts";
import { problemOf } from "../helm/errors.ts";
import { releaseObjects } from "../helm/objects.ts";
import { describeRelease, readHistory } from "../helm/records.ts";
import { namespaceFor } from "../inventory.ts";
import type { Target } from "../target.ts";
import type { Hold } from "./checks.ts";
import { hasReadiness, isUnusedClaim, unreadiness, type Workload } from "./readiness.ts";

interface StorageClass extends KubeObject {
  readonly volumeBindingMode?: string;
}

const storageClasses: ResourceType<StorageClass> = {
  group: "storage.k8s.io",
  version: "v1",
  kind: "StorageClass",
  plural: "storageclasses",
  namespaced: false,
};

const PARALLEL_READS = 8;

export async function firstUnready(target: Target, objects: readonly RevisionObject[]): Promise<Hold | undefined> {
  const limit = pLimit(PARALLEL_READS);
  const workloads = objects.filter(({ manifest }) => hasReadiness(manifest));
  // Reads start in order, so whatever is skipped comes after a hold that has been found.
  let isHeld = false;
  try {
    const holds = await limit.map(workloads, async (object) => {
      const hold = isHeld ? undefined : await holdOf(target, object).catch((error: unknown) => unread(object, error));
      isHeld ||= hold !== undefined;
      return hold;
    });
    return holds.find(Boolean);
  } finally {
    limit.clearQueue();
  }
}

async function holdOf(target: Target, object: RevisionObject): Promise<Hold | undefined> {
  const { client, discovery } = target;
  const { manifest } = object;
  const type = await discovery.resolve(groupVersionKindOf(manifest));
  if (!type) return { message: `the cluster does not serve ${manifest.kind} in ${manifest.apiVersion}` };
  const name = { namespace: namespaceFor(type, manifest), name: manifest.metadata.name };
  const live: Workload | undefined = await client.find(type, name);
  if (!live && removesItself(object)) return undefined;

  const lack = live ? unreadiness(live) : "it does not exist";
  if (!lack) return undefined;
  const isUnused = live && isUnusedClaim(live);
  if (isUnused && (await bindsOnFirstUse(target, live))) return undefined;
  // A condition's message, which follows in brackets, may quote the spec.
  const shown = lack.replace(/ \(.*/s, (said) => redactMessage(said, secretsOf(object)));
  const message = `${describeObject(manifest.kind, name)} is not ready: ${shown}`;
  // The claim's class may yet be created, which no event on the claim would tell of.
  return { message, interest: { client, type, ...name }, isDoubtful: isUnused };
}

/** A Job with a time to live goes only after it has finished, and takes its result with it. */
function removesItself({ manifest }: RevisionObject): boolean {
  const spec = manifest.spec as { ttlSecondsAfterFinished?: number } | undefined;
  return manifest.apiVersion === "batch/v1" && manifest.kind === "Job" && spec?.ttlSecondsAfterFinished !== undefined;
}

async function bindsOnFirstUse({ client }: Target, { spec }: Workload): Promise<boolean> {
  const name = spec?.storageClassName;
  if (!name) return false;
  return (await client.find(storageClasses, { name }))?.volumeBindingMode === "WaitForFirstConsumer";
}

function unread({ manifest }: RevisionObject, error: unknown): Hold {
  const subject = `reading the state of ${describeObject(manifest.kind, manifest.metadata)}`;
  return { message: refusalOf(error, "CheckFailed", subject).message };
}

/** Goes by the objects in each release's latest record, which leaves out hooks. */
export async function firstUnreadyRelease(target: Target, releases: readonly Release[]): Promise<Hold | undefined> {
  for (const release of releases.filter(({ action }) => action === "Install")) {
    const hold = await releaseHoldOf(target, release).catch((error: unknown) => ({
      message: problemOf(error, release).message,
    }));
    if (hold) return hold;
  }
  return undefined;
}

async function releaseHoldOf(target: Target, release: Release): Promise<Hold | undefined> {
  const location = describeRelease(release);
  const history = await readHistory(target.client, release);
  const { latest } = history;
  if (latest?.status !== "deployed") return { message: `${location} is ${latest?.status ?? "missing"}` };
  const hold = await firstUnready(target, releaseObjects(release, history));
  return hold && { ...hold, message: `${location}: ${hold.message}` };
}
