/** A plan as text. */
import { describeProfile } from "../../api/identity.ts";
import { firstFew } from "../../api/wording.ts";
import { type Change, describeChange } from "../../apply/preview/change.ts";
import { paint, type Span, type Style } from "../common/output.ts";
import type { ClusterChange } from "./forecast.ts";
import type { Grouped, PlanReport, ProfileReport, Remark } from "./report.ts";

type Line = readonly Span[];

const FATES: readonly ClusterChange[] = ["join", "leave", "update", "unverified", "failed", "unchanged"];
const STYLES: Readonly<Record<Change["action"], Style>> = {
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
const MAX_NAMES = 5;
/** A template that prints the cluster's name gives a thousand clusters a thousand diffs. */
const MAX_VARIANTS = 3;

/** Unless `isWide`, long lists are cut short. */
export function linesOf({ result, inputs, leftOut, profiles }: PlanReport, isWide: boolean): Line[] {
  const counts = FATES.slice(0, -1).flatMap((fate) => {
    const count = profiles.reduce((sum, { clusters }) => sum + clusters[fate].length, 0);
    return count > 0 ? [`${count} ${["unverified", "failed"].includes(fate) ? fate : `to ${fate}`}`] : [];
  });
  const conclusion = { unchanged: "No cluster would change", changed: "Plan", failed: "The plan has errors" }[result];
  return [
    ...inputs.map(({ object, action }): Line => [`${object} ${action}`]),
    ...(leftOut.length > 0 ? [[paint("yellow", "Left out of the plan: "), listed(leftOut, isWide)]] : []),
    ...profiles.flatMap((profile) => [[], ...profileLines(profile, isWide)]),
    [],
    [paint("bold", `${conclusion}${counts.length > 0 ? `: ${counts.join(", ")}` : ""}.`)],
  ];
}

function profileLines(profile: ProfileReport, isWide: boolean): Line[] {
  const { clusters, changes, notContacted, notes, errors } = profile;
  const fates = FATES.filter((fate) => clusters[fate].length > 0);
  const remarks = (label: Span, all: readonly Remark[]): Line[] => {
    const shown = isWide ? all : all.slice(0, 2 * MAX_NAMES);
    return [
      ...shown.map(({ message, clusters: names }) => [
        "  ",
        label,
        names.length > 0 ? `${listed(names, isWide)}: ` : "",
        message,
      ]),
      ...(shown.length < all.length ? [["  ", label, `${all.length - shown.length} more; see -o wide`]] : []),
    ];
  };
  return [
    [paint("bold", describeProfile(profile))],
    ...(fates.length === 0 && errors.length === 0 ? [["  it selects no cluster"]] : []),
    ...fates.map((fate) => [`  ${`${fate} (${clusters[fate].length})`.padEnd(16)} `, listed(clusters[fate], isWide)]),
    ...remarks(paint("red", "error: "), errors),
    ...remarks(paint("yellow", "not contacted, so stored revisions were compared: "), notContacted),
    ...remarks(paint("cyan", "note: "), notes),
    ...changeLines(changes, isWide),
  ];
}

export function changeLines(changes: readonly Grouped<Change>[], isWide: boolean): Line[] {
  const variants = new Map<string, Grouped<Change>[]>();
  // Deletions come last, where they are not scrolled away.
  for (const change of changes.toSorted((a, b) => Number(a.action === "Delete") - Number(b.action === "Delete"))) {
    const key = `${change.outcome ?? change.action} ${describeChange(change)}`;
    variants.set(key, [...(variants.get(key) ?? []), change]);
  }
  return [...variants].flatMap(([title, all]) => {
    const hidden = isWide ? [] : all.slice(MAX_VARIANTS).flatMap(({ clusters }) => clusters);
    return [
      ...(isWide ? all : all.slice(0, MAX_VARIANTS)).flatMap(({ action, clusters, message, diff }): Line[] => [
        [],
        ["  ", paint(STYLES[action], title), ` on ${listed(clusters, isWide)}`],
        ...(message ? [[`    ${message}`]] : []),
        // The first two lines name the sides, which the title has done.
        ...(diff?.split("\n").slice(2) ?? []).map((line) => {
          const style = DIFF_STYLES[line.charAt(0)];
          return ["    ", style ? paint(style, line) : line];
        }),
      ]),
      ...(hidden.length > 0 ? [[], [`  ${title}, with other diffs, on ${listed(hidden, false)}; see -o wide`]] : []),
    ];
  });
}

function listed(names: readonly string[], isWide: boolean): string {
  return firstFew(names, isWide ? Infinity : MAX_NAMES);
}
