/**
 * The fixture of product tests: a running controller, its clusters, and a proxy on every path between them.
 *
 *     const fleet = await startFleet({ clusters: { oslo: { env: "prod" }, lima: {} } });
 *     const source = await fleet.putSource("web", fleet.configMap("settings", { colour: "red" }));
 *     await fleet.applyProfile("web", { policyRefs: [source] }, { select: { env: "prod" } });
 *     await fleet.ready("web");
 *     expect(await fleet.cluster("oslo").names("ConfigMap")).toEqual(["settings"]);
 *
 * The management server is swept after each test, so profiles may have plain names, and a test has one fleet.
 * Workload servers are not swept: deploy into `fleet.target`, and give cluster-scoped objects a unique name.
 */
import type { Reason } from "../../src/api/conditions.ts";
import { type ClusterId, describeProfile, pairOf, profileKey } from "../../src/api/identity.ts";
import { configurationName } from "../../src/api/names.ts";
import { apiVersionOf, type Manifest, type StringMap } from "../../src/api/object.ts";
import { type ClusterConfiguration, clusterConfigurations } from "../../src/api/resources/cluster-configuration.ts";
import { clusterSummaries, type ClusterSummary } from "../../src/api/resources/cluster-summary.ts";
import type { Profile } from "../../src/api/resources/profile.ts";
import { events, type KubeEvent } from "../../src/runtime/events.ts";
import { Admin } from "./admin.ts";
import { cleanUp } from "./cleanup.ts";
import { cli } from "./cli.ts";
import { eventually, patienceMs } from "./eventually.ts";
import type { TestAgent } from "./fleet/agent.ts";
import type { TestCluster } from "./fleet/cluster.ts";
import { type ClusterOptions, TestClusters } from "./fleet/clusters.ts";
import { type ControllerOptions, TestController } from "./fleet/controller.ts";
import { grantLocal, revokeLocal } from "./fleet/local.ts";
import { hasReason, idOf, type ProfileOptions, type ProfileRef, readyCondition, typeOf } from "./fleet/profile.ts";
import { assertSettled } from "./fleet/settled.ts";
import { type Content, sourceManifest, type SourceOptions, type SourceRef } from "./fleet/sources.ts";
import { sweep } from "./fleet/sweep.ts";
import { kubectl } from "./kubectl.ts";
import { Logs } from "./logs.ts";
import { configMap } from "./manifests.ts";
import { type ApiServer, type Management, management, workloadServer } from "./planes.ts";
import { FaultProxy } from "./proxy.ts";
import { uniqueName } from "./unique-name.ts";

export { readyCondition };

export interface FleetOptions {
  /** Names and labels. The first three are on different API servers, and a fourth shares with the first. */
  readonly clusters?: Readonly<Record<string, StringMap>>;
  readonly controller?: ControllerOptions;
  /** Gives each cluster an agent. The project `pull` sets this for the tests that it runs again. */
  readonly pull?: boolean;
  /** False leaves the controller for the test to start. Otherwise it is ready and has probed the clusters. */
  readonly start?: boolean;
  /** From `privateManagement()`, for a test that damages it. It is not swept. */
  readonly management?: Management;
  /** Grants the controller the rights of config/overlays/local until the test ends. */
  readonly local?: boolean;
  /** Otherwise a line logged at error level fails the test. */
  readonly allowErrorLogs?: boolean;
  /** Otherwise a 403 from the management server fails the test, as a gap in our RBAC. */
  readonly allowForbidden?: boolean;
}

export async function startFleet(options: FleetOptions = {}): Promise<Fleet> {
  const clusters = Object.entries(options.clusters ?? {});
  // Asked for together, so that servers that are not yet running start side by side.
  const [plane] = await Promise.all([options.management ?? management(), ...clusters.map((_, i) => workloadServer(i))]);
  const fleet = new Fleet(plane, await FaultProxy.start(plane.server), options);
  await fleet.admin.createNamespace();
  if (options.local) await grantLocal(plane);
  const added = await Promise.all(clusters.map(([name, labels]) => fleet.addCluster(name, labels)));
  if (options.start === false) return fleet;
  await fleet.start();
  await Promise.all(added.map((cluster) => cluster.probed()));
  return fleet;
}

export class Fleet {
  /** On the management server: where clusters, sources and Profiles go. */
  readonly namespace = uniqueName("fleet");
  /** On the workload servers: a namespace for deployed objects, which does not exist yet. */
  readonly target = uniqueName("target");
  /** Every cluster of this fleet has these labels. */
  readonly labels: StringMap = { fleet: this.namespace };
  readonly logs = new Logs();
  /** The management server, in this fleet's namespace. */
  readonly admin: Admin;
  readonly controller: TestController;
  readonly #controllers: TestController[] = [];
  readonly #clusters: TestClusters;
  readonly #namespaces = new Set([this.namespace]);
  #isClosed = false;

  constructor(
    readonly management: Management,
    /** The controller's way to the management server. */
    readonly proxy: FaultProxy,
    private readonly options: FleetOptions,
  ) {
    this.admin = new Admin(management.server.client, this.namespace);
    this.#clusters = new TestClusters(this.admin, this.labels, this.target, {
      management,
      logs: this.logs,
      options: options.controller ?? {},
    });
    this.controller = new TestController(proxy, management, this.logs, options.controller ?? {});
    this.#controllers.push(this.controller);
    cleanUp(() => this.close());
  }

  start(options?: ControllerOptions): Promise<void> {
    return this.controller.start(options);
  }

  /** A clean shutdown, which writes the counts of repeated Events that were held back. */
  stop(): Promise<void> {
    return this.controller.stop();
  }

  async restart(options?: ControllerOptions): Promise<void> {
    await this.stop();
    await this.start(options);
  }

  /** A crash: nothing more reaches any server. Other controllers lose their workload connections for a moment. */
  kill(controller = this.controller): Promise<void> {
    return controller.kill(this.#clusters.proxies.filter((proxy) => !this.agents.some(({ own }) => own === proxy)));
  }

  get agents(): readonly TestAgent[] {
    return this.#clusters.agents;
  }

  /** Starts another replica, with its own proxy to the management server. It shares `logs`. */
  async addController(options: ControllerOptions = {}): Promise<TestController> {
    const proxy = await FaultProxy.start(this.management.server);
    const controller = new TestController(proxy, this.management, this.logs, {
      ...this.options.controller,
      ...options,
    });
    this.#controllers.push(controller);
    await controller.start();
    return controller;
  }

  cluster(name: string): TestCluster {
    return this.#clusters.get(name);
  }

  addCluster(name: string, labels: StringMap = {}, options: ClusterOptions = {}): Promise<TestCluster> {
    if (options.namespace) this.#namespaces.add(options.namespace);
    const { pull = process.env.FLEET_MODE === "pull" } = this.options;
    return this.#clusters.add(name, labels, { pull, ...options });
  }

  /** `cluster-000` and onwards. They share three proxies and three servers, and so the objects deployed there. */
  addClusters(count: number, labels: StringMap = {}, prefix = "cluster"): Promise<TestCluster[]> {
    return this.#clusters.addMany(count, labels, prefix);
  }

  /** A proxy to the next workload server, for a cluster that the test registers itself. */
  startProxy(server?: ApiServer): Promise<FaultProxy> {
    return this.#clusters.startProxy(server);
  }

  /** A manifest to deploy, in the target namespace. */
  configMap(name: string, data: StringMap = {}): Manifest {
    return configMap(name, data, this.target);
  }

  /** Creates or replaces a source, and returns its entry for `policyRefs`. */
  async putSource(name: string, content: Content, options: SourceOptions = {}): Promise<SourceRef> {
    const ref = { kind: options.kind ?? "ConfigMap", namespace: options.namespace ?? this.namespace, name };
    this.#namespaces.add(ref.namespace);
    await this.admin.apply(sourceManifest(ref, content, options));
    return ref;
  }

  /** Creates a profile or replaces its spec. Without `clusterSelector` or `clusterRefs` it selects this fleet. */
  applyProfile(name: string, spec: object = {}, options: ProfileOptions = {}): Promise<Profile> {
    const { kind = "ClusterProfile", namespace, labels, annotations, select } = options;
    const selection = "clusterRefs" in spec ? {} : { clusterSelector: { matchLabels: { ...this.labels, ...select } } };
    return this.admin.apply<Profile>({
      apiVersion: apiVersionOf(typeOf({ kind })),
      kind,
      metadata: { name, namespace, labels, annotations },
      spec: { ...selection, ...spec },
    });
  }

  /** A source and a profile that names it, both called `name`. */
  async deploy(name: string, content: Content, spec: object = {}, options?: ProfileOptions): Promise<Profile> {
    const source = await this.putSource(name, content, { namespace: options?.namespace });
    return this.applyProfile(name, { policyRefs: [source], ...spec }, options);
  }

  profile(profile: ProfileRef): Promise<Profile> {
    const id = idOf(profile);
    return this.admin.get(typeOf(id), id.name, id.namespace);
  }

  /** A merge patch of the whole object, such as `{ spec: { syncMode: "OneTime" } }`. */
  editProfile(profile: ProfileRef, patch: object): Promise<Profile> {
    const id = idOf(profile);
    return this.admin.patch(typeOf(id), id.name, patch, id.namespace);
  }

  async deleteProfile(profile: ProfileRef, { wait = true } = {}): Promise<void> {
    const id = idOf(profile);
    await this.admin.delete(typeOf(id), id.name, id.namespace);
    if (wait) await this.gone(profile);
  }

  gone(profile: ProfileRef): Promise<void> {
    const id = idOf(profile);
    return this.#explained(this.admin.gone(typeOf(id), id.name, id.namespace));
  }

  /**
   * Waits for `Ready=True` at the current generation. Editing a source or a cluster leaves the generation as it
   * is, so the old result would pass: call `settled` first, or wait for the change itself.
   */
  ready(profile: ProfileRef): Promise<Profile> {
    return this.until(profile, "Ready", (current) => readyCondition(current)?.status === "True");
  }

  /** Waits for this reason at the current generation, and returns the `Ready` condition that gives it. */
  async reason(profile: ProfileRef, reason: Reason) {
    return readyCondition(await this.until(profile, reason, (current) => hasReason(current, reason)))!;
  }

  until(profile: ProfileRef, description: string, holds: (profile: Profile) => boolean): Promise<Profile> {
    const check = async (): Promise<Profile> => {
      const current = await this.profile(profile);
      if (holds(current)) return current;
      const state = JSON.stringify({ generation: current.metadata.generation, status: current.status }, null, 2);
      throw new Error(`${describeProfile(idOf(profile))} never reached ${description}: ${state}`);
    };
    return this.#explained(eventually(check));
  }

  /** Every summary, or those of one profile. */
  async summaries(profile?: ProfileRef): Promise<ClusterSummary[]> {
    const { items } = await this.admin.client.list(clusterSummaries);
    return items.filter((summary) => {
      const owner = pairOf(summary)?.profile;
      return !profile || (owner && profileKey(owner) === profileKey(idOf(profile)));
    });
  }

  async summary(profile: ProfileRef, cluster: string): Promise<ClusterSummary | undefined> {
    return (await this.summaries(profile)).find(({ spec }) => spec.clusterName === cluster);
  }

  configuration(cluster: string | ClusterId): Promise<ClusterConfiguration | undefined> {
    const id = typeof cluster === "string" ? this.cluster(cluster).id : cluster;
    return this.admin.find(clusterConfigurations, configurationName(id), id.namespace);
  }

  async events(): Promise<KubeEvent[]> {
    const { items } = await this.admin.client.list(events);
    return items.filter(({ involvedObject }) => /Profile|Cluster/.test(involvedObject.kind));
  }

  /** Waits until every running controller has seen all there is and has no work but timed retries and probes. */
  settled(): Promise<void> {
    const running = (): TestController[] => this.#controllers.filter(({ isRunning }) => isRunning);
    return this.#explained(eventually(() => assertSettled(running(), this.agents, this.#proxies())));
  }

  /** Writes to any server since the last `forget`, as text, so that a failure lists them. */
  writes(): string[] {
    return this.#proxies().flatMap((proxy) => proxy.writes().map(String));
  }

  /** Starts every proxy's request log afresh. */
  forget(): void {
    for (const proxy of this.#proxies()) proxy.forget();
  }

  kubectl(args: readonly string[], stdin?: string): Promise<string> {
    return kubectl(this.management.server, args, stdin);
  }

  /** Runs the command line as an administrator, and returns its stdout. Any other exit code than 0 throws. */
  async fleetwright(...args: string[]): Promise<string> {
    const patience = args[0] === "wait" || args[1] === "status" ? [`--timeout=${patienceMs / 1000}s`] : [];
    const { code, stdout, stderr } = await cli([...args, ...patience], {
      kubeconfig: this.management.server.kubeconfigPath,
    });
    if (code === 0) return stdout;
    throw new Error(
      `fleetwright ${args.join(" ")}\n${stdout}${stderr}The controller's last logs:\n${this.logs.text(20)}`,
    );
  }

  /** Happens by itself when the test ends. A test that calls it may then start another fleet. */
  async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    await this.#tearDown();
  }

  #proxies(): FaultProxy[] {
    return [...[...this.#controllers, ...this.agents].map(({ proxy }) => proxy), ...this.#clusters.proxies];
  }

  #explained<T>(waiting: Promise<T>): Promise<T> {
    return waiting.catch((error: Error) => {
      throw new Error(`${error.message}\nThe controller's last logs:\n${this.logs.text(30)}`);
    });
  }

  async #tearDown(): Promise<void> {
    const stops = await Promise.allSettled([
      ...this.#controllers.map((controller) => this.kill(controller)),
      ...this.agents.map((agent) => agent.kill()),
    ]);
    for (const proxy of this.#proxies()) proxy.close();
    if (this.options.local && !this.options.management) await revokeLocal(this.management);
    if (!this.options.management) await sweep(this.management, this.#namespaces);

    const errors = this.options.allowErrorLogs ? [] : this.logs.at("error", "fatal");
    const forbidden = this.options.allowForbidden ? [] : this.#controllers.flatMap(({ proxy }) => rbacGaps(proxy));
    const problems = new Set([
      ...stops.flatMap((stop) => (stop.status === "rejected" ? [`The controller failed: ${stop.reason}`] : [])),
      ...errors.map((line) => `The controller logged an error: ${JSON.stringify(line)}`),
      ...forbidden.map((message) => `The controller lacks a permission: ${message}`),
    ]);
    if (problems.size > 0) throw new Error([...problems].join("\n"));
  }
}

/** A terminating namespace or CRD also answers 403, which no permission would cure. */
function rbacGaps({ history }: FaultProxy): string[] {
  return history
    .filter(({ code, injected }) => code === 403 && !injected)
    .map((exchange) => exchange.response<{ message: string }>()?.message ?? String(exchange))
    .filter((message) => !/being terminated|definition is terminating/.test(message));
}
