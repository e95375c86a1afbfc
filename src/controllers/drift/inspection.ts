/** One look at whatever of a summary may have drifted. */
import type { Condition } from "../../api/conditions.ts";
import { ReconcileError } from "../../api/failure.ts";
import type { Pair } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { describeObject } from "../../api/object.ts";
import type { Secrecy } from "../../api/redaction.ts";
import type { FeatureID } from "../../api/resources/cluster-summary.ts";
import type { Summaries } from "../../apply/attempt.ts";
import { holding } from "../../apply/context.ts";
import { despiteRaces, refusalOf } from "../../apply/errors.ts";
import { releaseObjects } from "../../apply/helm/objects.ts";
import { describeRelease, readHistory } from "../../apply/helm/records.ts";
import { releaseEntry } from "../../apply/helm/summaries.ts";
import { MIN_LISTED, readEach } from "../../apply/live-objects.ts";
import { subjectOf, unknownKind } from "../../apply/plan.ts";
import { inStages } from "../../apply/stages.ts";
import { isConflict } from "../../kube/errors.ts";
import { type RevisionObject, secretsOf, type WantedRelease } from "../../revision/revision.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import {
  listedObjects,
  listedReleases,
  type ManagedObject,
  managedObjectOf,
  recordsOf,
  watchTargetOf,
} from "../shared/managed-objects.ts";
import type { Inspected } from "../shared/watch-loop.ts";
import type { ObjectWatch, WatchSet } from "../shared/watch-set.ts";
import { type Drift, driftOf, isPlainlyIntact } from "./objects.ts";
import { isAtRest, redeploy, releaseStateOf } from "./releases.ts";
import type { RepairBackoff } from "./repair-backoff.ts";

export interface InspectionDependencies {
  readonly summaries: Summaries;
  readonly onRepair?: (pair: Pair, feature: FeatureID) => void;
}

/** An object that may have changed. */
interface Due {
  readonly managed: ManagedObject;
  readonly watch: ObjectWatch;
  readonly subject: string;
}

export class Inspection {
  /** Whether something could not be settled, and needs another look even if no change is reported. */
  isUnfinished = false;
  /** What could not be read or put back. */
  readonly failures: Condition[] = [];
  /** False if something has not had its first look, or lost a race, so that an earlier failure may still stand. */
  isComplete = true;

  constructor(
    private readonly deps: InspectionDependencies,
    private readonly env: ReconcilerEnv,
    private readonly inspected: Inspected,
    private readonly repairs: RepairBackoff,
  ) {}

  async run(): Promise<void> {
    const { context, revision, watchSet } = this.inspected;
    await this.#objects(watchSet("objects"), listedObjects(context, revision));
    for (const release of listedReleases(context, revision)) {
      const subject = describeRelease(release);
      const records = watchSet(subject).watch(recordsOf(context.target, release));
      this.isComplete &&= records.hasBeenRead || records.isDue;
      if (!watchSet(subject).isDue || this.repairs.isResting(subject, this.env.clock.now())) continue;
      const look = (): Promise<void> => records.read(() => this.#release(watchSet(subject), release, records));
      this.#note(await this.#tolerate(subject, "all", () => holding(context, [releaseEntry(release)], look)));
    }
  }

  async #release(watchSet: WatchSet, release: WantedRelease, records: ObjectWatch): Promise<void> {
    const { summaries } = this.deps;
    const { clock } = this.env;
    const { target, attempt } = this.inspected.context;
    const subject = describeRelease(release);
    const history = await readHistory(target.client, release);
    const state = releaseStateOf(target.pair, release, history, clock.now());
    if (state.type === "taken") return watchSet.keep(new Set([records]));
    if (state.type === "intact") {
      this.repairs.calm(subject);
      const objects = await releaseObjects(release, history);
      const { watches, isAnyUnwatched } = await this.#objects(watchSet, objects, release);
      records.isDue ||= isAnyUnwatched;
      return watchSet.keep(new Set([records, ...watches]));
    }
    records.isDue = true;
    if (state.type === "busy" || !isAtRest(attempt.summary)) this.isUnfinished = true;
    else await this.#undo(subject, "Helm", { ...state, repair: () => redeploy(this.inspected, summaries, history) });
  }

  /** Watches the objects, and looks at those that are due: in stages, since a repair may need an earlier one. */
  async #objects(
    watchSet: WatchSet,
    objects: readonly RevisionObject[],
    release?: WantedRelease,
  ): Promise<{ watches: ObjectWatch[]; isAnyUnwatched: boolean }> {
    const { context } = this.inspected;
    const covered = objects.filter(
      ({ manifest }) => manifest.metadata.annotations?.[annotations.driftDetectionIgnore] === undefined,
    );
    const watches: ObjectWatch[] = [];
    const due: Due[] = [];
    for (const object of covered) {
      const failure = await this.#tolerate(subjectOf(object), secretsOf(object), async () => {
        const managed = await managedObjectOf(context, object, release);
        if (!managed) throw new ReconcileError("UnknownKind", unknownKind(object).message);
        const watch = watchSet.watch(watchTargetOf(managed));
        watches.push(watch);
        const subject = describeObject(managed.type.kind, managed.entry);
        this.isComplete &&= watch.hasBeenRead || watch.isDue;
        if (watch.isDue && !this.repairs.isResting(subject, this.env.clock.now()))
          due.push({ managed, watch, subject });
      });
      this.#note(failure);
    }

    for (const { items } of inStages(await this.#withoutIntact(due), ({ managed }) => managed.object.manifest)) {
      // The lock of a release covers its objects. Other clusters may be waiting for a Local object's, so that is
      // held only for its own turn.
      const locked = release ? [] : items.map(({ managed }) => managed.entry).filter(({ local }) => !local);
      const lookAtAll = (): Promise<(string | undefined)[]> =>
        context.target.client.concurrency.map(items, (each) => this.#look(each));
      for (const failure of await holding(context, locked, lookAtAll)) this.#note(failure);
    }
    return { watches, isAnyUnwatched: watches.length < covered.length };
  }

  /** All are due after a deployment or a restart, and hardly any has drifted. A list shows which need a closer look. */
  async #withoutIntact(due: readonly Due[]): Promise<readonly Due[]> {
    const remote = due.filter(({ managed }) => !managed.entry.local);
    if (remote.length < MIN_LISTED) return due;
    const lookups = remote.map((each) => {
      const { type, entry } = each.managed;
      return { ...each, type, namespace: entry.namespace, name: entry.name, isWhole: true };
    });
    const intact = new Set<ObjectWatch>();
    const reading = Promise.resolve().then(() =>
      readEach(
        this.inspected.context.target.client,
        lookups,
        ({ managed, watch, subject }, live) => {
          if (!live || !isPlainlyIntact(managed, live)) return;
          watch.saw(live);
          this.repairs.calm(subject);
          intact.add(watch);
        },
        ({ subject }, error) => void refusalOf(error, "ApplyFailed", subject),
      ),
    );
    await Promise.all(remote.map(({ watch }) => watch.read(() => reading)));
    const open = due.filter(({ watch }) => !intact.has(watch));
    for (const { watch } of open) watch.isDue = true;
    return open;
  }

  #look({ managed, watch, subject }: Due): Promise<string | undefined> {
    const { object, entry, release } = managed;
    // The next deployment may be waiting for the locks.
    this.inspected.checkpoint();
    const look = (): Promise<void> =>
      watch.read(async () => {
        const drift = await driftOf(this.inspected, managed, watch);
        if (!drift) this.repairs.calm(subject);
        else if (!(await this.#undo(subject, object.feature, drift))) watch.isDue = true;
      });
    return this.#tolerate(subjectOf(object), secretsOf(object), () =>
      release ? despiteRaces(look) : holding(this.inspected.context, entry.local ? [entry] : [], look),
    );
  }

  /** False if the repair is put off. */
  async #undo(subject: string, feature: FeatureID, { cause, repair }: Drift): Promise<boolean> {
    const { onRepair } = this.deps;
    const { events, clock } = this.env;
    const { attempt, target } = this.inspected.context;
    if (!this.repairs.mayRepair(subject, cause, clock.now())) return false;
    await repair();
    this.repairs.repaired(subject, clock.now());
    events.record(attempt.summary, "Normal", "DriftRepaired", `${subject} was ${cause}, and is put back`);
    onRepair?.(target.pair, feature);
    return true;
  }

  /** One object's failure does not stop the repair of the next. Returns what to say of it. */
  async #tolerate(subject: string, secrecy: Secrecy, work: () => Promise<void>): Promise<string | undefined> {
    try {
      await work();
      return undefined;
    } catch (error) {
      this.isUnfinished = true;
      if (isConflict(error)) {
        this.isComplete = false;
        return undefined;
      }
      const isOwn = error instanceof ReconcileError && error.reason !== "ClusterUnreachable";
      return (isOwn ? error : refusalOf(error, "ApplyFailed", subject, secrecy)).message;
    }
  }

  #note(message: string | undefined): void {
    if (message === undefined) return;
    this.failures.push({ reason: "DriftNotRepaired", message });
    this.env.events.record(this.inspected.context.attempt.summary, "Warning", "DriftNotRepaired", message);
  }
}
