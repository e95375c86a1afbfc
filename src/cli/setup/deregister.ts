/** `fleetwright deregister`. It never connects to the cluster, which may be long gone. */
import { describeProfile, pairOf } from "../../api/identity.ts";
import { MANAGED_BY } from "../../api/labels.ts";
import { clusterLabels } from "../../api/names.ts";
import { keyOf } from "../../api/object.ts";
import { secrets } from "../../api/resources/builtin.ts";
import { clusterSummaries, isRelease } from "../../api/resources/cluster-summary.ts";
import { sveltosClusters } from "../../api/resources/sveltos-cluster.ts";
import { counted } from "../../api/wording.ts";
import type { KubeClient } from "../../kube/client.ts";
import { revoke } from "../../pull/access.ts";
import { AGENT_NAMESPACE } from "../../pull/join.ts";
import { withClient } from "../common/connect.ts";
import { CliError } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import type { GlobalFlags } from "../common/options.ts";
import { ACCOUNT } from "./account.ts";
import { SECRET_SUFFIX } from "./arguments.ts";
import { agentsOf } from "./register-pull.ts";
import { readRegistration, type Registration } from "./registration.ts";

export type DeregisterFlags = GlobalFlags;

export async function runDeregister(name: string, flags: DeregisterFlags, io: Io): Promise<void> {
  await withClient(flags, io, async (client) => {
    const registration = await readRegistration(client, name, flags);
    const { namespace, cluster, secret, secretName } = registration;
    const isPull = cluster?.spec?.pullMode === true;
    const isMadeByUs = Object.entries(MANAGED_BY).every(([key, value]) => secret?.metadata.labels?.[key] === value);
    if (!cluster && !isMadeByUs) {
      throw new CliError(
        `namespace ${namespace} has no SveltosCluster ${name}; give its namespace with -n. A Cluster API cluster leaves when its Cluster is deleted`,
      );
    }
    const { items } = await client.list(sveltosClusters, { namespace });
    const isShared = items.some(
      ({ metadata, spec }) =>
        metadata.name !== name && (spec?.kubeconfigName || metadata.name + SECRET_SUFFIX) === secretName,
    );
    const deployed = await describeDeployed(client, registration);

    // The controller would do this too, but it may be down.
    for (const agent of isPull ? await agentsOf(client, registration, flags) : []) {
      await revoke(client, agent);
      io.out.line(`ClusterAgent ${keyOf(agent.metadata)} deleted, and its credential revoked`);
    }
    if (cluster) {
      const held = await client.delete(sveltosClusters, { namespace, name, uid: cluster.metadata.uid });
      const state = held
        ? `is being deleted, and waits for finalizer ${held.metadata.finalizers?.join(", ")}`
        : "deleted";
      io.out.line(`SveltosCluster ${keyOf(registration)} ${state}`);
    }
    if (secret && isMadeByUs && !isShared) {
      await client.delete(secrets, { namespace, name: secretName, uid: secret.metadata.uid });
      io.out.line(`Secret ${keyOf(secret.metadata)} deleted`);
    } else if (secret) {
      io.out.line(
        `Secret ${keyOf(secret.metadata)} stays, because ${isShared ? "another cluster uses it" : "register did not create it"}`,
      );
    }

    io.out.line(
      deployed.length > 0
        ? "Left in the cluster, and no longer kept up to date:"
        : "No profile had anything deployed in the cluster.",
    );
    for (const line of deployed) io.out.line(`  ${line}`);
    if (isPull) {
      io.out.line("The agent goes on repairing drift until it is removed. To remove it and keep the rest, run there:");
      io.out.line(`  kubectl delete namespace,clusterrolebinding ${AGENT_NAMESPACE}`);
      return io.out.line(`  kubectl -n kube-system delete role,rolebinding ${AGENT_NAMESPACE}`);
    }
    io.out.line(`If register made ServiceAccount ${keyOf(ACCOUNT)}, its token still works. To revoke it, run there:`);
    io.out.line(
      `  kubectl -n ${ACCOUNT.namespace} delete serviceaccount,secret,role,rolebinding,clusterrolebinding ${ACCOUNT.name} --ignore-not-found`,
    );
  });
}

async function describeDeployed(client: KubeClient, { namespace, name }: Registration): Promise<string[]> {
  const labels = Object.entries(clusterLabels({ type: "Sveltos", namespace, name }));
  const labelSelector = labels.map((label) => label.join("=")).join(",");
  const { items } = await client.list(clusterSummaries, { namespace, labelSelector });
  return items.flatMap((summary) => {
    const profile = pairOf(summary)?.profile;
    // What a profile put in the management cluster for this one is withdrawn.
    const remote = summary.status?.inventory?.filter((entry) => !entry.local) ?? [];
    if (!profile || remote.length === 0) return [];
    const releases = remote.filter(isRelease).length;
    const counts = [countedIfAny(remote.length - releases, "object"), countedIfAny(releases, "Helm release")].flat();
    return `${describeProfile(profile)}: ${counts.join(" and ")}`;
  });
}

function countedIfAny(count: number, noun: string): string[] {
  return count === 0 ? [] : [counted(count, noun)];
}
