/** A plan as text, with nothing left out. */
import { describeProfile } from "../../api/identity.ts";
import { counted, shorten } from "../../api/wording.ts";
import { type Change, describeChange } from "../../apply/preview/change.ts";
import { paint, type Span, type Style } from "../common/output.ts";
import type { ClusterChange } from "./forecast.ts";
import type { Grouped, PlanReport, ProfileReport, Remark } from "./report.ts";

export type Line = readonly Span[];

export const FATES: readonly ClusterChange[] = ["join", "leave", "update", "unverified", "failed", "unchanged"];
export const STYLES: Readonly<Record<Change["action"], Style>> = {
  Create: "green",
  Install: "green",
  Update: "yellow",
  "Update Values": "yellow",
  Upgrade: "yellow",
  Delete: "red",
  Conflict: "red",
  Error: "red",
  "No Action": "dim",
};
const DIFF_STYLES: Readonly<Record<string, Style>> = { "+": "green", "-": "red", "@": "cyan" };

/** It has only our own words and numbers. */
export function conclusionOf({ result, profiles }: PlanReport): string {
  const counts = FATES.slice(0, -1).flatMap((fate) => {
    const count = profiles.reduce((sum, { clusters }) => sum + clusters[fate].length, 0);
    return count > 0 ? [`${count} ${["unverified", "failed"].includes(fate) ? fate : `to ${fate}`}`] : [];
  });
  const deleted = profiles.flatMap(({ changes }) => changes).filter(({ action }) => action === "Delete");
  const conclusion = { unchanged: "No cluster would change", changed: "Plan", failed: "The plan has errors" }[result];
  const deletions = deleted.length > 0 ? `, with ${counted(deleted.length, "deletion")}` : "";
  return `${conclusion}${counts.length > 0 ? `: ${counts.join(", ")}` : ""}${deletions}.`;
}

export function fullLines({ inputs, leftOut, profiles }: PlanReport): Line[] {
  return [
    ...inputs.map(({ object, action }): Line => [`${object} ${action}`]),
    ...(leftOut.length > 0 ? [[paint("yellow", "Left out of the plan: "), leftOut.join(", ")]] : []),
    ...profiles.flatMap((profile) => [[], ...profileLines(profile)]),
  ];
}

function profileLines(profile: ProfileReport): Line[] {
  const { clusters, changes, notContacted, notes, errors } = profile;
  const fates = FATES.filter((fate) => clusters[fate].length > 0);
  const remarks = (label: Span, all: readonly Remark[]): Line[] =>
    all.map(({ message, clusters: names }) => ["  ", label, names.length > 0 ? `${names.join(", ")}: ` : "", message]);
  return [
    [paint("bold", describeProfile(profile))],
    ...(fates.length === 0 && errors.length === 0 ? [["  it selects no cluster"]] : []),
    ...fates.map((fate) => [`  ${`${fate} (${clusters[fate].length})`.padEnd(16)} `, clusters[fate].join(", ")]),
    ...remarks(paint("red", "error: "), errors),
    ...remarks(paint("yellow", "not contacted, so stored revisions were compared: "), notContacted),
    ...remarks(paint("cyan", "note: "), notes),
    ...changeLines(changes),
  ];
}

/** Deletions come last, where they are not scrolled away. */
export function changeLines(changes: readonly Grouped<Change>[]): Line[] {
  return changes
    .toSorted((a, b) => Number(a.action === "Delete") - Number(b.action === "Delete"))
    .flatMap((change): Line[] => [
      [],
      [
        "  ",
        paint(STYLES[change.action], `${change.outcome ?? change.action} ${describeChange(change)}`),
        ` on ${change.clusters.join(", ")}`,
      ],
      ...(change.message ? [[`    ${change.message}`]] : []),
      ...diffLines(change.diff, "    "),
    ]);
}

/** Without the first two lines, which name the sides as a title does. */
export function diffLines(diff: string | undefined, indent: string, maxLength = Infinity): Line[] {
  return (diff?.split("\n").slice(2) ?? []).map((whole) => {
    const [line, style] = [shorten(whole, maxLength), DIFF_STYLES[whole.charAt(0)]];
    return [indent, style ? paint(style, line) : line];
  });
}
