/** `npx tsx test/bench/draw.ts FILE...` draws results that `--json` saved. */
import { readFile, writeFile } from "node:fs/promises";
import { Command } from "commander";
import { messageOf } from "../../src/api/failure.ts";
import { barChart, type Figure } from "./bar-chart.ts";
import type { Results } from "./results.ts";

async function draw(files: string[], flags: Readonly<Record<"case" | "title" | "output", string>>): Promise<void> {
  const figures: Figure[] = [];
  for (const file of files) {
    const { runs } = JSON.parse(await readFile(file, "utf8")) as Partial<Results>;
    if (!Array.isArray(runs)) throw new Error(`${file} has no list of runs`);
    figures.push(...runs.filter((run) => run.case === flags.case));
  }
  await writeFile(flags.output, barChart(flags.title, figures));
}

await new Command("draw")
  .argument("<file...>", "saved results; a later run replaces an earlier one of the same label and size")
  .option("--case <name>", "the case to draw", "first-deploy")
  .option("--title <text>", "the heading", "Time to deploy a new profile to every cluster (shorter is better)")
  .option("--output <file>", "where to write", "docs/reference/performance.svg")
  .action(draw)
  .parseAsync()
  .catch((error: unknown) => {
    console.error(messageOf(error));
    process.exit(1);
  });
