/** One look at whatever of a summary may have drifted. */
import type { ClusterSummary, FeatureID } from "../../api/cluster-summary.ts";
import { ReconcileError } from "../../api/failure.ts";
import type { Pair } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { describeObject } from "../../api/object.ts";
import type { Secrecy } from "../../api/redaction.ts";
import type { Collection } from "../../kube/collection.ts";
import { isConflict } from "../../kube/errors.ts";
import { type RevisionObject, secretsOf, type WantedRelease } from "../../revision/revision.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { EventRecorder } from "../../runtime/events.ts";
import { releaseObjects } from "../helm/objects.ts";
import { describeRelease, readHistory } from "../helm/records.ts";
import { releaseEntry } from "../helm/summaries.ts";
import { subjectOf, unknownKind } from "../observe.ts";
import { holding } from "../pass.ts";
import { despiteRaces } from "../races.ts";
import { refusalOf } from "../refusal.ts";
import { chargeOf, listedObjects, listedReleases, recordsOf, subjectFor } from "./charges.ts";
import type { Fights } from "./fights.ts";
import type { Lookout, Post } from "./lookout.ts";
import { type Drift, driftOf } from "./objects.ts";
import type { Round } from "./patrol.ts";
import { isAtRest, redeploy, stateOf } from "./releases.ts";

export interface InspectionDependencies {
  readonly summaries: Collection<ClusterSummary>;
  readonly events: EventRecorder;
  readonly clock: Clock;
  readonly onRepair?: (pair: Pair, feature: FeatureID) => void;
}

export class Inspection {
  /** Whether something could not be settled, and needs another look even if no change is reported. */
  isUnfinished = false;

  constructor(
    private readonly deps: InspectionDependencies,
    private readonly round: Round,
    private readonly fights: Fights,
  ) {}

  async run(): Promise<void> {
    const { pass, revision, lookout } = this.round;
    for (const object of listedObjects(pass, revision)) await this.#object(lookout("objects"), object);
    for (const release of listedReleases(pass, revision)) {
      const subject = describeRelease(release);
      const records = lookout(subject).post(recordsOf(pass.target, release));
      if (!lookout(subject).isDue || this.fights.isResting(subject, this.deps.clock.now())) continue;
      const look = (): Promise<void> => records.read(() => this.#release(lookout(subject), release, records));
      await this.#tolerate(subject, "all", () => holding(pass, [releaseEntry(release)], look));
    }
  }

  async #release(lookout: Lookout, release: WantedRelease, records: Post): Promise<void> {
    const { summaries, clock } = this.deps;
    const { target, attempt } = this.round.pass;
    const subject = describeRelease(release);
    const sighting = await readHistory(target.client, release);
    const state = stateOf(target.pair, release, sighting, clock.now());
    if (state.type === "taken") return lookout.keep(new Set([records]));
    if (state.type === "intact") {
      this.fights.calm(subject);
      const posts = new Set([records]);
      for (const object of releaseObjects(release, sighting)) {
        const post = await this.#object(lookout, object, release);
        if (post) posts.add(post);
        else records.isDue ||= this.isUnfinished;
      }
      return lookout.keep(posts);
    }
    records.isDue = true;
    if (state.type === "busy" || !isAtRest(attempt.summary)) this.isUnfinished = true;
    else await this.#undo(subject, "Helm", { ...state, repair: () => redeploy(this.round, summaries, sighting) });
  }

  async #object(lookout: Lookout, object: RevisionObject, release?: WantedRelease): Promise<Post | undefined> {
    if (object.manifest.metadata.annotations?.[annotations.driftDetectionIgnore] !== undefined) return undefined;
    const { pass } = this.round;
    let post: Post | undefined;
    await this.#tolerate(subjectOf(object), secretsOf(object), async () => {
      const charge = await chargeOf(pass, object, release);
      if (!charge) throw new ReconcileError("UnknownKind", unknownKind(object).message);
      const watched = (post = lookout.post(subjectFor(charge)));
      const subject = describeObject(charge.type.kind, charge.entry);
      if (!watched.isDue || this.fights.isResting(subject, this.deps.clock.now())) return;
      const look = (): Promise<void> =>
        watched.read(async () => {
          const drift = await driftOf(this.round, charge, watched);
          if (!drift) this.fights.calm(subject);
          else if (!(await this.#undo(subject, object.feature, drift))) watched.isDue = true;
        });
      // The lock of a release covers its objects.
      await (release ? despiteRaces(look) : holding(pass, [charge.entry], look));
    });
    return post;
  }

  /** False if the repair is put off. */
  async #undo(subject: string, feature: FeatureID, { cause, repair }: Drift): Promise<boolean> {
    const { events, clock, onRepair } = this.deps;
    const { attempt, target } = this.round.pass;
    if (!this.fights.mayRepair(subject, cause, clock.now())) return false;
    await repair();
    this.fights.repaired(subject, clock.now());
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
      this.deps.events.record(this.round.pass.attempt.summary, "Warning", "DriftNotRepaired", message);
    }
  }
}
