/** `fleetwright plan` */
import { profileKey } from "../../api/identity.ts";
import { printData } from "../common/data.ts";
import { CliError } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import { paint } from "../common/output.ts";
import { forecast } from "./forecast.ts";
import { markdownOf } from "./markdown.ts";
import { conclusionOf, fullLines } from "./print.ts";
import { exitCodes, reportOn } from "./report.ts";
import { summaryLines, updateLines } from "./summary.ts";
import { withWorld, type WorldFlags } from "./world.ts";

export interface PlanFlags extends WorldFlags {
  readonly output?: "json" | "yaml" | "wide" | "markdown";
  readonly full?: boolean;
}

const DIFF_BUDGET = 100;

/** Returns the exit code. */
export async function runPlan(flags: PlanFlags, io: Io): Promise<number> {
  const { filename, checkout, prune, selector, output } = flags;
  if (!filename && !checkout) throw new CliError("name the files to plan with -f, or use -f - for standard input");
  if (prune && !(filename && selector))
    throw new CliError("--prune needs -f, and -l with the labels of the profiles that those files stand for");
  if (selector !== undefined && !prune) throw new CliError("-l says which profiles --prune looks at; add --prune");
  const report = await withWorld(flags, io, async (world) => {
    if (world.edits.length === 0 && !checkout) {
      const kinds = "profile, trigger, ConfigMap, Secret, SveltosCluster, set or RolloutPolicy";
      throw new CliError(`the files hold no ${kinds}, only objects such as ${world.leftOut[0]}`);
    }
    return reportOn(world, await forecast(world), (id) => world.summaries.byIndex("profile", profileKey(id)).length);
  });
  const isFull = flags.full === true || output === "wide";
  if (output === "json" || output === "yaml") printData(io.out, output, report);
  else if (output === "markdown") io.out.lines(markdownOf(report, isFull).map((line) => [line]));
  else {
    const lines = isFull ? fullLines(report) : [...summaryLines(report), ...updateLines(report, DIFF_BUDGET)];
    io.out.lines([...lines, [], [paint("bold", conclusionOf(report))]]);
  }
  return exitCodes[report.result];
}
