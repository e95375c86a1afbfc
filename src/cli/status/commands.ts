/** The commands that say how far the fleet has come: status, wait, inventory and ui. */
import { type Command, InvalidArgumentError, Option } from "commander";
import type { Io } from "../common/io.ts";
import { outputOption, timeoutOption, withExamples, withGlobalOptions } from "../common/options.ts";
import type { UiFlags } from "../ui/run.ts";
import type { WaitFlags } from "../wait.ts";
import type { InventoryFlags } from "./inventory.ts";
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

  const inventory = withGlobalOptions(program.command("inventory"), "only the clusters in this namespace")
    .description("show which chart, version and image runs where")
    .argument("[name]", "part of a chart's or an image's name or version")
    .addOption(new Option("--type <type>", "only charts, or only images").choices(["chart", "image"]))
    .option("--outdated", "only charts that have a newer version")
    .option("--profile <name>", "only what this profile deploys, as NAME or NAMESPACE/NAME")
    .option("--cluster <name>", "only this cluster, as NAME or NAMESPACE/NAME")
    .option("-l, --selector <labels>", "only the clusters with these labels")
    .addOption(outputOption(["json", "yaml", "csv", "wide"]))
    .action(async (name: string | undefined, flags: InventoryFlags) =>
      (await import("./inventory.ts")).runInventory(name, flags, io),
    );
  withExamples(inventory, [
    ["Which versions of cert-manager run, and where?", "inventory cert-manager"],
    ["What could be upgraded in production?", "inventory --outdated -l env=production"],
  ]);

  const ui = withGlobalOptions(program.command("ui"), "show only this namespace")
    .description("serve the dashboard on this machine, with your own rights")
    .option("--port <port>", "the port to listen on; 0 for any", parsePort, 7340)
    .optionsGroup("To serve it for a team, with a login:")
    .option("--url <url>", "the https address at which browsers reach it")
    .option("--oidc-issuer <url>", "the OIDC provider")
    .option("--oidc-client-id <id>", "the dashboard's client there")
    .option("--oidc-client-secret-file <path>", "a file with that client's secret")
    .option("--oidc-scopes <scopes>", 'what to ask for (default: "openid email groups")')
    .option("--oidc-username-claim <claim>", "the claim that names the user (default: email)")
    .option("--oidc-groups-claim <claim>", "the claim that lists the groups (default: groups)")
    .option("--oidc-prefix <prefix>", "goes before users and groups in RBAC (default: oidc:)")
    .action(async (flags: UiFlags) => (await import("../ui/run.ts")).runUi(flags, io));
  withExamples(ui, [["Print a link to open", "ui"]]);
}

function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Use a number up to 65535.");
}
