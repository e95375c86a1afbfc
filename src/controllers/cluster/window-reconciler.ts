import type { Logger } from "pino";
import { OWN_PREFIX } from "../../api/labels.ts";
import { keyOf } from "../../api/object.ts";
import type { SveltosCluster } from "../../api/resources/sveltos-cluster.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import { isOpen, nextEdge, scheduleAt, scheduleIn } from "../../cluster/window.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { sameJson } from "../../kube/equal.ts";
import { isNotFound } from "../../kube/errors.ts";
import type { Clock } from "../../runtime/clock.ts";
import { Controller, type ControllerObserver, type Result } from "../../runtime/controller.ts";

interface Dependencies {
  readonly clusters: Clusters;
  readonly clock: Clock;
  readonly log: Logger;
  readonly observer?: ControllerObserver;
}

/** Written together with `spec.paused`, so that removing a window lifts our pause and nobody else's. */
const PAUSED_BY = `${OWN_PREFIX}paused-by`;

/** Pauses and unpauses each SveltosCluster at the edges of its `activeWindow`. */
export class ActiveWindowReconciler {
  readonly #controller: Controller;
  readonly #registrations: CachedClient<SveltosCluster>;
  readonly #clock: Clock;

  constructor({ clusters, clock, log, observer }: Dependencies) {
    const reconcile = (key: string): Promise<Result> => this.#reconcile(key);
    this.#controller = new Controller({ name: "window", log, clock, concurrency: 8, reconcile, observer });
    this.#registrations = clusters.sveltos;
    this.#clock = clock;
    this.#registrations.onChange((current, previous) => this.#consider(current ?? previous));
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    for (const object of this.#registrations.list()) this.#consider(object);
    return this.#controller.run(signal);
  }

  #consider(object: SveltosCluster | undefined): void {
    if (!object) return;
    const { spec, status, metadata } = object;
    if (spec?.activeWindow || status?.activeWindowHash || metadata.annotations?.[PAUSED_BY]) {
      this.#controller.enqueue(keyOf(metadata));
    }
  }

  async #reconcile(key: string): Promise<Result> {
    const object = this.#registrations.get(key);
    if (!object) return;
    const now = this.#clock.now();
    try {
      // Status goes last: until it is written the edge is still due, so a crash in between loses nothing.
      const switched = await this.#registrations.update(object, (current) => withPause(current, now));
      const { status = {} } = await this.#registrations.updateStatus(switched, (current) => {
        const schedule = scheduleAt(current, now);
        const isEdited = current.metadata.generation !== switched.metadata.generation;
        return isEdited || sameJson(schedule, scheduleIn(current.status))
          ? undefined
          : { ...current.status, ...schedule };
      });
      const edge = nextEdge(status);
      if (edge !== undefined) return { requeueAfterMs: Math.max(edge - this.#clock.now(), 0) };
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }
}

/** Undefined if `spec.paused` is right as it is. A pause made by hand in an open window lasts until the next opening. */
function withPause(object: SveltosCluster, now: number): SveltosCluster | undefined {
  const { metadata, spec, status } = object;
  const { [PAUSED_BY]: mark, ...annotations } = metadata.annotations ?? {};
  const schedule = scheduleAt(object, now);
  if (spec?.activeWindow && !isOpen(schedule)) {
    if (spec.paused) return undefined;
    const marked = { ...annotations, [PAUSED_BY]: "activeWindow" };
    return { ...object, metadata: { ...metadata, annotations: marked }, spec: { ...spec, paused: true } };
  }
  const isOpening = isOpen(schedule) && !sameJson(schedule, scheduleIn(status));
  if (!mark && !(isOpening && spec?.paused)) return undefined;
  return { ...object, metadata: { ...metadata, annotations }, spec: spec && { ...spec, paused: false } };
}
