import { isIP } from "node:net";
import { InvalidArgumentError, Option } from "commander";

const HOST = /^(\*|(\*?\.)?[\w-]+(\.[\w-]+)*(:\d+)?|\[[\da-f:.]+\]:\d+)$/;

/** `--profile-allowed-hosts`, for `command.addOption`. */
export function allowedHostsOption(description: string): Option {
  return new Option("--profile-allowed-hosts <list>", description).argParser(parseHosts);
}

export function parseHosts(text: string, earlier: readonly string[] = []): string[] {
  const entries = text
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);
  if (entries.every((entry) => HOST.test(entry) || isIP(entry.replace(/\/\d+$/, "")))) return [...earlier, ...entries];
  throw new InvalidArgumentError("Separate entries such as charts.corp, mirror.corp:8443 and 10.1.0.0/16 with commas.");
}
