/** Deployment times as an SVG bar chart, with a panel and a scale for each size and step. */
import { type Observation, ownLabel } from "./results.ts";

export interface Figure extends Pick<Observation, "label" | "unfinished"> {
  /** The heading of the bar's panel. */
  readonly panel: string;
  readonly seconds: number;
}

const width = 760;
const barLeft = 190;
const longestBar = 330;
const rowHeight = 26;
/** It paints its own background, since the page's theme may not be the one that the browser reports. */
const style = `
text { font: 14px system-ui, sans-serif; fill: #1f2328 } .heading { font-weight: 600 }
.page { fill: #fff } .other { fill: #8c959f } .own { fill: #0969da } .unfinished { fill-opacity: 0.5 }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .page { fill: #0d1117 } .own { fill: #4493f8 } }`;

/** Panels are in order of first appearance. */
export function barChart(title: string, figures: readonly Figure[]): string {
  if (figures.length === 0) throw new Error("there are no figures to draw");
  const bad = figures.find(({ seconds }) => !(seconds > 0));
  if (bad) throw new Error(`${bad.label} needs a time above zero`);

  const shapes = [`<text class="heading" x="16" y="28">${escaped(title)}</text>`];
  let y = 36;
  for (const heading of new Set(figures.map(({ panel }) => panel))) {
    const panel = figures.filter((each) => each.panel === heading).sort((a, b) => a.seconds - b.seconds);
    y += rowHeight;
    shapes.push(`<text class="heading" x="16" y="${y}">${escaped(heading)}</text>`);
    for (const figure of panel) {
      y += rowHeight;
      shapes.push(...bar(figure, panel.at(-1)!.seconds, y));
    }
    y += 10;
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" viewBox="0 0 ${width} ${y + 10}" role="img">`,
    `<title>${escaped(title)}</title>`,
    `<style>${style}\n</style>`,
    '<rect class="page" width="100%" height="100%" rx="6"/>',
    ...shapes,
    "</svg>\n",
  ].join("\n");
}

function bar({ label, seconds, unfinished }: Figure, longest: number, y: number): string[] {
  const length = Math.max(1, Math.round((seconds / longest) * longestBar));
  const classes = `${label === ownLabel ? "own" : "other"}${unfinished ? " unfinished" : ""}`;
  const caption = unfinished
    ? `over ${Math.floor(seconds)} s, ${unfinished.done} of ${unfinished.total.toLocaleString("en")} done`
    : `${seconds.toFixed(seconds < 100 ? 1 : 0)} s`;
  return [
    `<text x="${barLeft - 10}" y="${y}" text-anchor="end">${escaped(label)}</text>`,
    `<rect class="${classes}" x="${barLeft}" y="${y - 14}" width="${length}" height="18" rx="2"/>`,
    `<text x="${barLeft + length + 8}" y="${y}">${caption}</text>`,
  ];
}

function escaped(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}
