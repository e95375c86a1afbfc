/** The ServiceAccount that the controller acts as in a registered cluster, and its token. */
import { describeDuration, formatDuration, parseDuration } from "../../api/duration.ts";
import { MANAGED_BY } from "../../api/labels.ts";
import { keyOf } from "../../api/object.ts";
import {
  bindingManifest,
  clusterRoleBindings,
  clusterRoles,
  renewalRule,
  roleBindings,
  roleManifest,
  roles,
  serviceAccounts,
} from "../../api/resources/access.ts";
import { configMaps, secrets } from "../../api/resources/builtin.ts";
import type { TokenRenewal } from "../../api/resources/sveltos-cluster.ts";
import { KubeClient } from "../../kube/client.ts";
import { isUnauthorized } from "../../kube/errors.ts";
import { tokenLogin } from "../../kube/login.ts";
import { accountOf, lifetimeOf, mayRequestToken, requestToken } from "../../kube/tokens.ts";
import { CliError } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import { base64 } from "./access.ts";
import { INSTALL_FIELD_MANAGER } from "./installation.ts";
import { waitFor } from "./patience.ts";

/** Its roles, its bindings and the Secret of a long-lived token have the same name. */
export const ACCOUNT = { namespace: "kube-system", name: "fleetwright-manager" } as const;

const DAY_MS = 86_400_000;
export const DEFAULT_TOKEN_MS = 30 * DAY_MS;
const APPLY = { fieldManager: INSTALL_FIELD_MANAGER };
const METADATA = { ...ACCOUNT, labels: MANAGED_BY };

export interface AccountFlags {
  readonly clusterRole?: string;
  readonly longLivedToken?: boolean;
  readonly tokenDuration?: number;
  readonly timeout: number;
}

export interface Account {
  readonly token: string;
  /** Absent for a token that does not expire. */
  readonly renewal?: TokenRenewal;
  /** The authority that pods trust for the in-cluster address, as base64. */
  readonly ca?: string;
}

/** What an earlier registration has. */
interface Stored {
  readonly token?: string;
  readonly renewal?: TokenRenewal;
}

export function isOwnRenewal(renewal: TokenRenewal | undefined): renewal is TokenRenewal {
  return renewal?.saNamespace === ACCOUNT.namespace && renewal.saName === ACCOUNT.name;
}

export async function ensureAccount(target: KubeClient, flags: AccountFlags, stored: Stored, io: Io): Promise<Account> {
  // The token of a deleted account is revoked, though the API server's cache goes on accepting it for some seconds.
  const usable = (await target.find(serviceAccounts, ACCOUNT)) ? stored : { renewal: stored.renewal };
  await grantRole(target, flags.clusterRole, io);
  return flags.longLivedToken ? longLivedToken(target, flags, io) : boundToken(target, flags, usable, io);
}

/** Without `clusterRole`, an account that exists keeps its rights. */
async function grantRole(target: KubeClient, clusterRole: string | undefined, io: Io): Promise<void> {
  const { name } = ACCOUNT;
  const bound = (await target.find(clusterRoleBindings, { name }))?.roleRef.name;
  const role = clusterRole ?? bound ?? "cluster-admin";
  if (bound && bound !== role) {
    throw new CliError(
      `ServiceAccount ${keyOf(ACCOUNT)} has ClusterRole ${bound}; to give it ${role}, first run there: kubectl delete clusterrolebinding ${name}`,
    );
  }
  if (!(await target.find(clusterRoles, { name: role })))
    throw new CliError(`the cluster has no ClusterRole ${role}; create it, or correct --cluster-role`);

  await target.apply(serviceAccounts, { apiVersion: "v1", kind: "ServiceAccount", metadata: METADATA }, APPLY);
  await target.apply(clusterRoleBindings, bindingManifest({ name, labels: MANAGED_BY }, ACCOUNT, role), APPLY);
  const rights = role === "cluster-admin" ? ", which may do anything in the cluster" : "";
  io.out.line(`  ServiceAccount ${keyOf(ACCOUNT)} has ClusterRole ${role}${rights}`);
}

async function boundToken(target: KubeClient, flags: AccountFlags, stored: Stored, io: Io): Promise<Account> {
  await target.apply(roles, roleManifest(METADATA, [renewalRule(ACCOUNT.name)]), APPLY);
  await target.apply(roleBindings, bindingManifest(METADATA, ACCOUNT), APPLY);
  const earlier = isOwnRenewal(stored.renewal) ? stored.renewal : undefined;
  const earlierMs = parseDuration(earlier?.tokenDuration ?? "");
  const wantedMs = flags.tokenDuration ?? earlierMs ?? DEFAULT_TOKEN_MS;
  const kept = wantedMs === earlierMs ? earlier : undefined;
  const token =
    (kept && (await ifStillGood(target, stored.token))) ?? (await requestToken(target, ACCOUNT, wantedMs)).token;

  const lifetime = lifetimeOf(token);
  const grantedMs = lifetime ? lifetime.expiresAt - lifetime.issuedAt : wantedMs;
  const renewal = kept ?? {
    renewTokenRequestInterval: formatDuration(Math.min(DAY_MS, grantedMs / 4)),
    tokenDuration: formatDuration(wantedMs),
    saNamespace: ACCOUNT.namespace,
    saName: ACCOUNT.name,
  };
  const intervalMs = Math.min(parseDuration(renewal.renewTokenRequestInterval) ?? Infinity, (grantedMs * 2) / 3);
  const cap = grantedMs < wantedMs ? ", the most that the cluster grants" : "";
  io.out.line(`  Its token lasts ${describeDuration(grantedMs)}${cap}, and the controller renews it`);
  io.out.line(
    `  The controller may be down, or cut off from the cluster, for ${describeDuration(grantedMs - intervalMs)}`,
  );
  if (await target.find(secrets, ACCOUNT, { metadataOnly: true }))
    io.out.line(`  Its earlier token, which does not expire, works until you delete Secret ${keyOf(ACCOUNT)} there`);

  const ca = (await target.find(configMaps, { ...ACCOUNT, name: "kube-root-ca.crt" }))?.data?.["ca.crt"];
  return { token, renewal, ca: ca && base64(ca) };
}

/** Registering again then changes nothing. */
async function ifStillGood(target: KubeClient, token: string | undefined): Promise<string | undefined> {
  const [lifetime, account] = [lifetimeOf(token), accountOf(token)];
  if (!token || !lifetime || !account || keyOf(account) !== keyOf(ACCOUNT)) return undefined;
  if (Date.now() > (lifetime.issuedAt + lifetime.expiresAt) / 2) return undefined;
  const trial = new KubeClient({ ...target.endpoint, login: tokenLogin(token) });
  try {
    return (await mayRequestToken(trial, ACCOUNT)) ? token : undefined;
  } catch (error) {
    if (isUnauthorized(error)) return undefined;
    throw error;
  } finally {
    trial.close();
  }
}

async function longLivedToken(target: KubeClient, { timeout }: AccountFlags, io: Io): Promise<Account> {
  const request = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { ...METADATA, annotations: { "kubernetes.io/service-account.name": ACCOUNT.name } },
    type: "kubernetes.io/service-account-token",
  };
  const account = await waitFor<Account>(io, timeout, async () => {
    // Applied at each look, because the token controller deletes a Secret that an earlier account left.
    const { data = {} } = await target.apply(secrets, request, APPLY);
    if (data.token) return { done: { token: Buffer.from(data.token, "base64").toString(), ca: data["ca.crt"] } };
    const advice = "kube-controller-manager issues it. If this cluster's does not, leave out --long-lived-token.";
    return { awaiting: `a token in Secret ${keyOf(ACCOUNT)}`, advice };
  });
  io.out.line(`  Its token does not expire; deleting Secret ${keyOf(ACCOUNT)} there revokes it`);
  return account;
}
