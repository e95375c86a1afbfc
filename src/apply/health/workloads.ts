/** Finds the first object of a revision that is not ready. It reads live, so it never judges an older spec. */
import {
  describeObject,
  groupVersionKindOf,
  isTerminating,
  type KubeObject,
  type ResourceType,
} from "../../api/object.ts";
import { redactMessage } from "../../api/redaction.ts";
import type { LabelSelector } from "../../api/resources/common.ts";
import { compileSelector } from "../../api/selector.ts";
import { ApiError } from "../../kube/errors.ts";
import { type Release, type RevisionObject, secretsOf } from "../../revision/revision.ts";
import { refusalOf } from "../errors.ts";
import { problemOf } from "../helm/errors.ts";
import { releaseObjects } from "../helm/objects.ts";
import { waits } from "../helm/options.ts";
import { describeRelease, readHistory } from "../helm/records.ts";
import { namespaceFor } from "../inventory.ts";
import { readEach } from "../live-objects.ts";
import type { Target } from "../target.ts";
import type { Hold } from "./hold.ts";
import { hasReadiness, isUnusedClaim, isWaitedFor, troubleOf, unreadiness, type Workload } from "./readiness.ts";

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

const pods: ResourceType<Workload> = { group: "", version: "v1", kind: "Pod", plural: "pods", namespaced: true };
const POD_OWNERS = ["apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "apps/ReplicaSet", "batch/Job"];

const FIRST_LOOK_MS = 1000;
const MAX_LOOK_MS = 15_000;

/** Few are read first, since that is usually enough to find one that is not ready. The batches grow from there. */
const FIRST_BATCH = 8;
const BATCH_GROWTH = 16;

export async function firstUnready(target: Target, objects: readonly RevisionObject[]): Promise<Hold | undefined> {
  const workloads = objects.filter(({ manifest }) => hasReadiness(manifest) && isWaitedFor(manifest));
  for (let from = 0, to = FIRST_BATCH; from < workloads.length; from = to, to *= BATCH_GROWTH) {
    const hold = await firstHoldAmong(target, workloads.slice(from, to));
    if (hold) return hold;
  }
  return undefined;
}

async function firstHoldAmong(target: Target, objects: readonly RevisionObject[]): Promise<Hold | undefined> {
  const lookups = [];
  let unresolved: Hold | undefined;
  for (const object of objects) {
    const { manifest } = object;
    const type = await target.discovery.resolve(groupVersionKindOf(manifest)).catch((error: unknown) => {
      unresolved = unread(object, error);
    });
    if (!type) {
      unresolved ??= { message: `the cluster does not serve ${manifest.kind} in ${manifest.apiVersion}` };
      break;
    }
    lookups.push({
      type,
      namespace: namespaceFor(type, manifest),
      name: manifest.metadata.name,
      isWhole: true,
      object,
    });
  }
  // Explaining a hold takes further reads, so it is left until it is known to be the first.
  const suspects = await readEach(
    target.client,
    lookups,
    ({ object, type }, live): (() => Promise<Hold | undefined>) | undefined =>
      live && !unreadiness(live)
        ? undefined
        : () => holdOf(target, object, type, live).catch((error: unknown) => unread(object, error)),
    ({ object }, error) => {
      const hold = unread(object, error);
      return () => Promise.resolve(hold);
    },
  );
  for (const explain of suspects) {
    const hold = await explain?.();
    if (hold) return hold;
  }
  return unresolved;
}

/** Undefined if the object is ready, or is not waited for. */
export async function holdOf(
  target: Target,
  object: RevisionObject,
  type: ResourceType,
  live: Workload | undefined,
): Promise<Hold | undefined> {
  const { client } = target;
  const { manifest } = object;
  const name = { namespace: namespaceFor(type, manifest), name: manifest.metadata.name };
  if (live ? !isWaitedFor(live) : removesItself(object)) return undefined;

  const lack = live ? unreadiness(live) : "it does not exist";
  if (!lack) return undefined;
  const isUnused = live && isUnusedClaim(live);
  if (isUnused && (await bindsOnFirstUse(target, live))) return undefined;
  const selector = live?.spec?.selector;
  const hasPods = selector !== undefined && POD_OWNERS.includes(`${type.group}/${type.kind}`);
  const pod = hasPods ? await firstTroubledPod(target, name.namespace, selector) : undefined;
  // The messages in brackets may quote the spec.
  const shown = [lack, pod]
    .filter(Boolean)
    .map((text = "") => text.replace(/ \(.*/s, (said) => redactMessage(said, secretsOf(object))));
  const message = `${describeObject(manifest.kind, name)} is not ready: ${shown.join("; ")}`;
  // The claim's class may yet be created, which no event on the claim would tell of.
  return { message, interest: { client, type, ...name }, isDoubtful: isUnused, isChanging: hasPods };
}

/** Only the message depends on it, so an identity that may not list Pods just gets a shorter one. */
async function firstTroubledPod(
  { client }: Target,
  namespace: string | undefined,
  selector: LabelSelector,
): Promise<string | undefined> {
  const selection = {
    namespace,
    labelSelector: compileSelector(selector, "spec.selector").query,
    fieldSelector: "status.phase!=Succeeded",
  };
  const listed = await client.list<Workload>(pods, selection).catch((error: unknown) => {
    if (!(error instanceof ApiError)) throw error;
  });
  const pod = listed?.items.find((each) => !isTerminating(each) && unreadiness(each) && troubleOf(each));
  return pod && `Pod ${pod.metadata.name}: ${troubleOf(pod)}`;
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
  const holds = await target.client.concurrency.map(
    releases.filter(({ action }) => action === "Install"),
    (release) =>
      releaseHoldOf(target, release).catch((error: unknown) => ({ message: problemOf(error, release).message })),
  );
  return holds.find(Boolean);
}

async function releaseHoldOf(target: Target, release: Release): Promise<Hold | undefined> {
  const location = describeRelease(release);
  const history = await readHistory(target.client, release);
  const { latest } = history;
  if (latest?.status !== "deployed") return { message: `${location} is ${latest?.status ?? "missing"}` };
  const hold = await firstUnready(target, await releaseObjects(release, history));
  return hold && { ...hold, message: `${location}: ${hold.message}` };
}

/**
 * Helm says nothing while it waits, and afterwards only that time ran out. This tells `onHold` what it is waiting for,
 * at growing intervals, until `work` ends.
 */
export async function whileHelmWaits<R>(
  target: Target,
  releases: readonly Release[],
  onHold: (release: Release, hold: Hold) => Promise<void>,
  work: () => Promise<R>,
): Promise<R> {
  const waiting = releases.filter((release) => release.action === "Install" && waits(release));
  if (waiting.length === 0) return work();
  const look = async (release: Release): Promise<void> => {
    const history = await readHistory(target.client, release);
    const hold =
      history.latest?.status.startsWith("pending-") &&
      (await firstUnready(target, await releaseObjects(release, history)));
    if (hold) await onHold(release, hold);
  };
  let cancel = (): void => {};
  let looking: Promise<void> | undefined;
  const schedule = (delayMs: number): void => {
    cancel = target.clock.after(delayMs, () => {
      // Whatever fails here fails Helm too, which reports it.
      looking = Promise.allSettled(waiting.map(look)).then(() => schedule(Math.min(2 * delayMs, MAX_LOOK_MS)));
    });
  };
  schedule(FIRST_LOOK_MS);
  try {
    return await work();
  } finally {
    cancel();
    await looking;
    cancel();
  }
}
