/** A profile's last rollouts. An edit to a source that only some clusters read is one too, under the same record. */
import { shortDigest } from "../api/digest.ts";
import type { PastRollout, RolloutRecord } from "../api/resources/rollout-status.ts";

export type Details = Pick<PastRollout, "commit" | "tag" | "author" | "subject" | "manager" | "charts" | "isUndo">;

/** What has been found out since the record was written. */
export interface Edit extends Pick<RolloutRecord, "version" | "entry"> {
  /** The record's `version` that it was compared with. It says nothing about a record that has another. */
  readonly basis: string | undefined;
  /** Set if it makes a new row. */
  readonly details?: Details;
}

const MAX_HISTORY = 10;

/** Newest first. Each entry keeps its stored rollout from being collected. */
export function historyWith(
  history: readonly PastRollout[] = [],
  { id: shared, entry: id = shared, version, phase = "Progressing" }: RolloutRecord,
  generation: number | undefined,
  now: string,
  details?: Details,
): PastRollout[] {
  const [latest, ...earlier] = history;
  const isOver = phase !== "Progressing" && phase !== "RollingBack";
  // Clusters that catch up, or an edit that is about to get a row of its own, do not undo an outcome.
  const isKept = latest?.phase === phase || (latest?.phase === "Complete" && phase === "Progressing");
  if (latest?.id === id && isKept) return [{ ...latest, version }, ...earlier];
  const entry = {
    ...(latest?.id === id ? latest : { id, generation, startTime: now, ...details }),
    version,
    phase,
    endTime: isOver ? now : undefined,
  };
  return [entry, ...(latest?.id === id ? earlier : history)].slice(0, MAX_HISTORY);
}

/** What is stored of it, and what `undo` pins. */
export function storedAs({ id, version }: Pick<PastRollout, "id" | "version">): string {
  return version ?? id;
}

/** What people know it by: a tag, a commit or a chart's version. Undefined if it has only a digest. */
export function titleOf({ tag, commit, charts = [] }: Details): string | undefined {
  return tag ?? commit?.slice(0, 7) ?? charts[0]?.replace(/ \S+ → /, " ");
}

/** As in `rollout 1a2b3c4 (v1-3f9a61c0)`. */
export function describeRollout(id: string, history: readonly PastRollout[] = []): string {
  const row = history.find((each) => each.id === id || each.version === id);
  const title = row && titleOf(row);
  return `rollout ${title ? `${title} (${shortDigest(id)})` : shortDigest(id)}`;
}

export function describeCurrent(
  { id, entry = id }: RolloutRecord,
  history: readonly PastRollout[] | undefined,
): string {
  return describeRollout(entry, history);
}
