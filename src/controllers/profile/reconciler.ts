import { isRetriable } from "../../api/failure.ts";
import { pairOf, parseProfileKey, type ProfileId, profileIdOf, profileKey } from "../../api/identity.ts";
import { annotations, finalizers } from "../../api/labels.ts";
import { withFinalizer, withMetadata } from "../../api/metadata.ts";
import type { KubeObject } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { type Profile, undoIn } from "../../api/resources/profile.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { sameJson } from "../../kube/equal.ts";
import { isSuperseded } from "../../rollout/decide.ts";
import { type ProfileSnapshot, syncOf } from "../../rollout/snapshot.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import { Subscriptions } from "../../runtime/subscriptions.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { allPrerequisitesOf } from "./dependencies.ts";
import { readSnapshot, type SnapshotReaders } from "./read.ts";
import type { ProfileSnapshots } from "./snapshots.ts";
import { restoreStop } from "./stops.ts";

interface Dependencies {
  readonly readers: SnapshotReaders;
  readonly summaries: CachedClient<ClusterSummary>;
  readonly snapshots: ProfileSnapshots;
}

/** Reads a profile again whenever something that its snapshot rests on changes. */
export class ProfileReconciler {
  readonly #subscriptions = new Subscriptions();
  readonly #controller: Controller;

  constructor(
    private readonly deps: Dependencies,
    env: ReconcilerEnv,
  ) {
    const {
      snapshots,
      readers: { profiles, policies, sets, sources },
    } = deps;
    const { clock, log, observer } = env;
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
      // A profile that is being read for the first time has no snapshot yet.
      for (const profile of profiles.list()) if (profile.spec?.setRefs) this.#enqueue(profileIdOf(profile));
    });
    sources.changes.add((source) => {
      for (const key of this.#subscriptions.keysFor(source)) this.#enqueue(parseProfileKey(key));
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  async run(signal: AbortSignal): Promise<void> {
    const {
      readers: { profiles },
      summaries,
      snapshots,
    } = this.deps;
    const named = summaries.list().flatMap((summary) => pairOf(summary)?.profile ?? []);
    for (const id of [...profiles.list().map(profileIdOf), ...named]) this.#enqueue(id);
    await this.#controller.run(signal);
    snapshots.close();
  }

  #onProfile(id: ProfileId, current: Profile | undefined, previous: Profile | undefined): void {
    if (current?.status?.rollout?.run !== previous?.status?.rollout?.run) this.#enqueue(id);
    if (sameJson(wishes(current), wishes(previous))) return;
    if (current && syncOf(current) !== (previous && syncOf(previous))) this.deps.readers.sources.git.expectNews();
    this.#enqueue(id);
    const peers = this.deps.readers.profiles.peersOf(id);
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
    const { readers, snapshots } = this.deps;
    const { profiles, versions } = readers;
    const id = parseProfileKey(key);
    const cached = profiles.get(id);
    this.#subscriptions.clear(key);
    if (!cached) return snapshots.replace(id, undefined);

    const restored = await restoreStop(profiles, versions, cached);
    const profile = await profiles.of(id).update(restored, (current) => withFinalizer(current, finalizers[id.kind]));
    const earlier = snapshots.get(id);
    const snapshot = await readSnapshot(readers, profile, earlier, (topic) => this.#subscriptions.add(key, topic));
    if (isNews(snapshot, earlier)) snapshots.replace(id, snapshot);
    if (snapshot.content.type === "resolved" && !snapshot.content.isUndo) await this.#unpin(snapshot);
    return "failure" in snapshot.content && isRetriable(snapshot.content.failure) ? { retry: true } : undefined;
  }

  /** Left in place, the annotation would pin again if the inputs ever came back to what was undone. */
  async #unpin({ id, profile }: ProfileSnapshot): Promise<void> {
    const stale = undoIn(profile);
    if (!stale) return;
    await this.deps.readers.profiles.of(id).update(profile, (current) => {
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

/** A new snapshot has every cluster reconciled again, so one that says nothing new is dropped. */
function isNews(snapshot: ProfileSnapshot, earlier: ProfileSnapshot | undefined): boolean {
  return !earlier || isSuperseded(earlier, snapshot.profile) || !sameJson(essence(earlier), essence(snapshot));
}

function essence({ profile, content, policy, selection, dependents = [] }: ProfileSnapshot): unknown {
  const lent = dependents.map(({ metadata, spec }) => [
    metadata.uid,
    metadata.annotations?.[annotations.stages],
    spec?.clusterSelector,
    spec?.clusterRefs,
  ]);
  return [
    wishes(profile),
    content.type === "resolved" ? content.digest : content,
    policy?.version,
    lent,
    selection?.named,
    selection?.doubt,
  ];
}
