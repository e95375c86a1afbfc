/** The commands that say how far the fleet has come: status and wait. */
import type { Command } from "commander";
import type { Io } from "../common/io.ts";
import { outputOption, timeoutOption, withExamples, withGlobalOptions } from "../common/options.ts";
import type { WaitFlags } from "../wait.ts";
import type { StatusFlags } from "./run.ts";

export const PROFILE_HELP = "a ClusterProfile's name, or a Profile as NAMESPACE/NAME, profile/NAME or with -n";

export function addStatusCommands(program: Command, io: Io): void {
  const status = withGlobalOptions(program.command("status"))
    .description("show how far profiles have come, and why a cluster is not ready")
    .argument("[profile]", PROFILE_HELP)
    .option("--cluster <name>", "show one cluster, as NAME or NAMESPACE/NAME: what it runs and what it waits for")
    .option("-w, --watch", "keep the output current until interrupted")
    .addOption(outputOption())
    .action(async (profile: string | undefined, flags: StatusFlags) => {
      const { runStatus } = await import("./run.ts");
      await runStatus(profile, flags, io);
    });
  withExamples(status, [
    ["Every profile, with failures grouped by cause", "status"],
    ["Follow one profile with a progress bar", "status monitoring --watch"],
    ["Why is this cluster stuck?", "status --cluster fleet/oslo"],
  ]);

  const wait = withGlobalOptions(program.command("wait"))
    .description("wait until the fleet runs the current specs and source contents of profiles")
    .argument("[profile...]", PROFILE_HELP)
    .option("-l, --selector <labels>", "the profiles with these labels")
    .option("--all", "every profile, or with -n that namespace's")
    .option("--until-approval", "count a rollout as done once it waits for rollout promote")
    .addOption(timeoutOption("30m"))
    .addOption(outputOption(["json", "yaml"]))
    .action(async (profiles: string[], flags: WaitFlags) => {
      const { runWait } = await import("../wait.ts");
      await runWait(profiles, flags, io);
    });
  withExamples(wait, [
    ["After applying a profile or a ConfigMap that it names", "wait monitoring --timeout 10m"],
    ["A Profile in a namespace", "wait web -n team-a"],
    ["After a push, for all that one repository has", "wait -l repo=fleet --until-approval"],
  ]);
}
