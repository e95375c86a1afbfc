import type { Logger } from "pino";
import { sha256 } from "../../api/digest.ts";
import { ReconcileError } from "../../api/failure.ts";
import { type ClusterId, clusterKey, parseClusterKey } from "../../api/identity.ts";
import { keyOf } from "../../api/object.ts";
import { namespaces, type Secret } from "../../api/resources/builtin.ts";
import type { SveltosCluster } from "../../api/resources/sveltos-cluster.ts";
import { runClusterChecks } from "../../cluster/checks.ts";
import { type Cluster, hasControlPlane, isSveltosCluster, sveltosSpecOf } from "../../cluster/cluster.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import type { Connections } from "../../cluster/connections.ts";
import { type Health, nextHealth, type ProbeResult } from "../../cluster/health.ts";
import { kubeconfigSecretOf } from "../../cluster/kubeconfigs.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { ContentCache } from "../../kube/content-cache.ts";
import { sameJson } from "../../kube/equal.ts";
import { ApiError, ConnectionError, isNotFound } from "../../kube/errors.ts";
import type { Clock } from "../../runtime/clock.ts";
import { Controller, type ControllerObserver, type Priority, type Result } from "../../runtime/controller.ts";
import { Subscriptions } from "../../runtime/subscriptions.ts";
import type { Scripts } from "../../script/scripts.ts";

export interface ProbeTimings {
  readonly healthyIntervalMs: number;
  /** After a failure that has not yet reached the cluster's threshold. */
  readonly suspectIntervalMs: number;
  readonly downIntervalMs: number;
  readonly timeoutMs: number;
}

interface Dependencies {
  readonly clusters: Pick<Clusters, "changes" | "list" | "get" | "healthOf" | "recordHealth">;
  readonly connections: Pick<Connections, "open" | "close" | "keepsOpen">;
  readonly secrets: Pick<ContentCache<Secret>, "onChange">;
  readonly scripts: Scripts;
  /** The clusters to probe and stay connected to. All by default. */
  readonly covers?: (cluster: Cluster) => boolean;
  /** Whether the process has enough to do without probes that can wait. */
  readonly isBusy: () => boolean;
  readonly timings: ProbeTimings;
  readonly clock: Clock;
  readonly log: Logger;
  readonly observer?: ControllerObserver;
}

const DEFAULT_THRESHOLD = 3;
/** Connecting to a large fleet takes seconds of CPU. Changes made while we were down get a head start on it. */
const HEAD_START_MS = 5000;
const LARGE_FLEET = 100;
/** How much less often a cluster is probed if every probe costs a handshake. */
const UNCONNECTED_FACTOR = 5;
/** The same at most, while the process is busy. Handshakes grow with the fleet, and so does the work that they slow. */
const BUSY_FACTOR = 15;

/**
 * Asks every cluster for its version, runs its checks, and keeps its health up to date.
 *
 * An API server closes a connection after 90 s without a request, and a new one costs many probes. So clusters that
 * are connected go ahead of those that are not. Otherwise a backlog would lose every connection, and never clear.
 */
export class Prober {
  readonly #controller: Controller;
  readonly #secretReaders = new Subscriptions();
  /** What we last recorded, to tell the echo of our own write from someone else's edit. */
  readonly #recorded = new Map<string, Health>();
  /** When each healthy cluster that is not kept connected last answered, unless something has cast doubt on it since. */
  readonly #answeredAt = new Map<string, number>();
  /** The connections that have been refused the cluster's identity. */
  readonly #anonymous = new WeakSet<KubeClient>();
  readonly #stopListening: () => void;

  constructor(private readonly deps: Dependencies) {
    const { clusters, secrets, clock, log, observer } = deps;
    const reconcile = (key: string, signal: AbortSignal): Promise<Result> => this.#reconcile(key, signal);
    this.#controller = new Controller({
      name: "probe",
      log,
      clock,
      concurrency: 32,
      patienceMs: 500,
      reconcile,
      observer,
    });
    clusters.changes.add((id, current, previous) => {
      if (this.#needsProbe(current, previous)) this.#enqueue(clusterKey(id), previous ? "change" : "resync");
    });
    this.#stopListening = secrets.onChange((secret) => {
      for (const key of this.#secretReaders.keysFor(secret)) this.#enqueue(key);
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  /** Probes a cluster now. */
  suspect(cluster: ClusterId): void {
    this.#enqueue(clusterKey(cluster));
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clusters, clock } = this.deps;
    const covered = clusters.list().filter((cluster) => this.#covers(cluster));
    for (const cluster of covered) this.#secretReaders.add(cluster.key, keyOf(kubeconfigSecretOf(cluster)));
    const enqueue = (keys: readonly string[]): void => {
      for (const key of keys) this.#controller.enqueue(key, "resync");
    };
    const usable = covered.filter(({ obstacle }) => !obstacle).map(({ key }) => key);
    const unusable = covered.filter(({ obstacle }) => obstacle).map(({ key }) => key);
    const isLarge = usable.length > LARGE_FLEET;
    enqueue(isLarge ? unusable : [...unusable, ...usable]);
    const cancel = clock.after(HEAD_START_MS, () => enqueue(isLarge ? usable : []));
    await this.#controller.run(signal);
    cancel();
    this.#stopListening();
  }

  #enqueue(key: string, priority?: Priority): void {
    this.#answeredAt.delete(key);
    this.#controller.enqueue(key, priority);
  }

  /** A probe that comes early was asked for while the last one ran. */
  #canWait(key: string): boolean {
    const { clock, timings, isBusy } = this.deps;
    const intervals = (clock.now() - (this.#answeredAt.get(key) ?? -Infinity)) / timings.healthyIntervalMs;
    return intervals >= 1 && intervals < BUSY_FACTOR && isBusy();
  }

  #covers(cluster: Cluster | undefined): boolean {
    return cluster !== undefined && !cluster.hasAgent && (this.deps.covers?.(cluster) ?? true);
  }

  #needsProbe(current: Cluster | undefined, previous: Cluster | undefined): boolean {
    if (!current || !this.#covers(current)) return this.#covers(previous);
    return (
      !this.#covers(previous) ||
      current.uid !== previous?.uid ||
      current.object.metadata.generation !== previous.object.metadata.generation ||
      !sameJson(this.deps.clusters.healthOf(current), this.#recorded.get(current.key))
    );
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<Result> {
    const { clusters, connections, timings, clock } = this.deps;
    if (this.#canWait(key)) return { requeueAfterMs: timings.healthyIntervalMs };
    this.#answeredAt.delete(key);
    const id = parseClusterKey(key);
    const cluster = clusters.get(id);
    this.#secretReaders.clear(key);
    if (!cluster || !this.#covers(cluster) || !(isSveltosCluster(cluster.object) || hasControlPlane(cluster.object))) {
      this.#recorded.delete(key);
      return connections.close(id);
    }

    this.#secretReaders.add(key, keyOf(kubeconfigSecretOf(cluster)));
    const { result, client } = await this.#probe(cluster);
    if (signal.aborted) return;

    const threshold = sveltosSpecOf(cluster)?.consecutiveFailureThreshold;
    const health = nextHealth(clusters.healthOf(cluster), result, threshold ?? DEFAULT_THRESHOLD);
    this.#recorded.set(key, health);
    try {
      await clusters.recordHealth(cluster, health);
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }

    if (!client) return { requeueAfterMs: retryMsOf(result, health, timings) };
    if (connections.keepsOpen(client)) return { requeueAfterMs: timings.healthyIntervalMs, priority: "change" };
    this.#answeredAt.set(key, clock.now());
    return { requeueAfterMs: timings.healthyIntervalMs * UNCONNECTED_FACTOR };
  }

  /**
   * With the client, if it got an answer. Throws only if the management cluster failed us, which says nothing about
   * this cluster.
   */
  async #probe(cluster: Cluster): Promise<{ readonly result: ProbeResult; readonly client?: KubeClient }> {
    const sveltos = isSveltosCluster(cluster.object) ? cluster.object : undefined;
    try {
      const connection = await this.deps.connections.open(cluster);
      const { client } = connection;
      const version = await client.version({ timeoutMs: this.deps.timings.timeoutMs }).catch(asUnreachable);
      const endpoint = sha256(client.server).slice(0, 12);
      const known = this.deps.clusters.healthOf(cluster);
      const checks = runClusterChecks(connection, this.deps.scripts, sveltos?.spec, known.ready === true);
      const failure = await checks.catch(asUnreachable);
      if (failure) return { result: { type: "failed", failure } };
      // Only an outage or a new address can have put another cluster in its place.
      const isSame = known.endpoint === endpoint && !known.connectionFailures;
      const clusterID = (isSame ? known.clusterID : undefined) ?? (await this.#identify(client));
      const warning = sveltos && warningFor(sveltos);
      return { result: { type: "answered", version, endpoint, clusterID, warning }, client };
    } catch (error) {
      if (error instanceof ReconcileError) return { result: { type: "failed", failure: error } };
      throw error;
    }
  }

  /** Undefined where the kubeconfig may not read it, which leaves the address to go by. */
  async #identify(client: KubeClient): Promise<string | undefined> {
    if (this.#anonymous.has(client)) return undefined;
    const options = { metadataOnly: true, timeoutMs: this.deps.timings.timeoutMs };
    try {
      return (await client.get(namespaces, { name: "kube-system" }, options)).metadata.uid;
    } catch (error) {
      if (error instanceof ApiError && error.code === 403) this.#anonymous.add(client);
      return undefined;
    }
  }
}

/** A Pod that restarts fails a check for some seconds, which must not use up the threshold. */
function retryMsOf(result: ProbeResult, { ready, connectionStatus }: Health, timings: ProbeTimings): number {
  if (connectionStatus === "Down") return timings.downIntervalMs;
  const isCheck = result.type === "failed" && result.failure.reason === "ClusterCheckFailed";
  return isCheck && ready ? timings.healthyIntervalMs : timings.suspectIntervalMs;
}

/** The cluster works until its token runs out, so this only warns. */
function warningFor({ status: { tokenRenewalFailure, tokenExpiresAt } = {} }: SveltosCluster): string | undefined {
  const expiry = tokenExpiresAt ? `, and expires at ${tokenExpiresAt}` : "";
  return tokenRenewalFailure && `the token is not being renewed${expiry}: ${tokenRenewalFailure}`;
}

function asUnreachable(error: unknown): never {
  if (!(error instanceof ApiError || error instanceof ConnectionError)) throw error;
  const message = error instanceof ApiError ? `the cluster answered ${error.code}: ${error.message}` : error.message;
  throw new ReconcileError("ClusterUnreachable", message, { cause: error });
}
