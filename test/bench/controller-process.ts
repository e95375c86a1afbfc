/** The built controller as a process of its own, under its ServiceAccount. */
import { writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { findContentTools } from "../../src/sandbox/binaries.ts";
import { poll } from "../../src/sandbox/poll.ts";
import { loopback, reservePort } from "../../src/sandbox/ports.ts";
import { packagePath } from "../../src/sandbox/shipped.ts";
import { type Running, withProcess } from "./process.ts";
import { ownLabel } from "./results.ts";
import type { Testbed } from "./testbed.ts";

/** Ours or a peer, while it runs. */
export interface Controller extends Running {
  readonly label: string;
  /** Reads one of our metrics. A peer has none. */
  readonly metric?: (name: string) => Promise<number>;
}

/** Runs `work` once the controller is ready, or as soon as the process exists. */
export async function withController<R>(
  bed: Testbed,
  work: (controller: Required<Controller>) => Promise<R>,
  { awaitReady = true } = {},
): Promise<R> {
  const { namespace, token } = bed.installation;
  const { cpuProf, logs = bed.directory } = bed.settings;
  const kubeconfig = join(bed.directory, "controller.kubeconfig");
  await writeFile(kubeconfig, bed.management.kubeconfig({ token }), { mode: 0o600 });
  const { helm, kustomize } = await findContentTools();
  const env = { ...process.env, PATH: [dirname(helm), dirname(kustomize), process.env.PATH].join(delimiter) };
  const ports = [await reservePort(), await reservePort()];
  const [health, diagnostics] = ports.map(({ number }) => `${loopback}:${number}`) as [string, string];
  const args = [
    // What Node allows itself in a container with the shipped limit of 1 GiB.
    "--max-old-space-size=512",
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
    const program = { label: ownLabel, command: process.execPath, args, env, stopWith } as const;
    return await withProcess(program, logs, async (running) => {
      if (awaitReady) await poll(() => expectReady(health), { timeoutMs: 120_000 });
      return work({ ...running, label: ownLabel, metric: (name) => metricAt(diagnostics, name) });
    });
  } finally {
    for (const port of ports) port.release();
  }
}

async function metricAt(address: string, name: string): Promise<number> {
  const page = await (await fetch(`http://${address}/metrics`)).text();
  const value = new RegExp(`^${name} (\\S+)$`, "m").exec(page)?.[1];
  if (!value) throw new Error(`the controller's metrics lack ${name}`);
  return Number(value);
}

async function expectReady(address: string): Promise<void> {
  const response = await fetch(`http://${address}/readyz`);
  const body = await response.text();
  if (!response.ok) throw new Error(`/readyz answers ${body}`);
}
