/** `fleetwright register`. */
import { messageOf } from "../../api/failure.ts";
import { isTerminating, keyOf, type StringMap } from "../../api/object.ts";
import { selfAccessReviews } from "../../api/resources/access.ts";
import { namespaces } from "../../api/resources/builtin.ts";
import { sveltosClusters } from "../../api/resources/sveltos-cluster.ts";
import { KubeClient } from "../../kube/client.ts";
import { ApiError, ConnectionError, isUnauthorized } from "../../kube/errors.ts";
import { parseKubeconfig } from "../../kube/kubeconfig.ts";
import { type ClusterAccess, kubeconfigOf } from "../../kube/kubeconfig-schema.ts";
import { withClient } from "../common/connect.ts";
import { CliError, isForbidden } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import type { GlobalFlags } from "../common/options.ts";
import { paint } from "../common/output.ts";
import { readAccess } from "./access.ts";
import { type Account, type AccountFlags, ensureAccount } from "./account.ts";
import { waitFor } from "./patience.ts";
import { isLoopback, judgeProbe, tryKubeconfig } from "./probe.ts";
import {
  type Identity,
  isSameCluster,
  normalServer,
  readRegistration,
  type Registration,
  storedAccess,
  storedIdentity,
  storedKubeconfig,
  writeRegistration,
} from "./registration.ts";

export interface RegisterFlags extends GlobalFlags, AccountFlags {
  readonly fromKubeconfig?: string;
  readonly fromContext?: string;
  readonly self?: boolean;
  readonly pull?: boolean;
  readonly image?: string;
  readonly joinDuration?: number;
  readonly label?: StringMap;
  readonly server?: string;
  readonly tlsServerName?: string;
  readonly serviceAccount: boolean;
  readonly replace: boolean;
  readonly wait: boolean;
}

const IN_CLUSTER = "https://kubernetes.default.svc";

export async function runRegister(name: string, flags: RegisterFlags, io: Io): Promise<void> {
  const { self, fromKubeconfig, fromContext } = flags;
  if (flags.image || flags.joinDuration) throw new CliError("--image and --join-duration are for an agent; add --pull");
  if (!self && fromKubeconfig === undefined && !fromContext) {
    throw new CliError(
      "say which cluster to register, with --from-context, --from-kubeconfig, --self or --pull; --kubeconfig and --context name the management cluster",
    );
  }
  const access = await readAccess(
    { path: fromKubeconfig ?? flags.kubeconfig, context: self ? flags.context : fromContext },
    io,
  );
  if (!flags.serviceAccount && !access.user.token && (access.user.exec || access.user["auth-provider"])) {
    throw new CliError(
      "the kubeconfig logs in by running a program, which the controller cannot do; leave out --no-service-account",
    );
  }

  await withClient(flags, io, async (client) => {
    const registration = await readRegistration(client, name, flags);
    const { identity, account } = await inTarget(access, io, async (target) => {
      const server = normalServer(flags.server ?? (self ? IN_CLUSTER : target.server)) ?? target.server;
      io.out.line(`Registering ${target.server} (Kubernetes ${await target.version()}) as ${keyOf(registration)}`);
      const found = { server, uid: await identify(target) };
      refuseClash(registration, found, target.server, flags.replace);
      // Another cluster's token must not be sent to this one.
      const earlier = storedIdentity(registration);
      const token =
        earlier && isSameCluster(earlier, found, target.server) ? storedAccess(registration)?.user.token : undefined;
      const stored = { token, renewal: registration.cluster?.spec?.tokenRequestRenewalOption };
      return {
        identity: found,
        account: flags.serviceAccount ? await ensureAccount(target, flags, stored, io) : undefined,
      };
    });
    // The probe asks only for the version, which most servers tell anyone.
    if (account) await inTarget({ ...access, user: { token: account.token } }, io, identify);
    else io.out.line("  The kubeconfig's own credentials are stored; register again before they expire");

    const kubeconfig = kubeconfigOf(name, forController(access, identity.server, account, flags));
    const isWorking = registration.cluster?.status?.connectionStatus === "Healthy";
    if (isWorking && kubeconfig !== storedKubeconfig(registration) && (flags.wait || !flags.replace))
      await tryKubeconfig(registration, { kubeconfig, server: identity.server }, flags, io);
    const content = { kubeconfig, identity, labels: flags.label ?? {}, renewal: account?.renewal };
    const outcome = await writeRegistration(client, registration, content);
    io.out.line(
      `  SveltosCluster ${keyOf(registration)} ${outcome}, with its kubeconfig in Secret ${registration.secretName}`,
    );
    if (!flags.wait) {
      if (isLoopback(identity.server))
        io.err.line(
          paint("yellow", "warning: "),
          `a controller in a pod cannot reach ${identity.server}; use --server`,
        );
      return;
    }
    const version = await waitFor(io, flags.timeout, async () =>
      judgeProbe(
        identity.server,
        (await client.get(sveltosClusters, registration)).status,
        registration.cluster?.status,
      ),
    );
    io.out.line(paint("green", `The controller reaches ${name}`), ` at ${identity.server} (Kubernetes ${version}).`);
  });
}

/** Its errors name this cluster, as the usual advice about --context would point at the other. */
async function inTarget<T>(access: ClusterAccess, io: Io, use: (target: KubeClient) => Promise<T>): Promise<T> {
  const target = new KubeClient(
    await parseKubeconfig(kubeconfigOf("target", access), { trusted: true, env: io.env, operator: io }),
  );
  const close = (): void => target.close();
  io.signal.addEventListener("abort", close);
  try {
    return await use(target);
  } catch (cause) {
    if (!(cause instanceof ApiError || cause instanceof ConnectionError)) throw cause;
    throw new CliError(`cannot register ${target.server}: ${describeFailure(cause)}`, { cause });
  } finally {
    io.signal.removeEventListener("abort", close);
    close();
  }
}

function describeFailure(error: unknown): string {
  if (isUnauthorized(error)) return "it refuses the credentials; log in again, or use another kubeconfig";
  if (isForbidden(error)) return `${messageOf(error)}; use an administrator's kubeconfig, or --no-service-account`;
  return error instanceof ConnectionError
    ? `${error.message}; the kubeconfig must work from this machine`
    : messageOf(error);
}

/** Fails unless the server knows who is asking. */
async function identify(target: KubeClient): Promise<string | undefined> {
  try {
    return (await target.find(namespaces, { name: "kube-system" }))?.metadata.uid;
  } catch (error) {
    if (!isForbidden(error)) throw error;
  }
  // Every user may ask this, however few their rights, and an anonymous one may not.
  const spec = { resourceAttributes: { verb: "get", group: "", resource: "namespaces" } };
  await target.create(selfAccessReviews, { metadata: { name: "" }, spec }).catch((error: unknown) => {
    throw isForbidden(error) ? new ApiError({ code: 401 }) : error;
  });
  return undefined;
}

function refuseClash(registration: Registration, next: Identity, reachedAt: string, replace: boolean): void {
  const subject = keyOf(registration);
  if (registration.cluster && isTerminating(registration.cluster))
    throw new CliError(`${subject} is being deleted; register it once it is gone`);
  const { pullMode, workloadIdentity } = registration.cluster?.spec ?? {};
  if (pullMode || workloadIdentity)
    throw new CliError(
      `${subject} has ${pullMode ? "pullMode" : "workloadIdentity"}, and takes no kubeconfig; deregister it first`,
    );
  const stored = storedIdentity(registration);
  if (replace || !stored || isSameCluster(stored, next, reachedAt)) return;
  throw new CliError(
    `${subject} is already registered for another cluster, at ${stored.server}. Choose another name, or add --replace: ` +
      "this cluster is then deployed afresh, and the other keeps what it has",
  );
}

/** A proxy belongs to the address that it came with. */
function forController(
  { cluster, user }: ClusterAccess,
  server: string,
  account: Account | undefined,
  flags: RegisterFlags,
): ClusterAccess {
  const isInCluster = server === IN_CLUSTER;
  const trust = isInCluster && account?.ca ? { "certificate-authority-data": account.ca } : cluster;
  return {
    cluster: {
      ...trust,
      server,
      "tls-server-name": flags.tlsServerName ?? (isInCluster ? undefined : cluster["tls-server-name"]),
      "proxy-url": isInCluster || flags.server ? undefined : cluster["proxy-url"],
    },
    user: account ? { token: account.token } : { ...user, exec: undefined, "auth-provider": undefined },
  };
}
