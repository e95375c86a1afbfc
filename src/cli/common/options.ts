/** Options and help that commands share. Everything here is loaded for `--help`, so it stays light. */
import { isIP } from "node:net";
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../../api/duration.ts";
import { NAMESPACE_NAME } from "../../api/object.ts";
import type { IdentityScope } from "../../cluster/cloud/identity.ts";

export const DEFAULT_CONTROLLER_NAMESPACE = "fleetwright-system";

export interface ConnectionFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
}

export interface GlobalFlags extends ConnectionFlags {
  readonly namespace?: string;
  readonly controllerNamespace: string;
}

type OutputFormat = "json" | "yaml" | "wide";

export interface OutputFlags {
  readonly output?: OutputFormat;
}

/** Adds what `GlobalFlags` holds. `namespace` says what `-n` means to this command. */
export function withGlobalOptions(command: Command, namespace = "the namespace of a Profile or a cluster"): Command {
  return command
    .option("--kubeconfig <path>", "the management cluster's kubeconfig (default: KUBECONFIG, else ~/.kube/config)")
    .option("--context <name>", "the kubeconfig context to use (default: the current one)")
    .option("-n, --namespace <name>", namespace, parseNamespace)
    .option("--controller-namespace <name>", "where the controller runs", parseNamespace, DEFAULT_CONTROLLER_NAMESPACE);
}

/** `-o`, for `command.addOption`. `printData` in data.ts prints the first two formats. */
export function outputOption(
  formats: readonly (OutputFormat | "markdown" | "csv")[] = ["json", "yaml", "wide"],
): Option {
  return new Option("-o, --output <format>", "the output format").choices(formats);
}

/** `--timeout`, for `command.addOption`. The flag's value is in milliseconds, and Infinity for 0. */
export function timeoutOption(fallback: string): Option {
  return new Option("--timeout <duration>", "how long to wait, such as 90s or 1h30m; 0 for no limit")
    .argParser(parseTimeout)
    .default(parseTimeout(fallback), fallback);
}

/** Adds examples to the help: pairs of what it does and the arguments, without the program's name. */
export function withExamples(command: Command, examples: readonly (readonly [string, string])[]): Command {
  return command.addHelpText("after", () => {
    const entries = examples.map(([purpose, args]) => `  # ${purpose}\n  ${programName(command)} ${args}`);
    return `\nExamples:\n${entries.join("\n\n")}`;
  });
}

/** `fleetwright`, or `kubectl fleetwright` when run as a plugin. */
function programName(command: Command): string {
  return command.parent ? programName(command.parent) : command.name();
}

export function parseBoolean(text: string): boolean {
  if (text !== "true" && text !== "false") throw new InvalidArgumentError("Use true or false.");
  return text === "true";
}

function parseNamespace(text: string): string {
  if (NAMESPACE_NAME.test(text)) return text;
  throw new InvalidArgumentError("Use up to 63 lower-case letters, digits and hyphens.");
}

/** The longest delay that a timer takes. */
const MAX_TIMER_MS = 2 ** 31 - 1;

function parseTimeout(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new InvalidArgumentError("Use a duration such as 90s or 5m.");
  return ms === 0 || ms > MAX_TIMER_MS ? Infinity : Math.ceil(ms);
}

const HOST = /^(\*|(\*?\.)?[\w-]+(\.[\w-]+)*(:\d+)?|\[[\da-f:.]+\]:\d+)$/;

/** `--profile-allowed-hosts`, for `command.addOption`. */
export function allowedHostsOption(description: string): Option {
  return new Option("--profile-allowed-hosts <list>", description).argParser(parseHosts);
}

export interface IdentityFlags {
  readonly workloadIdentityNamespaces?: readonly string[];
  readonly workloadIdentityEndpoints?: readonly string[];
}

/** Adds what `IdentityFlags` holds. `whose` says whose cloud token it is. */
export function withIdentityOptions(command: Command, whose: string): Command {
  const parseNamespaces = (text: string, earlier: readonly string[] = []): string[] => [
    ...earlier,
    ...entriesIn(text).map(parseNamespace),
  ];
  return command
    .option(
      "--workload-identity-namespaces <list>",
      `the namespaces whose clusters may be sent ${whose} cloud token`,
      parseNamespaces,
    )
    .option("--workload-identity-endpoints <list>", `the hosts that may be sent ${whose} cloud token`, parseHosts);
}

export function identityScopeOf(flags: IdentityFlags): IdentityScope {
  return { namespaces: flags.workloadIdentityNamespaces, endpoints: flags.workloadIdentityEndpoints };
}

function entriesIn(list: string): string[] {
  return list.split(/[\s,]+/).filter(Boolean);
}

export function parseHosts(text: string, earlier: readonly string[] = []): string[] {
  const entries = entriesIn(text.toLowerCase());
  if (entries.every((entry) => HOST.test(entry) || isIP(entry.replace(/\/\d+$/, "")))) return [...earlier, ...entries];
  throw new InvalidArgumentError("Separate entries such as charts.corp, mirror.corp:8443 and 10.1.0.0/16 with commas.");
}
