/** `fleetwright rollout …`: follow and steer one profile's rollout. */
import type { Command } from "commander";
import type { Io } from "../common/io.ts";
import {
  type GlobalFlags,
  type OutputFlags,
  outputOption,
  timeoutOption,
  withExamples,
  withGlobalOptions,
} from "../common/options.ts";
import { PROFILE_HELP } from "../status/commands.ts";
import type { WaitFlags } from "../wait.ts";
import type { DiffFlags } from "./diff.ts";
import type { SteerFlags } from "./steer.ts";

type Verb = "pause" | "resume" | "retry" | "expedite" | "undo" | "promote" | "approve";

export function addRolloutCommands(program: Command, io: Io): void {
  const rollout = program
    .command("rollout")
    .description("follow and steer a rollout, without editing a spec or a source");
  withExamples(rollout, [
    ["Go back to the last rollout that completed", "rollout undo web"],
    ["Wait until the fleet is there", "rollout status web"],
  ]);
  const add = (name: string, description: string, ...examples: (readonly [string, string])[]): Command => {
    const command = withGlobalOptions(rollout.command(name))
      .description(description)
      .argument("<profile>", PROFILE_HELP);
    return withExamples(command, examples);
  };
  const steer = (verb: Verb, description: string, ...examples: (readonly [string, string])[]): Command =>
    add(verb, description, ...examples)
      .addOption(timeoutOption("2m"))
      .action(async (profile: string, flags: SteerFlags) => {
        const [{ verbs }, { withSession }] = await Promise.all([import("./steer.ts"), import("../wait/session.ts")]);
        await withSession(profile, flags, io, (session) => verbs[verb](session, io, flags));
      });

  add("status", "wait for the current rollout to end; unlike wait, it writes nothing", [
    "Follow a rollout",
    "rollout status web",
  ])
    .addOption(timeoutOption("0"))
    .addOption(outputOption(["json", "yaml"]))
    .action(async (profile: string, flags: WaitFlags) => {
      const { runWait } = await import("../wait.ts");
      await runWait([profile], flags, io, "rollout");
    });
  add("history", "list the last ten rollouts, newest first", ["Find an id for undo --to", "rollout history web"])
    .addOption(outputOption())
    .action(async (profile: string, flags: GlobalFlags & OutputFlags) => {
      const { runHistory } = await import("./history.ts");
      await runHistory(profile, flags, io);
    });
  add(
    "diff",
    "compare the specs and sources of two rollouts",
    ["What did the last rollout change?", "rollout diff web"],
    ["Compare two commits", "rollout diff web 1a2b3c4 5d6e7f8"],
  )
    .argument("[from]", "a rollout's commit, tag or id (default: the one before the current one)")
    .argument("[to]", "the same (default: the current one)")
    .option("--show-secrets", "also print the diffs of files that hold Secrets", false)
    .action(async (profile: string, from: string | undefined, to: string | undefined, flags: DiffFlags) => {
      const { runDiff } = await import("./diff.ts");
      await runDiff(profile, [from, to], flags, io);
    });
  steer(
    "promote",
    "let the wave that waits for approval begin",
    ["Approve what waits", "rollout promote web"],
    ["Approve it only if it is this commit", "rollout promote web --id 1a2b3c4"],
  )
    .option("--dry-run", "show what waits, and write nothing")
    .option("--id <id>", "approve only this rollout: its commit, tag or id")
    .option("--wave <name>", "approve only this wave");
  steer("pause", "stop deploying and withdrawing, whatever is edited", [
    "Freeze during an incident",
    "rollout pause web",
  ]);
  steer("resume", "lift a pause", ["Go on where it stopped", "rollout resume web"]);
  steer("retry", "start a halted or rolled-back rollout again", [
    "After fixing the cluster that failed",
    "rollout retry web",
  ]);
  steer("expedite", "skip soaks and minInterval for the current rollout", [
    "Ship an urgent fix",
    "rollout expedite web",
  ]);
  steer(
    "undo",
    "run an earlier rollout until the spec or sources change",
    ["Go back to the last rollout that completed", "rollout undo web"],
    ["Go back to one from the history", "rollout undo web --to v1-3f9a61c0"],
  ).option("--to <id>", "the rollout's commit, tag or id (default: the latest other one that completed)");
  steer(
    "approve",
    "let held withdrawals, or a blocked takeover from Sveltos, go ahead",
    ["See what waits, and its id", "rollout approve web --dry-run"],
    ["Approve exactly that", "rollout approve web --id 5d41402abc4b"],
  )
    .option("--dry-run", "show what waits for approval, and write nothing")
    .option("--id <id>", "approve only if what waits still has this id");
}
