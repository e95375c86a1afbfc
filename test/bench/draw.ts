/** `npx tsx test/bench/draw.ts FILE...` draws the median times in results that `--json` saved, and prints their tables. */
import { readFile, writeFile } from "node:fs/promises";
import { Command } from "commander";
import { messageOf } from "../../src/api/failure.ts";
import { barChart, type Figure } from "./bar-chart.ts";
import { table } from "./report.ts";
import { type Results, type Run, type Series, seriesOf } from "./results.ts";

async function draw(files: string[], flags: Readonly<Record<"cases" | "title" | "output", string>>): Promise<void> {
  const saved: Run[] = [];
  for (const file of files) {
    const { runs } = JSON.parse(await readFile(file, "utf8")) as Partial<Results>;
    if (!Array.isArray(runs)) throw new Error(`${file} has no list of runs`);
    saved.push(...runs);
  }
  const runsOf = (name: string): Run[] => saved.filter((run) => run.case === name);
  for (const name of new Set(saved.map((run) => run.case))) console.log(`## ${name}\n\n${table(runsOf(name))}\n`);
  const figures = flags.cases.split(",").flatMap((name) => seriesOf(runsOf(name)).map(figureOf));
  await writeFile(flags.output, barChart(flags.title, figures));
}

function figureOf({ label, size, step, figures, unfinished }: Series): Figure {
  const counted = (count: number, noun: string): string =>
    `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
  const parts = [
    counted(size.clusters, "cluster"),
    size.profiles && counted(size.profiles, "profile"),
    size.objects && `${counted(size.objects, "object")}${size.profiles ? " each" : ""}`,
    size.delay && `${size.delay} ms away`,
  ];
  const panel = parts.filter(Boolean).join(", ") + (step ? `: ${step}` : "");
  return { panel, label, unfinished, seconds: figures.seconds?.median ?? Number.NaN };
}

await new Command("draw")
  .argument("<file...>", "saved results; runs of the same thing are pooled")
  .option("--cases <names>", "the cases to draw", "stack,first-deploy")
  .option("--title <text>", "the heading", "Median time until every cluster has the change (shorter is better)")
  .option("--output <file>", "where to write", "docs/reference/performance.svg")
  .action(draw)
  .parseAsync()
  .catch((error: unknown) => {
    console.error(messageOf(error));
    process.exit(1);
  });
