/** `fleetwright demo`: a small real fleet on this machine, from nothing to converged and back to nothing. */
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { constants } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { Readable } from "node:stream";
import { findBinaries, findContentTools } from "../sandbox/binaries.ts";
import { sandboxKubeconfig } from "../sandbox/kubeconfig.ts";
import { Sandbox } from "../sandbox/sandbox.ts";
import { packagePath } from "../sandbox/shipped.ts";
import type { Io } from "./common/io.ts";
import { DEFAULT_CONTROLLER_NAMESPACE } from "./common/options.ts";
import { paint } from "./common/output.ts";
import { DemoController } from "./demo/controller.ts";
import { prepareForUser, scenes } from "./demo/scenes.ts";
import { Printer, type DemoFleet, startFleet } from "./demo/fleet.ts";
import { runUi } from "./ui/run.ts";

export interface DemoOptions {
  /** Leaves the fleet running after the last scene, until interrupted. */
  readonly keep: boolean;
}

const stopSignals = ["SIGINT", "SIGTERM"] as const;

export async function runDemo({ keep }: DemoOptions, io: Io): Promise<void> {
  const out = new Printer(io.out);
  const onInstall = (message: string): void => out.heading(message);
  const binaries = await findBinaries({ onInstall });
  const tools = await findContentTools({ onInstall });
  const sandbox = await Sandbox.start({ binaries });
  const controller = new DemoController(sandbox.directory, tools);

  const interruption = new AbortController();
  const interrupt = (name: NodeJS.Signals): void => interruption.abort(name);
  // Not `once`: npm passes Ctrl-C on, so it arrives twice.
  for (const name of stopSignals) process.on(name, interrupt);
  const ended = new AbortController();
  const signal = AbortSignal.any([interruption.signal, controller.crashed, ended.signal]);
  const aborted = once(signal, "abort");

  let isHandedOver = false;
  const perform = async (): Promise<void> => {
    const fleet = await startFleet({ sandbox, controller, out, signal });
    for (const scene of scenes) await scene(fleet);
    if (!keep) return;
    await prepareForUser(fleet);
    await invite(fleet, io, () => (isHandedOver = true));
  };
  try {
    // Starting a server cannot be cancelled, but stopping the sandbox ends it.
    await Promise.race([perform(), aborted]);
    signal.throwIfAborted();
    controller.crashed.throwIfAborted();
  } catch (error) {
    if (!interruption.signal.aborted) throw await controller.explain(error);
    // Once the fleet is the user's, Ctrl-C is how the demo is meant to end.
    if (!isHandedOver) process.exitCode = 128 + constants.signals[interruption.signal.reason as NodeJS.Signals];
  } finally {
    ended.abort();
    out.heading("Clean up");
    await controller.stop();
    await sandbox.stop();
    out.done("Stopped every server and removed its files");
    for (const name of stopSignals) process.off(name, interrupt);
  }
}

/** Hands the running fleet over to the user, and serves its dashboard until the end. */
async function invite(fleet: DemoFleet, io: Io, onReady: () => void): Promise<void> {
  const { sandbox, controller, management, workloads, out, signal } = fleet;
  const kubeconfig = join(sandbox.directory, "kubeconfig");
  await writeFile(kubeconfig, sandboxKubeconfig([management, ...workloads]), { mode: 0o600 });
  const onPath = process.env.PATH?.split(delimiter) ?? [];
  const { helm, kustomize } = controller.tools;
  const directories = new Set([sandbox.binaries.kubectl, helm, kustomize].map((program) => dirname(program)));
  const missing = [...directories].filter((directory) => !onPath.includes(directory));

  out.heading("The fleet is yours. In another terminal:");
  const commands = [
    `export KUBECONFIG=${quote(kubeconfig)}`,
    ...(missing.length === 0 ? [] : [`export PATH=${missing.map(quote).join(":")}:"$PATH"`]),
    "kubectl get sveltosclusters,clusterprofiles,clustersummaries",
    `node ${quote(packagePath("dist/cli/main.js"))} status`,
    "kubectl edit configmap baseline",
    "kubectl --context oslo --namespace storefront get configmap settings --output yaml",
    `tail -f ${quote(controller.logPath)}`,
  ];
  for (const command of commands) out.line(paint("cyan", command));
  out.line();
  out.line("What you deploy is reported as ready by the demo's stand-in for the kubelet. No container runs.");
  const showLink = (link: string, isFirst: boolean): void => {
    out.line(isFirst ? "The dashboard is at " : "For another browser: ", paint("cyan", link));
    if (!isFirst) return;
    onReady();
    out.line("Press Ctrl-C here to stop.");
  };
  // Spreading `io` would read its own `signal`, after which Ctrl-C ends the process before the demo has cleaned up.
  const own = { out: io.out, err: io.err, env: io.env, stdin: Readable.from([]), isTerminal: false, signal };
  await runUi({ kubeconfig, port: 0, controllerNamespace: DEFAULT_CONTROLLER_NAMESPACE }, own, showLink);
}

function quote(path: string): string {
  return /^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", `'\\''`)}'`;
}
