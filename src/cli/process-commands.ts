/** The commands that own their process, with its signals: controller, agent and demo. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../api/duration.ts";
import { messageOf } from "../api/failure.ts";
import { parseAddress } from "../runtime/http-server.ts";
import type { AgentFlags } from "./agent.ts";
import type { Io } from "./common/io.ts";
import { allowedHostsOption, parseBoolean, withExamples, withIdentityOptions } from "./common/options.ts";
import { version } from "./common/package.ts";
import type { ControllerFlags } from "./controller.ts";
import type { DemoOptions } from "./demo.ts";

export function addProcessCommands(program: Command, io: Io): void {
  const controller = program
    .command("controller")
    .description("run the controller against a management cluster")
    .option("--kubeconfig <path>", "the management cluster (default: KUBECONFIG, else in-cluster, else ~/.kube/config)")
    .option("--context <name>", "the kubeconfig context to use (default: the current one)")
    .option(
      "--namespace <name>",
      "where the Lease and revisions are kept (default: NAMESPACE, else the pod's, else fleetwright-system)",
    )
    .addOption(addressOption("--health-addr", "/healthz and /readyz", ":9440"))
    .addOption(addressOption("--diagnostics-address", "/metrics, as plain HTTP", ":8443"))
    .addOption(addressOption("--webhook-addr", "/push, for Git hosts to call", "0"))
    .option("--webhook-secret-file <path>", "a file with the secret that those calls are signed with")
    .option("--no-leader-elect", "start without taking the Lease; safe only if no other controller runs")
    .option("--shard-key <key>", "deploy only to clusters with this shard annotation; the empty key also runs profiles")
    .option("--auto-shard", "share out the clusters that have no shard key among the replicas", false)
    .option(
      "--trust-kubeconfig-secrets",
      "let clusters' kubeconfigs run programs and read files on this machine",
      false,
    )
    .addOption(allowedHostsOption("the loopback, private or in-cluster hosts that Profiles may fetch from"))
    .option("--sigstore-trusted-root <path>", "a trusted_root.json for keyless signatures (default: the public one)")
    .option(
      "--helm-chart-update-check-interval <duration>",
      "how often to look for newer chart versions; 0 for never (default: 1h)",
      parseInterval,
    )
    .option("--capi-onboard-annotation <key>", "let selectors match only Cluster API clusters with this annotation")
    .option(
      "--auto-deploy-dependencies [bool]",
      "deploy a profile wherever one that depends on it goes",
      parseBoolean,
      true,
    )
    .addOption(logLevelOption())
    .action(async (flags: ControllerFlags) => {
      const { runController } = await import("./controller.ts");
      await runController(flags, version);
    });
  withIdentityOptions(controller, "the controller's");
  withExamples(controller, [
    ["Run on this machine, against a context of your kubeconfig", "controller --context management"],
  ]);

  const agent = program
    .command("agent")
    .description("deploy to this cluster what the management cluster orders, connecting only outwards")
    .option("--kubeconfig <path>", "the agent's own cluster (default: the pod's)")
    .option("--context <name>", "the kubeconfig context to use (default: the current one)")
    .option("--namespace <name>", "where its join Secret and state are (default: NAMESPACE, else fleetwright-agent)")
    .addOption(addressOption("--health-addr", "/healthz and /readyz", "0"))
    .addOption(allowedHostsOption("the loopback, private or in-cluster hosts that Profiles may fetch from"))
    .addOption(logLevelOption())
    .action(async (flags: AgentFlags) => (await import("./agent.ts")).runAgent(flags, version));
  withExamples(agent, [
    ["Run beside a cluster that has the manifests of register --pull", "agent --kubeconfig edge.yaml"],
  ]);

  const demo = program
    .command("demo")
    .description("start a small fleet of real API servers on this machine and deploy to it")
    .option("--keep", "stay up afterwards, with a dashboard and commands to try", false)
    .action(async (flags: DemoOptions) => {
      const { runDemo } = await import("./demo.ts");
      await runDemo(flags, io);
    });
  withExamples(demo, [["See a fleet converge, then try commands on it", "demo --keep"]]);
}

function parseInterval(text: string): number {
  const ms = parseDuration(text);
  if (ms === 0 || (ms !== undefined && ms >= 60_000)) return ms;
  throw new InvalidArgumentError("Use a duration of at least 1m, or 0.");
}

function logLevelOption(): Option {
  return new Option("--log-level <level>", "the least severe level to log")
    .choices(["trace", "debug", "info", "warn", "error", "fatal", "silent"])
    .default("info");
}

function addressOption(flag: string, paths: string, fallback: string): Option {
  return new Option(`${flag} <address>`, `where to serve ${paths}; 0 for nowhere`)
    .default(parseAddress(fallback), fallback)
    .argParser((text) => {
      try {
        return parseAddress(text);
      } catch (error) {
        throw new InvalidArgumentError(messageOf(error));
      }
    });
}
