/** Wires an agent together, for as long as its join Secret stays the same. The reconcilers are the controller's own. */
import { ReconcileError } from "../api/failure.ts";
import { namespaces } from "../api/resources/builtin.ts";
import type { Tenure } from "../apply/attempt.ts";
import { ApplyContexts, type ApplyTools } from "../apply/contexts.ts";
import { readDeployed } from "../apply/generated.ts";
import { Helm } from "../apply/helm/helm.ts";
import { Locks } from "../apply/locks.ts";
import { ObjectBudget } from "../apply/object-budget.ts";
import { Watches } from "../cluster/watches.ts";
import { Adopter } from "../controllers/adoption/adopter.ts";
import { ClusterSummaryReconciler } from "../controllers/cluster-summary/reconciler.ts";
import { Prober } from "../controllers/cluster/prober.ts";
import { DriftReconciler } from "../controllers/drift/reconciler.ts";
import { DryRunReconciler } from "../controllers/dry-run/reconciler.ts";
import type { Reports } from "../controllers/dry-run/reports.ts";
import { HealthReconciler } from "../controllers/health/reconciler.ts";
import { ReloadReconciler } from "../controllers/reloader/reconciler.ts";
import { KubeClient } from "../kube/client.ts";
import type { Loop } from "../manager/loops.ts";
import { backoffOf, memoryLimitOf, timingsOf } from "../manager/options.ts";
import type { Join } from "../pull/join.ts";
import { QUERY, type QueryArguments, READ_DEPLOYED, type ReadDeployedArguments } from "../pull/protocol.ts";
import { seal } from "../pull/seal.ts";
import { sprigForLua } from "../render/template/functions/libraries.ts";
import { sleep } from "../runtime/clock.ts";
import { Scripts } from "../script/scripts.ts";
import { refusePrivate } from "../source/address.ts";
import { HubClaimants } from "./claimants.ts";
import { OwnConnections } from "./connections.ts";
import { AgentContent } from "./content.ts";
import { Credential } from "./credential.ts";
import { HubEvents } from "./events.ts";
import { HubLink } from "./link.ts";
import type { AgentOptions } from "./options.ts";
import { OwnCluster } from "./own-cluster.ts";
import { AgentQueries } from "./queries.ts";
import { AgentSummaries } from "./summaries.ts";
import { refuseUnknownOptions } from "./support.ts";

/** How long the stored orders wait for newer ones at the start. */
const FIRST_CONTACT_MS = 10_000;

export class Session {
  readonly #credential: Credential;
  readonly #hubClient: KubeClient;
  readonly #hub: HubLink;
  readonly #cluster: OwnCluster;
  readonly #connections: OwnConnections;
  readonly #summaries: AgentSummaries;
  readonly #events: HubEvents;
  readonly #scripts = new Scripts({}, { extension: sprigForLua });
  readonly #watches: Watches;
  readonly #queries: AgentQueries;
  #loops: readonly Loop[] | undefined;

  static async open(join: Join, isHeld: Tenure["isHeld"], options: AgentOptions): Promise<Session> {
    const { metadata } = await options.client.get(namespaces, { name: "kube-system" });
    const session = new Session(join, metadata.uid, isHeld, options);
    await Promise.all([session.#credential, session.#cluster, session.#summaries].map((each) => each.load()));
    return session;
  }

  private constructor(
    private readonly join: Join,
    clusterID: string,
    private readonly isHeld: Tenure["isHeld"],
    private readonly options: AgentOptions,
  ) {
    this.#credential = new Credential(join, options);
    this.#hubClient = new KubeClient(
      { ...join.hub, login: this.#credential.login },
      { userAgent: `fleetwright-agent/${options.version}`, timeoutMs: timingsOf(options).requestTimeoutMs },
    );
    const hub = new HubLink(
      {
        client: this.#hubClient,
        account: join.account,
        clusterID,
        health: () => this.#cluster.report,
        handle: (method, args) => this.#answer(method, args),
      },
      options,
    );
    this.#hub = hub;
    this.#cluster = new OwnCluster(() => hub.clock.now(), options);
    this.#connections = new OwnConnections(options);
    this.#summaries = new AgentSummaries(hub, options);
    this.#events = new HubEvents(hub, options.log);
    this.#watches = new Watches({ ...options, backoff: backoffOf(options) });
    const inquiring = {
      connections: this.#connections,
      watches: this.#watches,
      scripts: this.#scripts,
      clock: options.clock,
    };
    this.#queries = new AgentQueries(
      this.#cluster,
      hub,
      { ...inquiring, ...timingsOf(options), mayWatch: () => true },
      options,
    );

    const tryAgain = (): void => {
      for (const cluster of this.#cluster.list()) this.#connections.replacements.notify(cluster);
    };
    hub.changes.add(() => hub.orders && this.#cluster.follow(hub.orders));
    hub.attempts.add((isOnline) => isOnline && tryAgain());
    this.#summaries.overwrites.add(tryAgain);
    this.#cluster.changes.add(() => hub.report());
  }

  get isRunning(): boolean {
    return this.#loops !== undefined;
  }

  get isOnline(): boolean {
    return this.#hub.isOnline;
  }

  get isIdle(): boolean {
    return this.#events.isIdle && (this.#loops?.every((loop) => loop.isIdle ?? true) ?? false);
  }

  async run(signal: AbortSignal): Promise<void> {
    const basics = [
      this.#credential,
      this.#hub,
      this.#cluster,
      this.#summaries,
      this.#connections,
      this.#queries.answers,
    ];
    const contact = new Promise((resolve) => this.#hub.attempts.add(resolve));
    const running = basics.map((each) => each.run(signal));
    signal.addEventListener("abort", () => this.#hubClient.close(), { once: true });
    // The hub may have paused the cluster while the agent was down.
    const caughtUp = contact.then(() => this.#summaries.catchUp()).catch(() => {});
    await Promise.race([caughtUp, sleep(this.options.clock, FIRST_CONTACT_MS, signal)]);

    const reconcilers = this.#reconcilers();
    this.#loops = [...basics, ...reconcilers];
    await Promise.all([...running, ...reconcilers.map((loop) => loop.run(signal))]);
    await this.#scripts.close();
  }

  #reconcilers(): Loop[] {
    const { options } = this;
    const { client, namespace, version, log } = options;
    const [hub, summaries, connections, events] = [this.#hub, this.#summaries, this.#connections, this.#events];
    const { clock } = hub;
    const { previewIntervalMs } = timingsOf(options);
    const origin = { client: this.#hubClient, namespace: this.join.account.namespace };
    const { revisions, charts, collector } = new AgentContent(
      { hub, origin, summaries: () => summaries.all() },
      options,
    );
    const tools: ApplyTools = {
      helm: new Helm(charts, clock, memoryLimitOf(options), options.tools?.helm),
      locks: new Locks(),
      budget: new ObjectBudget(clock),
      scripts: this.#scripts,
      profileAddressRule: refusePrivate(options.profileAllowedHosts),
      revisions,
      clock,
    };
    const contexts = new ApplyContexts(tools, {
      summaries,
      connections,
      claimFinder: new HubClaimants(hub, summaries, revisions),
      tenure: { isHeld: this.isHeld, prepare: async (summary) => refuseUnknownOptions(summary, version) },
      auditTrail: { log, events },
    });
    const reports: Pick<Reports, "write" | "onLoss"> = {
      write: ({ metadata: { name } }, _pair, status) => hub.call("report", { name, status }),
      // An agent cannot see reports. The next preview writes one that was deleted.
      onLoss: () => () => {},
    };
    const adopter = new Adopter((_pair, { metadata: { name } }) => hub.call("recorded", { name }));
    const backoff = backoffOf(options);
    const access = { summaries, clusters: this.#cluster.whileUsable, connections, revisions, contexts, backoff };
    const watching = { ...access, watches: this.#watches };
    const env = { clock, log, events };
    const prober = this.#prober();
    return [
      prober,
      collector,
      new ClusterSummaryReconciler({ ...watching, suspect: prober.suspect.bind(prober) }, env),
      new DryRunReconciler({ ...access, reports, previewIntervalMs, adopter }, env),
      new ReloadReconciler({ ...watching, client, namespace }, env),
      new DriftReconciler(watching, env),
      new HealthReconciler({ ...watching, ...timingsOf(options), mayWatch: () => true }, env),
    ];
  }

  #prober(): Prober {
    const { clock, log } = this.options;
    return new Prober({
      clusters: this.#cluster,
      connections: { open: (cluster) => this.#connections.open(cluster), close: async () => {}, keepsOpen: () => true },
      secrets: { onChange: () => () => {} },
      scripts: this.#scripts,
      isBusy: () => false,
      timings: timingsOf(this.options).probe,
      clock,
      log,
    });
  }

  async #answer(method: string, args: unknown): Promise<unknown> {
    if (method === QUERY) {
      const { publicKey, ...asked } = args as QueryArguments;
      return seal(publicKey, await this.#queries.answer(asked));
    }
    if (method !== READ_DEPLOYED) {
      const message = `the cluster's agent, version ${this.options.version}, cannot answer "${method}"`;
      throw new ReconcileError("UnsupportedField", `${message}; give it the controller's image`);
    }
    const { tenant, of, publicKey } = args as ReadDeployedArguments;
    return seal(publicKey, await readDeployed(await this.#connections.open(this.#cluster.require(), tenant), of));
  }
}
