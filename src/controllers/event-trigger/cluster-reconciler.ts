import pLimit from "p-limit";
import { causeKey, causeOf } from "../../api/cause.ts";
import { type Condition, isFailure } from "../../api/conditions.ts";
import { digestOf } from "../../api/digest.ts";
import { isRetriable } from "../../api/failure.ts";
import { type ClusterId, parseClusterKey } from "../../api/identity.ts";
import { annotations, finalizers } from "../../api/labels.ts";
import { hasAnnotation, hasFinalizer } from "../../api/metadata.ts";
import { describeObject, isTerminating, type KubeObject } from "../../api/object.ts";
import { redactMessage } from "../../api/redaction.ts";
import type { EventSource, EventTrigger } from "../../api/resources/event-trigger.ts";
import type { Answers } from "../../cluster/answers.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isConflict, isNotFound } from "../../kube/errors.ts";
import { subscribingReader } from "../../revision/references.ts";
import type { Backoff } from "../../runtime/backoff.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import { failureOf } from "../../runtime/failure.ts";
import { Listeners } from "../../runtime/listeners.ts";
import { Subscriptions } from "../../runtime/subscriptions.ts";
import type { Readers } from "../../source/create.ts";
import type { SourceId } from "../../source/source.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { type Event, eventsOf, queryIdOf, secretsIn } from "./events.ts";
import { type Generated, type Generating, Generation, refuseUnsupported, sourceNameFor } from "./generate.ts";
import { Existing, removeOthers, type Stores, write } from "./generated.ts";
import { BURST, isStarting, Limits, RESTLESS } from "./limits.ts";
import { FEWEST_HELD, unlessApproved } from "./status.ts";

export interface ClusterDependencies extends Stores {
  readonly client: KubeClient;
  readonly triggers: CachedClient<EventTrigger>;
  readonly eventSources: CachedClient<EventSource>;
  readonly clusters: Clusters;
  readonly answers: Answers;
  readonly readers: Pick<Readers, "sources" | "objects">;
  readonly namespace: string;
  readonly backoff: Backoff;
}

/** What was rendered for an event, with all that went into it. */
interface Memo {
  readonly inputs: string;
  readonly sources: readonly (readonly [SourceId, string | undefined])[];
  readonly generated: Generated;
}

const DONE: Condition = { reason: "Evaluated", message: "every match has its profile" };
const PARALLEL_EVENTS = 16;
const BURST_LOOK_MS = 5000;

/** Reconciles one trigger on one of its source clusters. Nothing is removed but on a fresh answer that lacks it. */
export class TriggerClusterReconciler {
  readonly changes = new Listeners<[trigger: string]>();
  readonly #controller: Controller;
  readonly #limits: Limits;
  readonly #subscriptions = new Subscriptions();
  readonly #results = new Map<string, { readonly version: string; readonly condition: Condition }>();
  readonly #memos = new Map<string, ReadonlyMap<string, Memo>>();
  readonly #running = new Set<string>();
  /** Those that wait for a burst to pass, in their order. */
  readonly #waiting = new Set<string>();

  constructor(
    private readonly deps: ClusterDependencies,
    private readonly selects: (trigger: EventTrigger, cluster: Cluster) => boolean,
    private readonly env: ReconcilerEnv,
  ) {
    const { clusterProfiles, copies, readers, backoff } = deps;
    const pace = { concurrency: 8, patienceMs: 3000, minIntervalMs: 100, backoff };
    this.#controller = new Controller({
      ...env,
      ...pace,
      name: "trigger-cluster",
      reconcile: (key) => this.#reconcile(key),
    });
    this.#limits = new Limits(clusterProfiles, env.clock);
    readers.sources.changes.add((topic) => {
      for (const key of this.#subscriptions.keysFor(topic)) this.#controller.enqueue(key);
    });
    const wakeFor = (...versions: readonly (KubeObject | undefined)[]): void => {
      for (const cause of versions.map((each) => each && causeOf(each)))
        if (cause) this.wake(cause.trigger, cause.cluster);
    };
    for (const cache of Object.values(copies)) cache.onChange(wakeFor);
    clusterProfiles.onChange((current, previous) => {
      const [now, before] = [current, previous].map((each) =>
        JSON.stringify([each?.metadata.generation, each?.metadata.labels]),
      );
      if (now !== before) wakeFor(current, previous);
      if (previous && !current) this.#limits.forget(previous.metadata.name);
      if (previous && isStarting(previous) && !(current && isStarting(current)))
        this.#wakeWaiting(causeOf(previous)?.trigger);
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#controller.run(signal);
  }

  wake(trigger: string, cluster: ClusterId): void {
    this.#controller.enqueue(causeKey(trigger, cluster));
  }

  /** Whether it may be writing for the trigger. `changes` fires when it ends. */
  isAtWork(trigger: string): boolean {
    return [...this.#running].some((key) => key.startsWith(`${trigger} `));
  }

  /** Undefined until the cluster has been looked at under this version of the trigger. */
  resultOf(trigger: EventTrigger, cluster: ClusterId): Condition | undefined {
    const result = this.#results.get(causeKey(trigger.metadata.name, cluster));
    return result?.version === versionOf(trigger) ? result.condition : undefined;
  }

  #wakeWaiting(trigger: string | undefined): void {
    for (const key of this.#waiting) if (key.startsWith(`${trigger} `)) return this.#controller.enqueue(key);
  }

  async #reconcile(key: string): Promise<Result> {
    const [name = "", place = ""] = key.split(" ");
    const trigger = this.deps.triggers.get(name);
    const cluster = this.deps.clusters.get(parseClusterKey(place));
    const wasWaiting = this.#waiting.delete(key);
    this.#subscriptions.clear(key);
    if (
      !trigger?.spec ||
      !cluster ||
      !hasFinalizer(trigger, finalizers.EventTrigger) ||
      !this.selects(trigger, cluster)
    ) {
      for (const each of [this.#results, this.#memos]) each.delete(key);
      return this.changes.notify(name);
    }
    this.#running.add(key);
    try {
      const condition = await this.#follow(key, { ...trigger, spec: trigger.spec }, cluster).catch((error: unknown) => {
        if (isConflict(error) || isNotFound(error)) return "again";
        return failureOf(error);
      });
      if (condition === "again") return { retry: true };
      if (condition) this.#results.set(key, { version: versionOf(trigger), condition });
      if (condition?.message === BURST.message) this.#waiting.add(key);
      else if (wasWaiting) this.#wakeWaiting(name);
      if (condition?.reason === "AwaitingSlot") return { requeueAfterMs: BURST_LOOK_MS };
      return condition && isFailure(condition) && (isRetriable(condition) || condition.reason === "TooLarge")
        ? { retry: true }
        : undefined;
    } finally {
      this.#running.delete(key);
      this.changes.notify(name);
    }
  }

  /** Undefined while the cluster has not answered yet. */
  async #follow(key: string, trigger: Generating["trigger"], cluster: Cluster): Promise<Condition | undefined> {
    const { client, eventSources, answers, readers, namespace } = this.deps;
    const now = this.env.clock.now();
    refuseUnsupported(trigger.spec);
    if (hasAnnotation(trigger, annotations.paused))
      return { reason: "Paused", message: `the trigger has the annotation ${annotations.paused}` };
    if (cluster.paused) return { reason: "Paused", message: `the cluster is paused: ${cluster.pauseReason}` };
    if (cluster.obstacle) return cluster.obstacle;
    const sourceName = await sourceNameFor(trigger, cluster, now);
    const spec = eventSources.get(sourceName)?.spec;
    if (!spec)
      return {
        reason: "SourceNotFound",
        message: `EventSource ${sourceName} does not exist, so its profiles stay as they are`,
      };
    const outcome = answers.get(cluster, sourceName, { kind: "EventSource", spec });
    if (!outcome) return undefined;
    if ("failure" in outcome)
      return { ...outcome.failure, message: `EventSource ${sourceName}: ${outcome.failure.message}` };

    const { matches } = outcome.answer;
    const hold = matches.length === 0 && this.#holdOnEmpty(trigger, cluster, sourceName, queryIdOf(spec));
    if (hold) return hold;

    const reader = subscribingReader(readers, (topic) => this.#subscriptions.add(key, topic));
    return this.#sync(
      key,
      { trigger, cluster, sourceName, namespace, reader, client, now },
      eventsOf(trigger, cluster, spec, matches),
    );
  }

  /** When all of a cluster's matches go with an edit of the EventSource, a typo is the likeliest cause. */
  #holdOnEmpty(trigger: EventTrigger, cluster: Cluster, sourceName: string, query: string): Condition | undefined {
    const { clusterProfiles } = this.deps;
    const { name } = trigger.metadata;
    const isEdited = clusterProfiles
      .byIndex("cause", causeKey(name, cluster))
      .some((profile) => !isTerminating(profile) && (causeOf(profile)?.query ?? query) !== query);
    if (!isEdited || clusterProfiles.byIndex("trigger", name).length < FEWEST_HELD) return undefined;
    return unlessApproved(
      trigger,
      query,
      `EventSource ${sourceName} has changed and now matches nothing, which would withdraw all that was made for the cluster`,
    );
  }

  async #sync(key: string, scope: Generating, events: readonly Event[]): Promise<Condition> {
    const { trigger, cluster } = scope;
    const existing = Existing.in(this.deps, trigger.metadata.name, cluster);
    const [earlier, memos] = [this.#memos.get(key), new Map<string, Memo>()];
    const wanted = new Set<string>();
    const want = ({ kind, metadata }: { readonly kind: string; readonly metadata: { readonly name: string } }) =>
      wanted.add(`${kind}/${metadata.name}`);
    const troubles = new Map<Event, Condition>();
    const profileOf = (event: Event): KubeObject | undefined =>
      existing.of(event).find(({ kind }) => kind === "ClusterProfile");

    const carryOut = async (given: Event): Promise<Condition | undefined> => {
      const profile = profileOf(given);
      if (profile && isTerminating(profile))
        return { reason: "AwaitingDeletion", message: "its earlier profile is still being withdrawn" };
      if (profile && this.#limits.restsUntil(profile.metadata.name)) return RESTLESS;
      const depth = profile ? causeOf(profile)?.depth : this.#limits.depthOf(given);
      const event = { ...given, cause: { ...given.cause, depth } };
      const memo = await this.#generate(scope, event, existing, earlier?.get(event.key));
      memos.set(event.key, memo);
      const { generated } = memo;
      if (await write(this.deps, generated, event)) this.#limits.noteChange(generated.metadata.name);
      for (const each of [{ ...generated, kind: "ClusterProfile" }, ...generated.copies]) want(each);
      return undefined;
    };
    const handle = async (event: Event): Promise<void> => {
      const trouble = await carryOut(event).catch((error: unknown) => failureOf(error));
      if (!trouble) return;
      for (const object of existing.of(event)) want(object);
      const subject = event.cause.object
        ? `${describeObject(event.cause.object.kind ?? "", event.cause.object)}: `
        : "";
      troubles.set(event, { ...trouble, message: subject + redactMessage(trouble.message, secretsIn(event) ?? []) });
    };

    const limit = pLimit(PARALLEL_EVENTS);
    const fresh = events.filter((event) => !profileOf(event));
    let backlog: Condition | undefined;
    await this.#limits.reserving(trigger.metadata.name, fresh.length, async (room, obstacle) => {
      // One that fails takes no room, or a few such would keep all others out.
      for (let next = 0, left = room; next < fresh.length; ) {
        const batch = fresh.slice(next, next + left);
        if (batch.length === 0) {
          backlog = obstacle;
          break;
        }
        await limit.map(batch, handle);
        next += batch.length;
        left = batch.filter((event) => troubles.has(event)).length;
      }
    });
    await limit.map(events.filter(profileOf), handle);
    this.#memos.set(key, memos);

    const isInDoubt = (object: KubeObject): boolean =>
      troubles.size > 0 && object.kind !== "ClusterProfile" && !causeOf(object)?.object;
    const sharing = new Set(fresh.flatMap((event) => existing.of(event)));
    await removeOthers(
      this.deps,
      existing.objects,
      (object) =>
        wanted.has(`${object.kind}/${object.metadata.name}`) ||
        isInDoubt(object) ||
        (backlog !== undefined && sharing.has(object)),
    );
    const all = events.flatMap((event) => troubles.get(event) ?? []);
    const worst = all.find((each) => isFailure(each) && isRetriable(each)) ?? all.find(isFailure) ?? all[0];
    return (
      backlog ??
      (worst ? { ...worst, message: worst.message + (all.length > 1 ? `; and ${all.length - 1} more` : "") } : DONE)
    );
  }

  async #generate(scope: Generating, event: Event, existing: Existing, known: Memo | undefined): Promise<Memo> {
    const { trigger, cluster, sourceName, reader } = scope;
    const inputs = digestOf([
      versionOf(trigger),
      cluster.object.metadata.resourceVersion,
      sourceName,
      event.cause,
      event.matches,
    ]);
    let isSame = known?.inputs === inputs;
    for (const [id, digest] of known?.sources ?? []) isSame &&= (await reader.source(id))?.digest === digest;
    if (known && isSame) return known;
    const sources: [SourceId, string | undefined][] = [];
    const source: typeof reader.source = async (id) => {
      const found = await reader.source(id);
      sources.push([id, found?.digest]);
      return found;
    };
    return {
      inputs,
      sources,
      generated: await new Generation({ ...scope, reader: { source } }, event, existing.namesFor(event)).run(),
    };
  }
}

export function versionOf({ metadata: { uid, generation, labels, annotations: notes } }: EventTrigger): string {
  return JSON.stringify([uid, generation, labels, notes?.[annotations.paused], notes?.[annotations.approve]]);
}
