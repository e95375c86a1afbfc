/** Connects to the cluster of a summary, with the identity that its profile has there. */
import { instructionOf } from "../api/desired-state.ts";
import { ReconcileError } from "../api/failure.ts";
import { type Pair, pairOf } from "../api/identity.ts";
import { describeObject } from "../api/object.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { Connection, Connector } from "../cluster/connections.ts";
import { tenantOf } from "../cluster/tenant.ts";
import { KubeClient } from "../kube/client.ts";
import { Discovery } from "../kube/discovery.ts";
import type { BlobReader } from "../revision/blob-store.ts";
import type { ClaimFinder } from "../revision/claimant.ts";
import type { Revision } from "../revision/revision.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Scripts } from "../script/scripts.ts";
import type { AddressRule } from "../source/address.ts";
import { Attempt, type Summaries, type Tenure } from "./attempt.ts";
import type { ApplyContext } from "./context.ts";
import { Audit, type AuditTrail } from "./deletion/audit.ts";
import { Helm } from "./helm/helm.ts";
import { Locks } from "./locks.ts";
import type { ObjectBudget } from "./object-budget.ts";
import { Claims } from "./ownership/claims.ts";
import { prunePolicyOf } from "./ownership/metadata.ts";
import { Neighbours } from "./ownership/neighbours.ts";

/** One set for the whole replica, so that the locks and the limit on Helm processes hold across its shards. */
export interface ApplyTools {
  readonly helm: Helm;
  readonly locks: Locks;
  readonly budget: ObjectBudget;
  readonly scripts: Scripts;
  readonly revisions: BlobReader<Revision>;
  readonly profileAddressRule: AddressRule;
  readonly showsSecrets?: boolean;
  readonly clock: Clock;
}

/** What belongs to the holder of one Lease. A command that only looks has neither that nor an audit trail. */
interface Dependencies {
  readonly summaries: Summaries;
  readonly connections: Connector;
  readonly claimFinder: ClaimFinder;
  readonly tenure?: Tenure;
  readonly auditTrail?: AuditTrail;
}

export class ApplyContexts {
  constructor(
    private readonly tools: ApplyTools,
    private readonly deps: Dependencies,
  ) {}

  /** Connects as the summary's tenant, if it has one. It writes nothing. */
  begin(summary: ClusterSummary, cluster: Cluster, signal: AbortSignal): Promise<ApplyContext> {
    return this.connect(new Attempt(summary, this.deps.summaries, this.tools.clock, signal), cluster, signal);
  }

  /** For a summary as it would be after an edit. It is on no server, so the reconcile can report nothing. */
  rehearse(summary: ClusterSummary, cluster: Cluster, signal: AbortSignal): Promise<ApplyContext> {
    const detached = {
      get: () => summary,
      fetch: () => Promise.resolve(summary),
      updateStatus: () => Promise.reject(new Error("a rehearsal has no status to write")),
    };
    return this.connect(new Attempt(summary, detached, this.tools.clock, signal), cluster, signal);
  }

  /** For a caller that must report even if connecting fails. Given no cluster, the target is the management cluster. */
  async connect(attempt: Attempt, cluster: Cluster | undefined, signal: AbortSignal): Promise<ApplyContext> {
    const { summaries, connections, tenure, claimFinder, auditTrail } = this.deps;
    const { helm, locks, budget, scripts, revisions, clock } = this.tools;
    if (tenure) await attempt.restOn(tenure);
    const { summary } = attempt;
    const pair = requirePair(summary);
    const tenant = tenantOf(summary);
    let local: Promise<Connection> | undefined;
    const openLocal = (): Promise<Connection> =>
      (local ??= Promise.resolve(connections.openLocal(pair.profile, tenant)));
    const open = (remote: Cluster): Promise<Connection> =>
      connections.open(remote, tenant).catch((error: unknown) => {
        const lacksKubeconfig = error instanceof ReconcileError && error.reason === "TenantUnavailable";
        if (lacksKubeconfig && isAllLocal(summary)) return refusing(error);
        throw error;
      });
    const { client, discovery, endpoint } = await (cluster ? open(cluster) : openLocal());
    const checkpoint = (): void => attempt.checkpoint();
    const exclusions = summary.spec.clusterProfileSpec?.driftExclusions;
    const target = {
      client,
      discovery,
      endpoint,
      openLocal,
      isLocal: !cluster,
      pair,
      exclusions,
      showsSecrets: this.tools.showsSecrets,
      addressRule: pair.profile.kind === "Profile" ? this.tools.profileAddressRule : undefined,
      prunePolicy: prunePolicyOf(summary),
      audit: new Audit(auditTrail, summary, pair),
      clock,
      signal,
      checkpoint,
    };
    const neighbours = new Neighbours(summaries, revisions, summary, pair);
    const claims = new Claims(claimFinder, { target, helm }, neighbours, instructionOf(summary));
    return { attempt, target, scripts, locks, budget, helm, neighbours, claims };
  }
}

function requirePair(summary: ClusterSummary): Pair {
  const pair = pairOf(summary);
  if (pair) return pair;
  throw new ReconcileError("InvalidSpec", `${describeObject("ClusterSummary", summary.metadata)} names no profile`);
}

/** Whether nothing is, or is to be, deployed or checked in the workload cluster. */
function isAllLocal({ spec: { clusterProfileSpec: spec = {} }, status }: ClusterSummary): boolean {
  const { policyRefs = [], kustomizationRefs = [] } = spec;
  const remote = [
    spec.helmCharts,
    spec.preDeployChecks,
    spec.validateHealths,
    spec.preDeleteChecks,
    spec.postDeleteChecks,
  ];
  return (
    [...policyRefs, ...kustomizationRefs].every(({ deploymentType }) => deploymentType === "Local") &&
    !remote.some((entries) => entries?.length) &&
    (status?.inventory ?? []).every(({ local }) => local)
  );
}

/** Stands in for a connection that should not be needed. If it is after all, each request fails before it is sent. */
function refusing(error: Error): Connection {
  const login = { credentials: () => Promise.reject(error), invalidate: () => {} };
  const endpoint = { server: "https://cluster.invalid", login };
  const client = new KubeClient(endpoint);
  return { client, discovery: new Discovery(client), endpoint };
}
