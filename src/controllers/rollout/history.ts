/** Finds out what a new row of a profile's history has to say, and stores the sources that `undo` would go back to. */
import { unlessEmpty } from "../../api/json.ts";
import type { KubeObject, ObjectName, ResourceType } from "../../api/object.ts";
import { configMaps, secrets } from "../../api/resources/builtin.ts";
import { clusterProfiles, profiles, type ProfileStatus } from "../../api/resources/profile.ts";
import { shorten } from "../../api/wording.ts";
import type { KubeClient } from "../../kube/client.ts";
import { sameJson } from "../../kube/equal.ts";
import type { BlobStore } from "../../revision/blob-store.ts";
import {
  chartChanges,
  editedSources,
  type OwnSources,
  type ProfileVersion,
  sourceIdsIn,
  versionDigest,
  withOwnSources,
} from "../../revision/profile-version.ts";
import type { Members } from "../../rollout/decide.ts";
import type { Details, Edit } from "../../rollout/history.ts";
import type { ProfileSnapshot } from "../../rollout/snapshot.ts";
import { type SourceId, sourceKey } from "../../source/sources.ts";

/** Half of what can be stored, which leaves room for the shared sources. */
const MAX_OWN_CHARACTERS = 32 * 2 ** 20;
const MAX_CHARTS = 10;
const MAX_MANAGER_READS = 5;

export class RolloutHistory {
  constructor(
    private readonly client: KubeClient,
    private readonly versions: BlobStore<ProfileVersion>,
  ) {}

  /** Undefined where the record is up to date. */
  async observe(
    snapshot: ProfileSnapshot,
    status: ProfileStatus | undefined,
    members: Members,
  ): Promise<Edit | undefined> {
    const { content } = snapshot;
    if (content.type !== "resolved") return undefined;
    const record = status?.rollout;
    const own: OwnSources = new Map(members?.flatMap((member) => [...(member.ownSources ?? [])]));
    const isNew = record?.id !== content.digest;
    if (!isNew && own.size === 0) return undefined;

    const previous = record && (await this.versions.find(record.version ?? record.id));
    const known = isNew ? undefined : previous;
    const edited = editedSources(known, own);
    const isCovered = [...own.keys()].every((key) => known?.sources[key] !== undefined);
    if (!isNew && edited.length === 0 && isCovered) return undefined;

    // A cluster that is out of reach reads nothing, and still has its sources.
    const areAllRead = members?.every(({ position }) => position !== "away" && position !== "broken");
    const next = withOwnSources(content.version, own, areAllRead ? undefined : known);
    const size = [...own.values()].reduce((sum, { source }) => sum + sizeOf(source), 0);
    const version = own.size > 0 && size <= MAX_OWN_CHARACTERS ? versionDigest(next) : undefined;
    if (version) await this.versions.save(version, next, `own ${content.digest}`);
    const isRow = isNew || edited.length > 0;
    return {
      basis: isNew ? undefined : record.version,
      version,
      entry: edited.length > 0 ? versionDigest(next) : undefined,
      details: isRow ? await this.#describe(snapshot, previous, next) : undefined,
    };
  }

  async #describe(
    snapshot: ProfileSnapshot,
    before: ProfileVersion | undefined,
    after: ProfileVersion,
  ): Promise<Details> {
    const isUndo = snapshot.content.type === "resolved" && snapshot.content.isUndo;
    const isChanged = (key: string): boolean =>
      before?.sources[key] === undefined
        ? !after.own?.[key]
        : before.sources[key]?.digest !== after.sources[key]?.digest;
    const keys = Object.keys(after.sources);
    const changed = keys.filter(isChanged);
    const originIn = (among: readonly string[]) =>
      among.map((key) => after.sources[key]?.origin).find((each) => each?.commit);
    const origin = originIn(changed);
    const { commit, tag } = origin ?? originIn(keys) ?? {};
    return {
      commit,
      tag,
      author: origin?.author,
      subject: origin?.subject,
      manager: origin?.author || isUndo ? undefined : await this.#managerOf(before, after, changed),
      charts: unlessEmpty(chartChanges(before, after).slice(0, MAX_CHARTS)),
      isUndo,
    };
  }

  /** The caches hold no managedFields. A row without a manager is better than a rollout that waits for one. */
  async #managerOf(
    before: ProfileVersion | undefined,
    after: ProfileVersion,
    changed: readonly string[],
  ): Promise<string | undefined> {
    const { profile, spec } = after;
    const ids = sourceIdsIn(after).filter((id) => changed.includes(sourceKey(id)));
    const subjects: [ResourceType, ObjectName][] = sameJson(before?.spec, spec)
      ? ids.flatMap(objectOf).slice(0, MAX_MANAGER_READS)
      : [[profile.kind === "Profile" ? profiles : clusterProfiles, profile]];
    const found = await Promise.all(
      subjects.map(([type, name]) => this.client.find(type, name, { metadataOnly: true }).catch(() => undefined)),
    );
    const manager = found
      .flatMap(writersOf)
      .sort((a, b) => String(a.time).localeCompare(String(b.time)))
      .at(-1)?.manager;
    return manager && shorten(manager, 128);
  }
}

function objectOf(id: SourceId): [ResourceType, ObjectName][] {
  return id.kind === "ConfigMap" || id.kind === "Secret" ? [[id.kind === "Secret" ? secrets : configMaps, id]] : [];
}

function writersOf(object: KubeObject | undefined): NonNullable<KubeObject["metadata"]["managedFields"]> {
  const content = ["f:spec", "f:data", "f:binaryData", "f:stringData"];
  return (object?.metadata.managedFields ?? []).filter(({ fieldsV1 = {} }) =>
    content.some((field) => field in fieldsV1),
  );
}

function sizeOf(source: ProfileVersion["sources"][string]): number {
  return [source?.blob ?? "", ...Object.values(source?.files ?? {})].reduce((sum, { length }) => sum + length, 0);
}
