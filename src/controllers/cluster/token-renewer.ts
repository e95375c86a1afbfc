import { clip } from "../../api/conditions.ts";
import { ReconcileError } from "../../api/failure.ts";
import { type ClusterId, clusterKey, parseClusterKey } from "../../api/identity.ts";
import { describeObject, keyOf } from "../../api/object.ts";
import { selfReviews } from "../../api/resources/access.ts";
import { type Secret, secrets as secretType } from "../../api/resources/builtin.ts";
import type { SveltosClusterStatus, TokenRenewal } from "../../api/resources/sveltos-cluster.ts";
import { type Cluster, isRegistered, type RegisteredCluster } from "../../cluster/cluster.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import type { Connection, Connections } from "../../cluster/connections.ts";
import { type Kubeconfig, kubeconfigSecretOf, readKubeconfig } from "../../cluster/kubeconfigs.ts";
import { renewalDueAt, renewedKeyOf, replacementAnnotation, wantedLifetimeOf } from "../../cluster/renewal.ts";
import { KubeClient } from "../../kube/client.ts";
import type { ContentCache } from "../../kube/content-cache.ts";
import { sameJson } from "../../kube/equal.ts";
import { ApiError, ConnectionError, isConflict, isNotFound, isUnauthorized } from "../../kube/errors.ts";
import { KubeconfigError, kubeconfigOf, type SelectedContext, selectContext } from "../../kube/kubeconfig-schema.ts";
import { tokenLogin } from "../../kube/login.ts";
import {
  type AccountName,
  accountNamed,
  accountOf,
  type BoundToken,
  lifetimeOf,
  mayRequestToken,
  requestToken,
} from "../../kube/tokens.ts";
import type { Backoff } from "../../runtime/backoff.ts";
import { timestamp, timestampOf } from "../../runtime/clock.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import { failureOf } from "../../runtime/failure.ts";
import { Subscriptions } from "../../runtime/subscriptions.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";

interface Dependencies {
  /** For the management cluster. */
  readonly client: KubeClient;
  readonly clusters: Clusters;
  readonly connections: Connections;
  readonly secrets: ContentCache<Secret>;
  /** All clusters by default. */
  readonly covers?: (cluster: Cluster) => boolean;
  /** Has the cluster probed, which puts a failure to renew in its `failureMessage`. */
  readonly suspect: (cluster: ClusterId) => void;
  readonly backoff: Backoff;
}

type TokenStatus = Pick<
  SveltosClusterStatus,
  "lastReconciledTokenRequestAt" | "tokenExpiresAt" | "tokenRenewalFailure"
>;

/**
 * Renews the token of each SveltosCluster that has `tokenRequestRenewalOption`. It writes the Secret, then the spec, then
 * the status. Until the last of these the renewal is still due, so a crash in between only has it done again.
 */
export class TokenRenewer {
  readonly #controller: Controller;
  readonly #secretReaders = new Subscriptions();
  readonly #stopListening: () => void;

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    const { clusters, secrets, backoff } = deps;
    const reconcile = (key: string, signal: AbortSignal): Promise<Result> => this.#reconcile(key, signal);
    this.#controller = new Controller({ ...env, name: "token", concurrency: 8, patienceMs: 500, reconcile, backoff });
    clusters.changes.add((id, current, previous) => {
      if (this.#termsOf(current) !== this.#termsOf(previous)) this.#controller.enqueue(clusterKey(id));
    });
    this.#stopListening = secrets.onChange((secret) => {
      for (const key of this.#secretReaders.keysFor(secret)) this.#controller.enqueue(key);
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  async run(signal: AbortSignal): Promise<void> {
    for (const cluster of this.deps.clusters.list()) if (this.#termsOf(cluster)) this.#controller.enqueue(cluster.key);
    await this.#controller.run(signal);
    this.#stopListening();
  }

  /** Undefined for a cluster that is none of our business. A cluster that comes back is tried at once. */
  #termsOf(cluster: Cluster | undefined): string | undefined {
    if (!isRegistered(cluster) || this.deps.covers?.(cluster) === false) return undefined;
    const { metadata, status } = cluster.object;
    const isConcerned = optionOf(cluster) ?? status?.tokenExpiresAt ?? status?.tokenRenewalFailure;
    return isConcerned && `${metadata.uid}/${metadata.generation}/${cluster.obstacle?.reason}`;
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<Result> {
    const cluster = this.deps.clusters.get(parseClusterKey(key));
    this.#secretReaders.clear(key);
    if (!isRegistered(cluster) || !this.#termsOf(cluster)) return;
    const option = optionOf(cluster);
    if (!option) return this.#record(cluster, { tokenExpiresAt: undefined, tokenRenewalFailure: undefined });

    this.#secretReaders.add(key, keyOf(kubeconfigSecretOf(cluster)));
    let tokenExpiresAt: string | undefined;
    try {
      const kubeconfig = await readKubeconfig(this.deps.secrets, cluster, false);
      const lifetime = lifetimeOf(selectContext(kubeconfig.text).user.token);
      tokenExpiresAt = lifetime && timestampOf(lifetime.expiresAt);
      const waitMs = renewalDueAt(cluster.object, option, lifetime) - this.env.clock.now();
      const outcome = waitMs > 0 ? { tokenExpiresAt } : await this.#renew(cluster, option, kubeconfig);
      await this.#record(cluster, { ...outcome, tokenRenewalFailure: undefined });
      return { requeueAfterMs: Math.max(waitMs, 0) };
    } catch (error) {
      if (signal.aborted || isConflict(error) || !this.deps.clusters.get(cluster)) return { retry: true };
      const tokenRenewalFailure = clip(error instanceof KubeconfigError ? error.message : failureOf(error).message);
      this.env.events.record(cluster.object, "Warning", "TokenRenewalFailed", tokenRenewalFailure);
      await this.#record(cluster, { tokenExpiresAt, tokenRenewalFailure });
      return { retry: true };
    }
  }

  async #renew(cluster: RegisteredCluster, option: TokenRenewal, kubeconfig: Kubeconfig): Promise<TokenStatus> {
    const { client, clusters, connections, secrets } = this.deps;
    const { secret, text } = kubeconfig;
    const context = selectContext(text);
    const key = renewedKeyOf(option);
    refuseOverwrite(secret, key, context);
    const { token, expiresAt } = await issue(await connections.open(cluster), option, context).catch(failInCluster);
    // The cache may lag behind the Secret. If renewal has been turned off, this token would be the last.
    const { spec } = await clusters.sveltos.reread(cluster.object);
    if (!sameJson(spec?.tokenRequestRenewalOption, option)) return {};

    const renewed = kubeconfigOf(cluster.name, { cluster: context.cluster, user: { token } });
    const annotations = key === kubeconfig.key ? undefined : replacementAnnotation(secret, key, text);
    await client
      .mergePatch(secretType, secret.metadata, {
        metadata: { resourceVersion: secret.metadata.resourceVersion, annotations },
        data: { [key]: Buffer.from(renewed).toString("base64") },
      })
      .finally(() => secrets.read(secret.metadata, { live: true }));
    await clusters.sveltos.update(cluster.object, (current) =>
      current.spec?.tokenRequestRenewalOption && renewedKeyOf(current.spec.tokenRequestRenewalOption) === key
        ? { ...current, spec: { ...current.spec, kubeconfigKeyName: key } }
        : undefined,
    );
    return { lastReconciledTokenRequestAt: timestamp(this.env.clock), tokenExpiresAt: timestampOf(expiresAt) };
  }

  async #record(cluster: RegisteredCluster, fields: TokenStatus): Promise<void> {
    const before = cluster.object;
    try {
      await this.deps.clusters.sveltos.updateStatus(before, ({ status }) => ({ ...status, ...fields }));
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
    if (before.status?.tokenRenewalFailure !== fields.tokenRenewalFailure) this.deps.suspect(cluster);
  }
}

/** The other two ways into a cluster have no stored token. */
function optionOf({ object: { spec } }: RegisteredCluster): TokenRenewal | undefined {
  return spec?.pullMode || spec?.workloadIdentity ? undefined : spec?.tokenRequestRenewalOption;
}

/** A token that could not ask for the next would replace a credential that works with one that runs out. */
async function issue(
  { client, endpoint }: Connection,
  option: TokenRenewal,
  context: SelectedContext,
): Promise<BoundToken> {
  const account = await accountFor(client, option, context);
  const issued = await requestToken(client, account, wantedLifetimeOf(option));
  const trial = new KubeClient({ ...endpoint, login: tokenLogin(issued.token) });
  if (await mayRequestToken(trial, account).finally(() => trial.close())) return issued;
  const subject = describeObject("ServiceAccount", account);
  throw new ReconcileError(
    "InvalidSpec",
    `${subject} could not renew its own token; grant it create on serviceaccounts/token`,
  );
}

async function accountFor(
  client: KubeClient,
  { saNamespace, saName }: TokenRenewal,
  { user, namespace, userName }: SelectedContext,
): Promise<AccountName> {
  if (saNamespace && saName) return { namespace: saNamespace, name: saName };
  const review = (): Promise<AccountName | undefined> =>
    client.create(selfReviews, { metadata: { name: "" } }).then(
      ({ status }) => accountNamed(status?.userInfo?.username),
      (error: unknown) => (isNotFound(error) ? undefined : Promise.reject(error)),
    );
  const account = accountOf(user.token) ?? (await review());
  if (account) return account;
  if (namespace && userName) return { namespace, name: userName };
  throw new ReconcileError("InvalidSpec", "the kubeconfig's user is no ServiceAccount; set saNamespace and saName");
}

/** Several clusters may share a Secret, and by default they would all renew into one key. */
function refuseOverwrite(secret: Secret, key: string, { cluster }: SelectedContext): void {
  const held = Buffer.from(secret.data?.[key] ?? "", "base64").toString();
  try {
    if (held === "" || selectContext(held).cluster.server === cluster.server) return;
  } catch (error) {
    if (!(error instanceof KubeconfigError)) throw error;
  }
  throw new ReconcileError(
    "InvalidSpec",
    `key "${key}" of ${describeObject("Secret", secret.metadata)} holds something other than a kubeconfig for this server; ` +
      "remove it, or name another key in the option's kubeconfigKeyName",
  );
}

function failInCluster(error: unknown): never {
  if (!(error instanceof ApiError || error instanceof ConnectionError)) throw error;
  const message = isUnauthorized(error) ? "the cluster refuses the stored token; register it again" : error.message;
  throw new ReconcileError("ClusterUnreachable", message, { cause: error });
}
