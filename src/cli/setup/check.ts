/** `fleetwright check`. */
import { withClient } from "../common/connect.ts";
import { printData } from "../common/data.ts";
import { CliError, explain } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import type { GlobalFlags } from "../common/options.ts";
import { type Output, paint } from "../common/output.ts";
import {
  checkBinaries,
  checkClusters,
  checkController,
  checkCrds,
  checkManagers,
  checkProfiles,
  checkRights,
  type Finding,
} from "./findings.ts";
import { locateInstallation } from "./installation.ts";

export interface CheckFlags extends GlobalFlags {
  readonly output?: "json" | "yaml";
}

type NamedFinding = Finding & { readonly check: string };

const CHECKS = {
  CRDs: checkCrds,
  Controller: checkController,
  Managers: checkManagers,
  RBAC: checkRights,
  Binaries: checkBinaries,
  Clusters: checkClusters,
  Profiles: checkProfiles,
};
const STYLES = { ok: "green", warning: "yellow", failed: "red" } as const;
const DETAILS_SHOWN = 20;

export async function runCheck(flags: CheckFlags, io: Io): Promise<void> {
  const findings = await withClient(flags, io, async (client): Promise<NamedFinding[]> => {
    const message = `${client.server} runs Kubernetes ${await client.version()}`;
    const subject = { ...(await locateInstallation(client, flags)), client, io };
    const found = await Promise.all(
      Object.entries(CHECKS).map(async ([check, run]) => ({ check, ...(await run(subject).catch(unanswered)) })),
    );
    io.signal.throwIfAborted();
    return [{ check: "Server", result: "ok", message }, ...found];
  });
  if (flags.output)
    printData(io.out, flags.output, {
      checks: findings.map((finding) => ({ ...finding, details: finding.details ?? [] })),
    });
  else for (const finding of findings) print(io.out, finding);
  if (findings.some(({ result }) => result === "failed")) throw new CliError("");
}

function unanswered(error: unknown): Finding {
  return { result: "failed", message: `cannot be checked: ${explain(error)}` };
}

function print(out: Output, { check, result, message, details = [] }: NamedFinding): void {
  out.line(paint(STYLES[result], result.padEnd(9)), paint("bold", check.padEnd(12)), message);
  const more =
    details.length > DETAILS_SHOWN ? [`and ${details.length - DETAILS_SHOWN} more; -o yaml lists them all`] : [];
  for (const line of [...details.slice(0, DETAILS_SHOWN), ...more]) out.line(" ".repeat(23), line);
}
