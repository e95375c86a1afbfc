import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "prom-client";
import { onTraffic } from "../kube/traffic.ts";
import type { ControllerObserver, ObservedController, ReconcileOutcome } from "./controller.ts";
import { exposition, type Family } from "./exposition.ts";
import type { Reply, Routes } from "./http-server.ts";

/** What only the leader knows. */
interface FleetSeries {
  readonly overview: readonly Family[];
  /** These grow with the number of clusters. */
  readonly perCluster: readonly Family[];
}

const SECONDS = [0.01, 0.05, 0.25, 1, 5, 30, 120, 600];

/** Prometheus metrics for the process and its controllers, under the names that controller-runtime's dashboards use. */
export class Metrics implements ControllerObserver {
  readonly registry = new Registry();
  readonly routes: Routes = new Map([
    ["/metrics", () => this.#scrape(["overview", "perCluster"])],
    ["/metrics/overview", () => this.#scrape(["overview"])],
  ]);
  readonly #controllers = new Set<ObservedController>();
  #fleet: FleetSeries | undefined;
  #shards: FleetSeries | undefined;

  readonly #leader = new Gauge({
    name: "fleetwright_leader",
    help: "1 while this replica is the one that reconciles.",
    registers: [this.registry],
  });
  readonly #depth = new Gauge({
    name: "workqueue_depth",
    help: "Keys that are waiting for a reconcile.",
    labelNames: ["name"],
    registers: [this.registry],
    collect: () => {
      // Each shard has a queue of its own under the same name.
      this.#depth.reset();
      for (const { name, depth } of this.#controllers) this.#depth.inc({ name }, depth);
    },
  });
  readonly #reconciles = new Counter({
    name: "controller_runtime_reconcile_total",
    help: "Reconciles that have ended, by result.",
    labelNames: ["controller", "result"],
    registers: [this.registry],
  });
  readonly #errors = new Counter({
    name: "controller_runtime_reconcile_errors_total",
    help: "Reconciles that ended in an error.",
    labelNames: ["controller"],
    registers: [this.registry],
  });
  readonly #waits = new Histogram({
    name: "workqueue_queue_duration_seconds",
    help: "How long a key waited for its reconcile.",
    labelNames: ["name"],
    buckets: SECONDS,
    registers: [this.registry],
  });
  readonly #durations = new Histogram({
    name: "controller_runtime_reconcile_time_seconds",
    help: "How long a reconcile took.",
    labelNames: ["controller"],
    buckets: SECONDS,
    registers: [this.registry],
  });
  readonly #requests = new Counter({
    name: "fleetwright_api_requests_total",
    help: "Requests to API servers, by HTTP status, or none if no answer came.",
    labelNames: ["target", "verb", "code"],
    registers: [this.registry],
  });
  readonly #conflicts = new Counter({
    name: "fleetwright_api_conflicts_total",
    help: "Writes that were refused because another had come first.",
    labelNames: ["target"],
    registers: [this.registry],
  });
  readonly #watchRestarts = new Counter({
    name: "fleetwright_watch_restarts_total",
    help: "Watches that ended, or failed to open, while they were still wanted.",
    labelNames: ["target", "cause"],
    registers: [this.registry],
  });

  constructor() {
    collectDefaultMetrics({ register: this.registry });
  }

  onStart(controller: ObservedController): void {
    this.#controllers.add(controller);
    // A counter that first appears at 1 shows no increase, and the first error would raise no alert.
    this.#errors.inc({ controller: controller.name }, 0);
  }

  onStop(controller: ObservedController): void {
    this.#controllers.delete(controller);
  }

  onTake(name: string, waitedMs: number): void {
    this.#waits.observe({ name }, seconds(waitedMs));
  }

  onReconcile(controller: string, outcome: ReconcileOutcome, tookMs: number): void {
    this.#durations.observe({ controller }, seconds(tookMs));
    this.#reconciles.inc({ controller, result: outcome === "retry" ? "requeue" : outcome });
    if (outcome === "error") this.#errors.inc({ controller });
  }

  /** Counts the process's API requests until the function returned is called. Any other server is a workload's. */
  countTraffic(managementServer: string): () => void {
    for (const target of ["management", "workload"]) {
      this.#conflicts.inc({ target }, 0);
      for (const cause of ["closed", "expired", "error"]) this.#watchRestarts.inc({ target, cause }, 0);
    }
    return onTraffic((event) => {
      const target = event.server === managementServer ? "management" : "workload";
      if (event.type === "watchEnd") return this.#watchRestarts.inc({ target, cause: event.cause });
      this.#requests.inc({ target, verb: event.verb, code: event.code ?? "none" });
      if (event.code === 409) this.#conflicts.inc({ target });
    });
  }

  /** Undefined once this replica no longer leads: its caches then go stale, and another reports on the fleet. */
  lead(fleet: FleetSeries | undefined): void {
    this.#fleet = fleet;
    this.#leader.set(fleet ? 1 : 0);
    if (!fleet && !this.#shards) this.#controllers.clear();
  }

  /** What this replica reports on the shards that it holds, leader or not. */
  deploy(shards: FleetSeries | undefined): void {
    this.#shards = shards;
  }

  #scrape(parts: readonly (keyof FleetSeries)[]): Reply {
    const families = parts.flatMap((part) => [...(this.#fleet?.[part] ?? []), ...(this.#shards?.[part] ?? [])]);
    return { status: 200, body: this.#text(families), contentType: this.registry.contentType };
  }

  async *#text(families: readonly Family[]): AsyncGenerator<string> {
    yield await this.registry.metrics();
    yield* exposition(families);
  }
}

/** The system's time can be set back in the middle of a measurement. */
function seconds(ms: number): number {
  return Math.max(ms, 0) / 1000;
}
