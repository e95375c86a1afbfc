/** A plan as a comment on a pull request. All that others have written is inside code fences, where it is only text. */
import { conclusionOf, fullLines, type Line } from "./print.ts";
import type { PlanReport } from "./report.ts";
import { summaryLines, updateLines } from "./summary.ts";

/** GitHub takes 65,536 characters in a comment, and Azure DevOps more. */
const MAX_SUMMARY = 25_000;
const MAX_DETAILS = 35_000;
const DIFF_BUDGET = 500;

export function markdownOf(report: PlanReport, isFull: boolean): string[] {
  const details = isFull ? fullLines(report) : updateLines(report, DIFF_BUDGET).slice(1);
  const folded = [
    `<details><summary>${isFull ? "Everything" : "Diffs"}</summary>`,
    "",
    ...fenced("diff", details, isFull ? Infinity : MAX_DETAILS),
  ];
  return [
    `### ${conclusionOf(report)}`,
    "",
    ...fenced("text", summaryLines(report), MAX_SUMMARY),
    ...(details.length > 0 ? ["", ...folded, "", "</details>"] : []),
  ];
}

function fenced(language: string, lines: readonly Line[], maxLength: number): string[] {
  const texts = lines.map((spans) => spans.map((span) => (typeof span === "string" ? span : span.text)).join(""));
  let length = 0;
  const shown = texts.filter((text) => (length += text.length + 1) <= maxLength);
  const longest = (shown.join("\n").match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return [fence + language, ...shown, ...(shown.length < texts.length ? ["… cut short"] : []), fence];
}
