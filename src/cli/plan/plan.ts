/** `fleetwright plan` */
import { profileKey } from "../../api/identity.ts";
import { printData } from "../common/data.ts";
import { CliError } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import type { OutputFlags } from "../common/options.ts";
import { forecast } from "./forecast.ts";
import { linesOf } from "./print.ts";
import { exitCodes, reportOn } from "./report.ts";
import { withWorld, type WorldFlags } from "./world.ts";

export interface PlanFlags extends WorldFlags, OutputFlags {}

/** Returns the exit code. */
export async function runPlan(flags: PlanFlags, io: Io): Promise<number> {
  if (!flags.filename) throw new CliError("name the files to plan with -f, or use -f - for standard input");
  const report = await withWorld(flags, io, async (world) => {
    if (world.edits.length === 0) {
      const kinds = "profile, ConfigMap, Secret, SveltosCluster, set or RolloutPolicy";
      throw new CliError(`the files hold no ${kinds}, only objects such as ${world.leftOut[0]}`);
    }
    return reportOn(world, await forecast(world), (id) => world.summaries.byIndex("profile", profileKey(id)).length);
  });
  if (flags.output === "json" || flags.output === "yaml") printData(io.out, flags.output, report);
  else io.out.lines(linesOf(report, flags.output === "wide"));
  return exitCodes[report.result];
}
