/** One look at whatever of a summary may have drifted. */
import type { Condition } from "../../api/conditions.ts";
import { ReconcileError } from "../../api/failure.ts";
import type { Pair } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { describeObject } from "../../api/object.ts";
import type { Secrecy } from "../../api/redaction.ts";
import type { ClusterSummary, FeatureID } from "../../api/resources/cluster-summary.ts";
import { holding } from "../../apply/context.ts";
import { despiteRaces, refusalOf } from "../../apply/errors.ts";
import { releaseObjects } from "../../apply/helm/objects.ts";
import { describeRelease, readHistory } from "../../apply/helm/records.ts";
import { releaseEntry } from "../../apply/helm/summaries.ts";
import { subjectOf, unknownKind } from "../../apply/plan.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { isConflict } from "../../kube/errors.ts";
import { type RevisionObject, secretsOf, type WantedRelease } from "../../revision/revision.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { listedObjects, listedReleases, managedObjectOf, recordsOf, watchTargetOf } from "../shared/managed-objects.ts";
import type { Inspected } from "../shared/watch-loop.ts";
import type { ObjectWatch, WatchSet } from "../shared/watch-set.ts";
import { type Drift, driftOf } from "./objects.ts";
import { isAtRest, redeploy, releaseStateOf } from "./releases.ts";
import type { RepairBackoff } from "./repair-backoff.ts";

export interface InspectionDependencies {
  readonly summaries: CachedClient<ClusterSummary>;
  readonly onRepair?: (pair: Pair, feature: FeatureID) => void;
}

export class Inspection {
  /** Whether something could not be settled, and needs another look even if no change is reported. */
  isUnfinished = false;
  /** What could not be read or put back. */
  readonly failures: Condition[] = [];
  /** False if something has not had its first look, so that a failure from before a restart may still stand. */
  isComplete = true;

  constructor(
    private readonly deps: InspectionDependencies,
    private readonly env: ReconcilerEnv,
    private readonly inspected: Inspected,
    private readonly repairs: RepairBackoff,
  ) {}

  async run(): Promise<void> {
    const { context, revision, watchSet } = this.inspected;
    for (const object of listedObjects(context, revision)) await this.#object(watchSet("objects"), object);
    for (const release of listedReleases(context, revision)) {
      const subject = describeRelease(release);
      const records = watchSet(subject).watch(recordsOf(context.target, release));
      this.isComplete &&= records.hasBeenRead || records.isDue;
      if (!watchSet(subject).isDue || this.repairs.isResting(subject, this.env.clock.now())) continue;
      const look = (): Promise<void> => records.read(() => this.#release(watchSet(subject), release, records));
      await this.#tolerate(subject, "all", () => holding(context, [releaseEntry(release)], look));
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
      const watchesOf = new Set([records]);
      for (const object of await releaseObjects(release, history)) {
        const watch = await this.#object(watchSet, object, release);
        if (watch) watchesOf.add(watch);
        else records.isDue ||= this.isUnfinished;
      }
      return watchSet.keep(watchesOf);
    }
    records.isDue = true;
    if (state.type === "busy" || !isAtRest(attempt.summary)) this.isUnfinished = true;
    else await this.#undo(subject, "Helm", { ...state, repair: () => redeploy(this.inspected, summaries, history) });
  }

  async #object(watchSet: WatchSet, object: RevisionObject, release?: WantedRelease): Promise<ObjectWatch | undefined> {
    if (object.manifest.metadata.annotations?.[annotations.driftDetectionIgnore] !== undefined) return undefined;
    const { context } = this.inspected;
    let watch: ObjectWatch | undefined;
    await this.#tolerate(subjectOf(object), secretsOf(object), async () => {
      const managed = await managedObjectOf(context, object, release);
      if (!managed) throw new ReconcileError("UnknownKind", unknownKind(object).message);
      const watched = (watch = watchSet.watch(watchTargetOf(managed)));
      const subject = describeObject(managed.type.kind, managed.entry);
      this.isComplete &&= watched.hasBeenRead || watched.isDue;
      if (!watched.isDue || this.repairs.isResting(subject, this.env.clock.now())) return;
      const look = (): Promise<void> =>
        watched.read(async () => {
          const drift = await driftOf(this.inspected, managed, watched);
          if (!drift) this.repairs.calm(subject);
          else if (!(await this.#undo(subject, object.feature, drift))) watched.isDue = true;
        });
      // The lock of a release covers its objects.
      await (release ? despiteRaces(look) : holding(context, [managed.entry], look));
    });
    return watch;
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

  /** One object's failure does not stop the repair of the next. */
  async #tolerate(subject: string, secrecy: Secrecy, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.isUnfinished = true;
      if (isConflict(error)) return;
      const isOwn = error instanceof ReconcileError && error.reason !== "ClusterUnreachable";
      const { message } = isOwn ? error : refusalOf(error, "ApplyFailed", subject, secrecy);
      this.failures.push({ reason: "DriftNotRepaired", message });
      this.env.events.record(this.inspected.context.attempt.summary, "Warning", "DriftNotRepaired", message);
    }
  }
}
