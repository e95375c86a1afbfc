/** The clusters and the controller that the demo runs on. */
import { installFleetwright, registerCluster } from "../../sandbox/install.ts";
import type { ApiServer, Sandbox } from "../../sandbox/sandbox.ts";
import { runStandIn } from "../../sandbox/stand-in.ts";
import { type Output, paint, type Span, tabulate } from "../common/output.ts";
import type { DemoController } from "./controller.ts";

interface Surroundings {
  readonly sandbox: Sandbox;
  readonly controller: DemoController;
  readonly out: Printer;
  readonly signal: AbortSignal;
}

export interface DemoFleet extends Surroundings {
  readonly management: ApiServer;
  readonly workloads: readonly ApiServer[];
}

export const fleetNamespace = "default";

const clusters = [
  { name: "oslo", env: "production" },
  { name: "lima", env: "production" },
  { name: "pune", env: "staging" },
] as const;

export async function startFleet(surroundings: Surroundings): Promise<DemoFleet> {
  const { sandbox, controller, out, signal } = surroundings;
  out.heading("Start a management cluster and three workload clusters");
  const [management, workloads] = await Promise.all([
    sandbox.startApiServer("management"),
    Promise.all(clusters.map(async ({ name, env }) => ({ env, server: await sandbox.startApiServer(name) }))),
  ]);
  out.done(`Four real API servers are up, on Kubernetes ${await management.client.version()}`);

  for (const server of [management, ...workloads.map((workload) => workload.server)]) {
    void runStandIn(server, { log: controller.log.child({ standIn: server.name }), signal });
  }
  out.done("They have no kubelet, so the demo stands in: it reports every workload as ready, and runs no container");

  const { namespace, token } = await installFleetwright(management);
  await controller.start(management.kubeconfig({ token }), namespace);
  out.done("Fleetwright is installed, and running under its ServiceAccount");

  for (const { env, server } of workloads) {
    await registerCluster(management.client, {
      namespace: fleetNamespace,
      name: server.name,
      labels: { env },
      kubeconfig: server.kubeconfig(),
    });
  }
  out.done(`Registered ${clusters.map(({ name }) => name).join(", ")}`);
  return { ...surroundings, management, workloads: workloads.map(({ server }) => server) };
}

/** Headings, and indented steps with their times. */
export class Printer {
  #stepBegan = performance.now();

  constructor(private readonly output: Output) {}

  heading(text: string): void {
    this.#stepBegan = performance.now();
    this.output.lines([[], [paint("bold", text)]]);
  }

  line(...spans: readonly Span[]): void {
    this.output.line("  ", ...spans);
  }

  command(text: string): void {
    this.line(paint("cyan", `$ ${text}`));
  }

  progress(text: string): void {
    this.line(paint("dim", `· ${text}`));
  }

  /** Adds the time since the heading, or since the last step done under it. */
  done(text: string): void {
    const seconds = ((performance.now() - this.#stepBegan) / 1000).toFixed(1);
    this.#stepBegan = performance.now();
    this.line(paint("green", "✓"), ` ${text} `, paint("dim", `(${seconds} s)`));
  }

  table(header: readonly string[], rows: readonly (readonly Span[])[]): void {
    for (const spans of [[], ...tabulate(header, rows)]) this.line(...spans);
  }
}
