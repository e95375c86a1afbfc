import type { Logger } from "pino";
import { isRetriable } from "../../api/failure.ts";
import { pairOf, parseProfileKey, type ProfileId, profileIdOf, profileKey } from "../../api/identity.ts";
import { annotations, finalizers } from "../../api/labels.ts";
import { withFinalizer, withMetadata } from "../../api/metadata.ts";
import type { KubeObject } from "../../api/object.ts";
import { type Profile, undoIn } from "../../api/resources/profile.ts";
import { sameJson } from "../../kube/equal.ts";
import { isSuperseded } from "../../rollout/decide.ts";
import type { ProfileSnapshot } from "../../rollout/snapshot.ts";
import type { Clock } from "../../runtime/clock.ts";
import { Controller, type ControllerObserver, type Result } from "../../runtime/controller.ts";
import { Subscriptions } from "../../runtime/subscriptions.ts";
import type { Records } from "../placement/cluster-summary.ts";
import type { PlacementReconciler } from "../placement/reconciler.ts";
import { restoreStop } from "../placement/restore.ts";
import { allPrerequisitesOf } from "./dependencies.ts";
import { type Library, readSnapshot } from "./read.ts";
import type { ProfileSnapshots } from "./snapshots.ts";

interface Dependencies extends Library {
  readonly records: Records;
  readonly snapshots: ProfileSnapshots;
  readonly placer: PlacementReconciler;
  readonly clock: Clock;
  readonly log: Logger;
  readonly observer?: ControllerObserver;
}

/** Reads a profile again whenever something that its plan rests on changes, and hands every new plan to the placer. */
export class ProfileReconciler {
  readonly #readers = new Subscriptions();
  readonly #controller: Controller;

  constructor(private readonly deps: Dependencies) {
    const { profiles, policies, sets, sources, snapshots, clock, log, observer } = deps;
    const reconcile = (key: string): Promise<Result> =>
      snapshots.reading(parseProfileKey(key), () => this.#reconcile(key));
    const options = { concurrency: 8, patienceMs: 500, reconcile, clock, log, observer };
    this.#controller = new Controller({ name: "profile", ...options });
    profiles.onChange((id, current, previous) => this.#onProfile(id, current, previous));
    policies.onChange((current, previous) => {
      if (sameJson(wishes(current), wishes(previous))) return;
      for (const profile of profiles.list()) this.#enqueue(profileIdOf(profile));
    });
    sets.changes.add(() => {
      for (const { id, selection } of snapshots.list()) if (selection?.usesSets) this.#enqueue(id);
      // A profile that is being read for the first time has no plan yet.
      for (const profile of profiles.list()) if (profile.spec?.setRefs) this.#enqueue(profileIdOf(profile));
    });
    sources.changes.add((source) => {
      for (const key of this.#readers.keysFor(source)) this.#enqueue(parseProfileKey(key));
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { profiles, records, snapshots } = this.deps;
    const named = records.summaries.list().flatMap((summary) => pairOf(summary)?.profile ?? []);
    for (const id of [...profiles.list().map(profileIdOf), ...named]) this.#enqueue(id);
    await this.#controller.run(signal);
    snapshots.close();
  }

  #onProfile(id: ProfileId, current: Profile | undefined, previous: Profile | undefined): void {
    if (current?.status?.rollout?.run !== previous?.status?.rollout?.run) this.#enqueue(id);
    if (sameJson(wishes(current), wishes(previous))) return;
    this.#enqueue(id);
    const peers = this.deps.profiles.peersOf(id);
    // Its prerequisites follow its selection, and whoever was in a cycle with it is among them too.
    for (const version of [current, previous]) {
      for (const peer of version ? allPrerequisitesOf(version, peers) : []) this.#enqueue(profileIdOf(peer));
    }
  }

  #enqueue(id: ProfileId): void {
    this.deps.snapshots.outdate(id);
    this.#controller.enqueue(profileKey(id));
  }

  async #reconcile(key: string): Promise<Result> {
    const { profiles, snapshots, placer } = this.deps;
    const id = parseProfileKey(key);
    const cached = profiles.get(id);
    this.#readers.clear(key);
    if (!cached) return placer.drop(id);

    const restored = await restoreStop(profiles, this.deps.versions, cached);
    const profile = await profiles.of(id).update(restored, (current) => withFinalizer(current, finalizers[id.kind]));
    const earlier = snapshots.get(id);
    const snapshot = await readSnapshot(this.deps, profile, earlier, (topic) => this.#readers.add(key, topic));
    if (!earlier || isSuperseded(earlier, profile) || !sameJson(essence(earlier), essence(snapshot)))
      placer.adopt(snapshot);
    if (snapshot.content.type === "resolved" && !snapshot.content.isUndo) await this.#unpin(snapshot);
    return "failure" in snapshot.content && isRetriable(snapshot.content.failure) ? { retry: true } : undefined;
  }

  /** Left in place, the annotation would pin again if the inputs ever came back to what was undone. */
  async #unpin({ id, profile }: ProfileSnapshot): Promise<void> {
    const stale = undoIn(profile);
    if (!stale) return;
    await this.deps.profiles.of(id).update(profile, (current) => {
      const { [annotations.undo]: _, ...others } = current.metadata.annotations ?? {};
      return sameJson(undoIn(current), stale) ? withMetadata(current, { annotations: others }) : undefined;
    });
  }
}

/** Everything about an object but its status. */
function wishes(object: KubeObject | undefined): unknown {
  const { uid, generation, labels, finalizers, deletionTimestamp } = object?.metadata ?? {};
  const { [annotations.stopped]: _copyOfStatus, ...written } = object?.metadata.annotations ?? {};
  return [uid, generation, labels, written, finalizers, deletionTimestamp];
}

function essence({ profile, content, policy, selection, dependents = [] }: ProfileSnapshot): unknown {
  const lent = dependents.map(({ metadata, spec }) => [metadata.uid, spec?.clusterSelector, spec?.clusterRefs]);
  return [
    wishes(profile),
    content.type === "resolved" ? content.digest : content,
    policy?.version,
    lent,
    selection?.named,
    selection?.doubt,
  ];
}
