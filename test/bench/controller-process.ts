/** The built controller as a process of its own, under its ServiceAccount. */
import { writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { findContentTools } from "../../src/sandbox/binaries.ts";
import { poll } from "../../src/sandbox/poll.ts";
import { loopback, reservePort } from "../../src/sandbox/ports.ts";
import { packagePath } from "../../src/sandbox/shipped.ts";
import { withProcess } from "./process.ts";
import type { Testbed } from "./testbed.ts";

export interface ControllerOptions {
  /** False starts the work as soon as the process exists. */
  readonly awaitReady?: boolean;
  /** Serves metrics on this address. */
  readonly diagnostics?: string;
}

/** Runs `work` once the controller is ready. If either fails, the error quotes the controller's log. */
export async function withController<R>(
  bed: Testbed,
  work: (pid: number) => Promise<R>,
  { awaitReady = true, diagnostics = "0" }: ControllerOptions = {},
): Promise<R> {
  const { namespace, token } = bed.installation;
  const { cpuProf } = bed.settings;
  const kubeconfig = join(bed.directory, "controller.kubeconfig");
  await writeFile(kubeconfig, bed.management.kubeconfig({ token }), { mode: 0o600 });
  const { helm, kustomize } = await findContentTools();
  const env = { ...process.env, PATH: [dirname(helm), dirname(kustomize), process.env.PATH].join(delimiter) };
  const port = await reservePort();
  const health = `${loopback}:${port.number}`;
  const args = [
    ...(cpuProf ? ["--cpu-prof", `--cpu-prof-dir=${cpuProf}`] : []),
    packagePath("dist/cli/main.js"),
    "controller",
    `--kubeconfig=${kubeconfig}`,
    `--namespace=${namespace}`,
    "--no-leader-elect",
    `--health-addr=${health}`,
    `--diagnostics-address=${diagnostics}`,
  ];
  // A profile is written only on a clean exit.
  const stopWith = cpuProf ? "SIGTERM" : "SIGKILL";
  try {
    return await withProcess(
      { label: "the controller", command: process.execPath, args, env, stopWith },
      async (pid) => {
        if (awaitReady) await poll(() => expectReady(health), { timeoutMs: 120_000 });
        return work(pid);
      },
    );
  } finally {
    port.release();
  }
}

async function expectReady(address: string): Promise<void> {
  const response = await fetch(`http://${address}/readyz`);
  const body = await response.text();
  if (!response.ok) throw new Error(`/readyz answers ${body}`);
}
