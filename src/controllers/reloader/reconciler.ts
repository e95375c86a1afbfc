import { randomBytes } from "node:crypto";
import { ReconcileError } from "../../api/failure.ts";
import { describeObject, groupVersionKindOf, isTerminating, type ResourceType } from "../../api/object.ts";
import { type ConfigMap, configMaps, type Secret, secrets } from "../../api/resources/builtin.ts";
import { holding } from "../../apply/context.ts";
import { despiteRaces, refusalOf } from "../../apply/errors.ts";
import { isOwnedBy } from "../../apply/helm/labels.ts";
import { releaseObjects } from "../../apply/helm/objects.ts";
import { describeRelease, readHistory } from "../../apply/helm/records.ts";
import { releaseEntry } from "../../apply/helm/summaries.ts";
import { subjectOf } from "../../apply/plan.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isConflict } from "../../kube/errors.ts";
import type { RevisionObject, WantedRelease } from "../../revision/revision.ts";
import type { Result } from "../../runtime/controller.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import {
  isTaken,
  listedObjects,
  listedReleases,
  type ManagedObject,
  managedObjectOf,
  recordsOf,
  watchTargetOf,
} from "../shared/managed-objects.ts";
import { type Inspected, WatchLoop, type WatchLoopDependencies } from "../shared/watch-loop.ts";
import type { ObjectWatch, WatchSet } from "../shared/watch-set.ts";
import { BASELINE, dataDigest, decide, type Reading, RELOADED } from "./baseline.ts";
import { isWorkload, mountsOf, type Reloadable } from "./mounts.ts";

interface Dependencies extends WatchLoopDependencies {
  /** For the management cluster. */
  readonly client: KubeClient;
  /** The controller's own. */
  readonly namespace: string;
}

/** Restarts a profile's workloads when the data that their pods read at start has changed. */
export class ReloadReconciler {
  readonly #watchLoop: WatchLoop;
  #key: Promise<Buffer> | undefined;

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    this.#watchLoop = new WatchLoop(deps, env, {
      name: "reload",
      covers: ({ spec }) => spec.clusterProfileSpec?.reloader === true,
      inspect: (inspected) => this.#inspect(inspected),
    });
  }

  get isIdle(): boolean {
    return this.#watchLoop.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#watchLoop.run(signal);
  }

  async #inspect(inspected: Inspected): Promise<Result> {
    const { context, revision } = inspected;
    const results: boolean[] = [];
    for (const object of listedObjects(context, revision).filter(runsPods)) {
      const watchSet = inspected.watchSet(subjectOf(object));
      const managed = await managedObjectOf(context, object);
      if (!managed) continue;
      const watch = watchSet.watch(watchTargetOf(managed));
      const look = async (): Promise<ObjectWatch[]> =>
        holding(context, [managed.entry], () => this.#look(inspected, watchSet, managed));
      results.push(await this.#whenDue(inspected, watchSet, watch, subjectOf(object), look));
    }
    for (const release of listedReleases(context, revision)) {
      const watchSet = inspected.watchSet(describeRelease(release));
      const watch = watchSet.watch(recordsOf(context.target, release));
      const look = (): Promise<ObjectWatch[]> =>
        holding(context, [releaseEntry(release)], () => this.#lookAtRelease(inspected, watchSet, release));
      results.push(await this.#whenDue(inspected, watchSet, watch, describeRelease(release), look));
    }
    return results.includes(false) ? { retry: true } : undefined;
  }

  /** `look` returns the other watches that are still of use. False if it failed, which stops no other workload. */
  async #whenDue(
    { context }: Inspected,
    watchSet: WatchSet,
    watch: ObjectWatch,
    subject: string,
    look: () => Promise<ObjectWatch[]>,
  ): Promise<boolean> {
    if (!watchSet.isDue) return true;
    try {
      watchSet.keep(new Set([watch, ...(await watch.read(() => despiteRaces(look)))]));
      return true;
    } catch (error) {
      if (isConflict(error)) return false;
      const { message } = refusalOf(error, "ApplyFailed", subject);
      this.env.events.record(context.attempt.summary, "Warning", "ReloadFailed", message);
      return false;
    }
  }

  async #lookAtRelease(inspected: Inspected, watchSet: WatchSet, release: WantedRelease): Promise<ObjectWatch[]> {
    const { context } = inspected;
    const history = await readHistory(context.target.client, release);
    const { latest } = history;
    if (latest?.status !== "deployed" || !isOwnedBy(latest.labels, context.target.pair)) return [];
    const watchesOf: ObjectWatch[] = [];
    for (const object of (await releaseObjects(release, history)).filter(runsPods)) {
      const managed = await managedObjectOf(context, object, release);
      if (managed) watchesOf.push(...(await this.#look(inspected, watchSet, managed)));
    }
    return watchesOf;
  }

  async #look(inspected: Inspected, watchSet: WatchSet, managed: ManagedObject): Promise<ObjectWatch[]> {
    const { target, entry } = managed;
    const { client } = target;
    const { namespace } = entry;
    const type: ResourceType<Reloadable> = managed.type;
    const watch = watchSet.watch(watchTargetOf(managed));
    const live = await watch.read(() => client.find(type, entry));
    if (!live || isTerminating(live) || isTaken(managed, live)) return [watch];
    watch.saw(live);

    const watchesOf = [watch];
    const readings: Reading[] = [];
    const mounts = mountsOf(live);
    const recorded = live.metadata.annotations?.[BASELINE];
    if (mounts.length === 0 && recorded === undefined) return watchesOf;
    const key = await this.#loadKey();
    for (const mount of mounts) {
      const { name } = mount;
      const sourceType: ResourceType<ConfigMap & Secret> = mount.kind === "Secret" ? secrets : configMaps;
      const sourcePost = watchSet.watch({ client, type: sourceType, namespace, name });
      const source = await sourcePost.read(() => client.find(sourceType, { namespace, name }));
      watchesOf.push(sourcePost);
      readings.push({ mount, digest: source && dataDigest(key, source) });
    }
    const { baseline, changed } = decide(key, recorded, readings);
    if (baseline !== recorded) await this.#record(inspected, managed, live, baseline, changed);
    return watchesOf;
  }

  /** One write restarts the pods and notes why, on condition of the version read, so no change restarts them twice. */
  async #record(
    { context, checkpoint }: Inspected,
    { target, type, entry }: ManagedObject,
    { metadata: { resourceVersion } }: Reloadable,
    baseline: string,
    changed: readonly string[],
  ): Promise<void> {
    const { events, clock } = this.env;
    const template = { metadata: { annotations: { [RELOADED]: new Date(clock.now()).toISOString() } } };
    const metadata = { resourceVersion, annotations: { [BASELINE]: baseline } };
    checkpoint();
    // A patch is recorded under another field manager than our applies and Helm's, so none of those undoes it.
    await target.client.mergePatch(type, entry, { metadata, ...(changed.length > 0 && { spec: { template } }) });
    if (changed.length === 0) return;
    const message = `${describeObject(type.kind, entry)} is restarted because ${changed.join(", ")} changed`;
    events.record(context.attempt.summary, "Normal", "Reloaded", message);
  }

  #loadKey(): Promise<Buffer> {
    this.#key ??= loadKey(this.deps.client, this.deps.namespace).catch((error: unknown) => {
      this.#key = undefined;
      throw error;
    });
    return this.#key;
  }
}

function runsPods({ manifest }: RevisionObject): boolean {
  return isWorkload(groupVersionKindOf(manifest));
}

const KEY_BYTES = 32;

async function loadKey(client: KubeClient, namespace: string): Promise<Buffer> {
  const metadata = { namespace, name: "reloader-key" };
  const data = { key: randomBytes(KEY_BYTES).toString("base64") };
  const secret =
    (await client.find(secrets, metadata)) ??
    (await client.create(secrets, { metadata, immutable: true, data }).catch((error: unknown) => {
      if (!isConflict(error)) throw error;
      return client.get(secrets, metadata);
    }));
  const key = Buffer.from(secret.data?.key ?? "", "base64");
  if (key.length >= KEY_BYTES) return key;
  const problem = `has no entry "key" of ${KEY_BYTES} bytes; delete it to have a new one made`;
  throw new ReconcileError("SourceInvalid", `${describeObject("Secret", metadata)} ${problem}`);
}
