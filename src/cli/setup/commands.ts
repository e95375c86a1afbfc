/** The commands that set a fleet up: install, uninstall, register, deregister and check. */
import { type Command, Option } from "commander";
import type { Io } from "../common/io.ts";
import { outputOption, timeoutOption, withExamples, withGlobalOptions } from "../common/options.ts";
import { parseClusterName, parseImage, parseLabels, parseServer, parseTokenDuration } from "./arguments.ts";
import type { CheckFlags } from "./check.ts";
import type { DeregisterFlags } from "./deregister.ts";
import type { InstallFlags } from "./install.ts";
import type { RegisterFlags } from "./register.ts";
import type { UninstallFlags } from "./uninstall.ts";

const CLUSTER_NAMESPACE = "the namespace of the registration (default: the context's, else default)";
const INSTALLED_NAMESPACE = "the controller's namespace (default: where it is installed)";

export function addSetupCommands(program: Command, io: Io): void {
  for (const add of [addInstall, addUninstall, addRegister, addDeregister, addCheck]) add(program, io);
}

function addInstall(program: Command, io: Io): void {
  const command = withGlobalOptions(
    program.command("install"),
    "the controller's namespace (default: where it is installed, else fleetwright-system)",
  )
    .description("install or upgrade the CRDs and the controller in the management cluster")
    .option("--image <reference>", "the controller's image; leave it out to see how to build one", parseImage)
    .option("--allow-local", "let profiles deploy to the management cluster with deploymentType Local", false)
    .option("--export", "print the manifests instead of applying them; needs no cluster", false)
    .option("--no-wait", "return without waiting for the controller's pod")
    .addOption(timeoutOption("5m"))
    .action(async (flags: InstallFlags) => (await import("./install.ts")).runInstall(flags, io));
  withExamples(command, [
    ["Install, and wait until the controller runs", "install --image registry.example.com/fleetwright:0.1.0"],
    [
      "Write the manifests for Flux or Argo CD",
      "install --image registry.example.com/fleetwright:0.1.0 --export > fleetwright.yaml",
    ],
  ]);
}

function addUninstall(program: Command, io: Io): void {
  const command = withGlobalOptions(program.command("uninstall"), INSTALLED_NAMESPACE)
    .description("stop and remove the controller, leaving every workload cluster as it is")
    .option(
      "--purge",
      "also delete the CRDs, and with them all profiles and registrations, and stored revisions",
      false,
    )
    .option("--yes", "confirm --purge", false)
    .addOption(timeoutOption("2m"))
    .action(async (flags: UninstallFlags) => (await import("./uninstall.ts")).runUninstall(flags, io));
  withExamples(command, [
    ["Remove the controller; installing again carries on where it stopped", "uninstall"],
    ["See what a full removal would delete", "uninstall --purge"],
  ]);
}

function addRegister(program: Command, io: Io): void {
  const command = withGlobalOptions(program.command("register"), CLUSTER_NAMESPACE)
    .description("add a cluster to the fleet, or update its labels and credentials")
    .argument("<name>", "the cluster's name in the fleet", parseClusterName)
    .option("--from-kubeconfig <path>", "the cluster's kubeconfig; - for stdin (default: the management cluster's)")
    .option("--from-context <name>", "the cluster's context in that kubeconfig")
    .addOption(
      new Option("--self", "register the management cluster, at its in-cluster address").conflicts([
        "fromKubeconfig",
        "fromContext",
      ]),
    )
    .option(
      "-l, --label <key=value>",
      "a label for profiles to select; repeat it, or separate with commas",
      parseLabels,
    )
    .addOption(
      new Option("--pull", "print the manifests of an agent, which connects out from the cluster").conflicts([
        "fromKubeconfig",
        "fromContext",
        "self",
        "serviceAccount",
        "longLivedToken",
      ]),
    )
    .option("--image <reference>", "with --pull: the agent's image, which is the controller's", parseImage)
    .option(
      "--join-duration <duration>",
      "with --pull: how long the agent has to join (default: 1h)",
      parseTokenDuration,
    )
    .option(
      "--server <url>",
      "the cluster's address for the controller, or with --pull the management cluster's for the agent",
      parseServer,
    )
    .option("--tls-server-name <name>", "the name in the cluster's certificate, if the address is not in it")
    .option("--cluster-role <name>", "the rights of the ServiceAccount that is made (default: cluster-admin)")
    .addOption(
      new Option(
        "--no-service-account",
        "store the kubeconfig's own credentials, and create nothing in the cluster",
      ).conflicts(["clusterRole", "tokenDuration", "longLivedToken"]),
    )
    .option("--token-duration <duration>", "how long each token lasts (default: 720h)", parseTokenDuration)
    .addOption(
      new Option("--long-lived-token", "store a token that never expires, and is not renewed").conflicts(
        "tokenDuration",
      ),
    )
    .option("--replace", "let the name pass from another cluster to this one", false)
    .option("--no-wait", "return without waiting for the controller's probe, unless a working kubeconfig is replaced")
    .addOption(timeoutOption("1m"))
    .action(async (name: string, flags: RegisterFlags) =>
      flags.pull
        ? (await import("./register-pull.ts")).runRegisterPull(name, flags, io)
        : (await import("./register.ts")).runRegister(name, flags, io),
    );
  withExamples(command, [
    ["From a context of your kubeconfig", "register oslo --from-context oslo-admin -l env=production"],
    [
      "From a file whose address works only on this machine",
      "register lab --from-kubeconfig lab.yaml --server https://lab-control-plane:6443",
    ],
    ["The management cluster itself", "register management --self"],
    [
      "A cluster behind a firewall; apply the output there",
      "register edge --pull --image registry.example.com/fleetwright:0.1.0 > agent.yaml",
    ],
  ]);
}

function addDeregister(program: Command, io: Io): void {
  const command = withGlobalOptions(program.command("deregister"), CLUSTER_NAMESPACE)
    .description("take a cluster out of the fleet, leaving what was deployed to it")
    .argument("<name>", "the cluster's name in the fleet", parseClusterName)
    .action(async (name: string, flags: DeregisterFlags) =>
      (await import("./deregister.ts")).runDeregister(name, flags, io),
    );
  withExamples(command, [["Forget a cluster, and list what stays in it", "deregister oslo"]]);
}

function addCheck(program: Command, io: Io): void {
  const command = withGlobalOptions(program.command("check"), INSTALLED_NAMESPACE)
    .description("verify an installation, or see whether a Sveltos one can be taken over")
    .addOption(outputOption(["json", "yaml"]))
    .action(async (flags: CheckFlags) => (await import("./check.ts")).runCheck(flags, io));
  withExamples(command, [
    ["Exit with 1 if anything needs attention", "check"],
    ["List every finding, for a script", "check -o json"],
  ]);
}
