/** A plan for a reviewer. What can do harm comes first, and the length does not grow with the fleet or the charts. */
import { describeProfile } from "../../api/identity.ts";
import { keyOf } from "../../api/object.ts";
import { counted, firstFew, shorten } from "../../api/wording.ts";
import { isContainer, isVolume } from "../../apply/inventory.ts";
import { type Change, describeChange } from "../../apply/preview/change.ts";
import { paint, type Span } from "../common/output.ts";
import { diffLines, FATES, type Line, STYLES } from "./print.ts";
import type { Grouped, PlanReport, ProfileReport, Remark } from "./report.ts";

type Placed = Grouped<Change> & { readonly profile: ProfileReport };

const MAX_NAMES = 5;
const MAX_ROWS = 10;
const MAX_MESSAGE = 500;
/** Of one diff, so that the first cannot use up the budget. */
const MAX_DIFF_LINES = 40;
/** A template that prints the cluster's name gives a thousand clusters a thousand diffs. */
const MAX_VARIANTS = 3;

export function summaryLines({ inputs, leftOut, profiles }: PlanReport): Line[] {
  const changes = placedIn(profiles);
  const obstacles = changes.filter(({ action }) => action === "Error" || action === "Conflict");
  const quiet = profiles.filter(
    ({ clusters, errors }) => errors.length === 0 && FATES.slice(0, -1).every((fate) => !clusters[fate].length),
  );
  const listed = profiles.length > MAX_NAMES ? profiles.filter((each) => !quiet.includes(each)) : profiles;
  const sections: Line[][] = [
    removals(
      "Deletions",
      changes.filter(({ action }) => action === "Delete"),
    ),
    removals(
      "No longer wanted, and kept",
      changes.filter(({ outcome }) => outcome === "Keep"),
    ),
    [
      ...remarks(paint("red", "error: "), profiles, ({ errors }) => errors),
      ...cut(merged(obstacles).map((change) => [...titleOf(change), `: ${brief(change.message)}`])),
    ],
    [
      ...(inputs.length > MAX_NAMES
        ? [[`${counted(inputs.length, "object")} given: ${tally(inputs.map(({ action }) => action))}`]]
        : inputs.map(({ object, action }) => [`${object} ${action}`])),
      ...(leftOut.length > 0 ? [[paint("yellow", "Left out of the plan: "), few(leftOut)]] : []),
    ],
    listed.slice(0, MAX_ROWS).flatMap(profileLines),
    [
      ...(listed.length > MAX_ROWS ? [[`Also changed: ${few(listed.slice(MAX_ROWS).map(keyOf))}`]] : []),
      ...(listed.length < profiles.length ? [[`${counted(quiet.length, "profile")} would change no cluster`]] : []),
      ...remarks(
        paint("yellow", "not contacted, so stored revisions were compared: "),
        profiles,
        (each) => each.notContacted,
      ),
      ...remarks(paint("cyan", "note: "), profiles, ({ notes }) => notes),
    ],
  ];
  return sections.filter(({ length }) => length > 0).flatMap((lines, index) => (index > 0 ? [[], ...lines] : lines));
}

/** The diffs of what exists already, in at most about `budget` lines. */
export function updateLines({ profiles }: PlanReport, budget: number): Line[] {
  const updates = placedIn(profiles).filter(({ action, diff }) => diff && action !== "Create" && action !== "Install");
  const lines: Line[] = [];
  const variants = new Map<string, number>();
  let hidden = 0;
  for (const change of updates) {
    const seen = variants.get(describeChange(change)) ?? 0;
    variants.set(describeChange(change), seen + 1);
    const room = Math.min(budget - lines.length, MAX_DIFF_LINES);
    if (room <= 0 || seen >= MAX_VARIANTS) {
      hidden++;
      continue;
    }
    const diff = diffLines(change.diff, "", MAX_MESSAGE);
    const rest = diff.length > room ? [[paint("dim", `… and ${counted(diff.length - room, "more line")}`)]] : [];
    lines.push(
      [],
      [...titleOf(change), change.message ? `: ${brief(change.message)}` : ""],
      ...diff.slice(0, room),
      ...rest,
    );
  }
  return hidden > 0
    ? [...lines, [], [paint("dim", `${counted(hidden, "more diff")}; --full shows everything`)]]
    : lines;
}

function placedIn(profiles: readonly ProfileReport[]): Placed[] {
  return profiles.flatMap((profile) => profile.changes.map((change) => ({ ...change, profile })));
}

function removals(heading: string, changes: readonly Placed[]): Line[] {
  const holdsMore = (change: Change): boolean =>
    change.type === "release" || isContainer(change.object) || isVolume(change.object);
  const rows = merged(changes).sort((a, b) => Number(holdsMore(b)) - Number(holdsMore(a)));
  if (rows.length === 0) return [];
  const rest = rows.slice(MAX_ROWS);
  return [
    [paint("bold", `${heading} (${rows.length})`)],
    ...rows
      .slice(0, MAX_ROWS)
      .map((change) => [
        "  ",
        ...titleOf(change),
        ` (${keyOf(change.profile)})`,
        change.message ? `: ${brief(change.message)}` : "",
      ]),
    ...(rest.length > 0 ? [[`  and ${rest.length} more: ${tally(rest.map(kindOf))}`]] : []),
  ];
}

function profileLines(profile: ProfileReport): Line[] {
  const { clusters, errors } = profile;
  const fates = FATES.filter((fate) => clusters[fate].length > 0).map(
    (fate) => `${fate} (${clusters[fate].length}) ${few(clusters[fate])}`,
  );
  const all = merged(placedIn([profile]));
  const written = all.filter(
    ({ action, outcome }) => outcome === "Hand over" || !["Delete", "Error", "Conflict", "No Action"].includes(action),
  );
  const partsOf = (change: Change): string => {
    const parts = all.filter(
      (each) =>
        each.type === "object" && change.release && each.release && keyOf(each.release) === keyOf(change.release),
    );
    return parts.length > 0 ? `: ${tally(parts.map(({ outcome, action }) => outcome ?? action))}` : "";
  };
  const objects = written.filter((change) => change.type === "object" && (!change.release || change.outcome));
  const byAction = [...new Set(objects.map(({ outcome, action }) => outcome ?? action))].flatMap((word): Line[] => {
    const some = objects.filter(({ outcome, action }) => (outcome ?? action) === word);
    if (some.length > MAX_NAMES) return [[`${word} ${some.length} objects: ${tally(some.map(kindOf))}`]];
    return some.map((change) => [...titleOf(change), change.outcome ? `: ${brief(change.message)}` : ""]);
  });
  const releases = written
    .filter(({ type }) => type === "release")
    .map((change) => [...titleOf(change), partsOf(change)]);
  const state = fates.join("; ") || (errors.length > 0 ? "it has errors" : "it selects no cluster");
  return [
    [paint("bold", describeProfile(profile)), `: ${state}`],
    ...[...cut(releases), ...byAction].map((line) => ["  ", ...line]),
  ];
}

/** One row for an object, however its diff varies between clusters. */
function merged(changes: readonly Placed[]): Placed[] {
  const rows = new Map<string, Placed & { clusters: string[] }>();
  for (const change of changes) {
    const key = [
      describeProfile(change.profile),
      change.outcome ?? change.action,
      describeChange(change),
      versionOf(change),
    ].join();
    const row = rows.get(key) ?? { ...change, clusters: [] };
    for (const cluster of change.clusters) row.clusters.push(cluster);
    rows.set(key, row);
  }
  return [...rows.values()];
}

/** What many profiles share is said once. */
function remarks(
  label: Span,
  profiles: readonly ProfileReport[],
  of: (profile: ProfileReport) => readonly Remark[],
): Line[] {
  const groups = new Map<string, { readonly names: Set<string>; readonly clusters: Set<string> }>();
  for (const profile of profiles) {
    for (const { message, clusters } of of(profile)) {
      const group = groups.get(message) ?? { names: new Set(), clusters: new Set() };
      group.names.add(keyOf(profile));
      for (const cluster of clusters) group.clusters.add(cluster);
      groups.set(message, group);
    }
  }
  return cut(
    [...groups].map(([message, { names, clusters }]) => {
      const where = [profiles.length > 1 ? few([...names]) : "", few([...clusters])].filter(Boolean).join(" on ");
      return [label, where && `${where}: `, brief(message)];
    }),
  );
}

function titleOf(change: Placed): Span[] {
  const title = [change.outcome ?? change.action, describeChange(change), versionOf(change)].filter(Boolean).join(" ");
  return [paint(STYLES[change.action], title), ` on ${few(change.clusters)}`];
}

function versionOf(change: Change): string | undefined {
  return change.type === "release" ? change.chartVersion : undefined;
}

function kindOf(change: Change): string {
  return change.type === "release" ? "Helm release" : change.object.kind;
}

/** `12 ConfigMap, 3 Service`, the most frequent first. */
function tally(words: readonly string[]): string {
  const counts = new Map<string, number>();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return firstFew(
    [...counts].sort(([, a], [, b]) => b - a),
    MAX_NAMES,
    ([word, count]) => `${count} ${word}`,
  );
}

function cut(lines: readonly Line[]): Line[] {
  const rest =
    lines.length > MAX_ROWS ? [[paint("dim", `and ${lines.length - MAX_ROWS} more; --full shows everything`)]] : [];
  return [...lines.slice(0, MAX_ROWS), ...rest];
}

function few(names: readonly string[]): string {
  return firstFew(names, MAX_NAMES);
}

function brief(message = ""): string {
  return shorten(message.replace(/\s+/g, " "), MAX_MESSAGE);
}
