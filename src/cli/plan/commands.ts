/** The commands that look ahead: plan and render. */
import type { Command } from "commander";
import { CliError, explain } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import {
  allowedHostsOption,
  outputOption,
  parseBoolean,
  withExamples,
  withGlobalOptions,
  withIdentityOptions,
} from "../common/options.ts";
import type { PlanFlags } from "./plan.ts";
import type { RenderFlags } from "./render.ts";

/** 1 is taken: as with `kubectl diff`, it means that something would change. */
const FAILED = 2;

export function addPlanCommands(program: Command, io: Io): void {
  const plan = withSharedOptions(program.command("plan"))
    .summary("show what applying files would do to the fleet")
    .description(
      "show what applying files would do to the fleet, and write nothing\n\n" +
        "Exits with 0 if no cluster would change, 1 if any would, and 2 on an error.",
    )
    .addOption(outputOption(["json", "yaml", "wide", "markdown"]))
    .option("--full", "show every object and every diff, not a summary")
    .option("--prune", "take the profiles that match -l and are not in the files to be deleted")
    .option("-l, --selector <labels>", "with --prune: the profiles that the files stand for")
    .exitOverride((error) => {
      throw error.exitCode === 0 ? error : new CliError("", { exitCode: FAILED });
    })
    .action(async (flags: PlanFlags) => {
      const { runPlan } = await import("./plan.ts");
      const exitCode = await runPlan(flags, io).catch((error: unknown) => {
        io.signal.throwIfAborted();
        throw new CliError(explain(error), { exitCode: FAILED, cause: error });
      });
      if (exitCode !== 0) throw new CliError("", { exitCode });
    });
  withExamples(plan, [
    ["See what an edited profile and its source would change", "plan -f profile.yaml -f source.yaml"],
    ["Plan a whole directory, for a script to read", "plan -R -f fleet/ -o json"],
    ["Comment on a pull request", "plan -R -f fleet/ --prune -l repo=fleet --checkout . -o markdown"],
    ["Plan from a machine that reaches only the management cluster", "plan -f fleet/ --offline"],
  ]);

  const render = withSharedOptions(program.command("render"))
    .description("print the manifests that a profile gives one cluster")
    .argument("<profile>", "a ClusterProfile's name, or NAMESPACE/NAME for a Profile")
    .requiredOption("--cluster <name>", "the cluster, as NAME or NAMESPACE/NAME")
    .action(async (profile: string, flags: RenderFlags) => {
      const { runRender } = await import("./render.ts");
      await runRender(profile, flags, io);
    });
  withExamples(render, [
    ["Print what a cluster gets", "render web --cluster oslo"],
    ["Print what it would get after an edit", "render web --cluster oslo -f source.yaml"],
  ]);
}

function withSharedOptions(command: Command): Command {
  const collect = (path: string, earlier: readonly string[] = []): string[] => [...earlier, path];
  withGlobalOptions(command, "the namespace of objects that name none (default: the context's)")
    .option("-f, --filename <path>", "files or directories to lay over the live objects; - for standard input", collect)
    .option("-R, --recursive", "read directories within directories too", false)
    .option("--checkout <directory>", "a working copy that stands in for its Git repository; or URL=DIRECTORY", collect)
    .option("--base <branch>", "the one branch that it stands in for (default: every branch)")
    .option("--offline", "contact no workload cluster", false)
    .option("--show-secrets", "print the values of Secrets and of what was made from them", false)
    .addOption(allowedHostsOption("as given to the controller"))
    .option("--sigstore-trusted-root <path>", "as given to the controller")
    .option("--capi-onboard-annotation <key>", "as given to the controller")
    .option("--auto-deploy-dependencies <bool>", "as given to the controller", parseBoolean, true);
  return withIdentityOptions(command, "your");
}
