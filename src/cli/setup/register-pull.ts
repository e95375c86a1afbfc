/** `fleetwright register --pull`. It never connects to the cluster. Only the manifests go to stdout. */
import { describeDuration } from "../../api/duration.ts";
import { MANAGED_BY } from "../../api/labels.ts";
import { isTerminating, keyOf, type Manifest } from "../../api/object.ts";
import { type ClusterAgent, clusterAgents } from "../../api/resources/cluster-agent.ts";
import { sveltosClusters } from "../../api/resources/sveltos-cluster.ts";
import type { KubeClient } from "../../kube/client.ts";
import { type ClusterEntry, kubeconfigOf } from "../../kube/kubeconfig-schema.ts";
import { requestToken } from "../../kube/tokens.ts";
import { accessManifests, newAgentName, revoke } from "../../pull/access.ts";
import { AGENT_NAMESPACE, JOIN_SECRET, joinData } from "../../pull/join.ts";
import { packagePath, readKustomization } from "../../sandbox/shipped.ts";
import { withClient } from "../common/connect.ts";
import { toYaml } from "../common/data.ts";
import { CliError } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import type { GlobalFlags } from "../common/options.ts";
import { paint } from "../common/output.ts";
import { base64 } from "./access.ts";
import { DEFAULT_TOKEN_MS } from "./account.ts";
import { INSTALL_FIELD_MANAGER, locateInstallation } from "./installation.ts";
import { isLoopback } from "./probe.ts";
import type { RegisterFlags } from "./register.ts";
import { ensureNamespace, readRegistration, type Registration, writeCluster } from "./registration.ts";

const DEFAULT_JOIN_MS = 3_600_000;

export async function runRegisterPull(name: string, flags: RegisterFlags, io: Io): Promise<void> {
  const { image, joinDuration = DEFAULT_JOIN_MS, tokenDuration = DEFAULT_TOKEN_MS } = flags;
  if (!image) throw new CliError("--pull needs --image: the agent runs the controller's image");
  await withClient(flags, io, async (client) => {
    const hub = addressOf(client, flags);
    const registration = await readRegistration(client, name, flags);
    const { cluster } = registration;
    const subject = keyOf(registration);
    if (cluster && isTerminating(cluster))
      throw new CliError(`${subject} is being deleted; register it once it is gone`);
    if (cluster && !cluster.spec?.pullMode)
      throw new CliError(`${subject} is registered without --pull, and pullMode cannot change; deregister it first`);
    const earlier = await agentsOf(client, registration, flags);

    if (!cluster) await ensureNamespace(client, registration.namespace);
    const outcome = await writeCluster(client, registration, flags.label ?? {}, { pullMode: true });
    const kept = flags.replace ? undefined : earlier.find(({ spec }) => spec.clusterUID === cluster?.metadata.uid);
    for (const old of earlier) if (old !== kept) await revoke(client, old);
    const agent = kept ?? (await createAgent(client, registration, flags));
    const { namespace = "" } = agent.metadata;
    for (const [type, manifest] of accessManifests(agent).reverse())
      await client.apply(type, manifest, { fieldManager: INSTALL_FIELD_MANAGER });

    const { token, issuedAt, expiresAt } = await requestToken(
      client,
      { namespace, name: agent.metadata.name },
      joinDuration,
    );
    const join = joinData(kubeconfigOf("hub", { cluster: hub, user: { token } }), tokenDuration);
    for (const manifest of await agentManifests(image, flags.clusterRole, join))
      io.out.write(`---\n${toYaml(manifest)}`);

    io.err.line(`SveltosCluster ${subject} ${outcome}, with ClusterAgent ${keyOf(agent.metadata)}`);
    const within = describeDuration(expiresAt - issuedAt);
    io.err.line(`Apply these manifests in the cluster within ${within}. They hold a token, so keep them out of Git.`);
    if (agent.status?.clusterID)
      io.err.line("An agent has joined before, and they work only in that cluster. For another, add --replace.");
    if (isLoopback(hub.server))
      io.err.line(paint("yellow", "warning: "), `an agent in a pod cannot reach ${hub.server}; use --server`);
  });
}

/** In the order in which the controller prefers them. */
export async function agentsOf(client: KubeClient, cluster: Registration, flags: GlobalFlags): Promise<ClusterAgent[]> {
  const { items } = await client.list(clusterAgents, { namespace: await controllerNamespaceOf(client, flags) });
  return items.filter(({ spec }) => spec.clusterNamespace === cluster.namespace && spec.clusterName === cluster.name);
}

/** `--namespace` is the cluster's here. */
async function controllerNamespaceOf(client: KubeClient, flags: GlobalFlags): Promise<string> {
  return (await locateInstallation(client, { ...flags, namespace: undefined })).namespace;
}

async function createAgent(client: KubeClient, cluster: Registration, flags: GlobalFlags): Promise<ClusterAgent> {
  const { uid } = (await client.get(sveltosClusters, cluster)).metadata;
  return client.create(clusterAgents, {
    metadata: { namespace: await controllerNamespaceOf(client, flags), name: newAgentName(), labels: MANAGED_BY },
    spec: { clusterNamespace: cluster.namespace, clusterName: cluster.name, clusterUID: uid },
  });
}

/** This machine's proxy is left out. An agent follows its own HTTPS_PROXY. */
function addressOf({ endpoint }: KubeClient, flags: RegisterFlags): ClusterEntry & { readonly server: string } {
  if (endpoint.insecureSkipTlsVerify || !endpoint.server.startsWith("https:")) {
    throw new CliError(
      "the kubeconfig does not verify the management cluster, and an agent must, since it does what that says; use one with a certificate authority",
    );
  }
  return {
    server: flags.server ?? endpoint.server,
    "certificate-authority-data": endpoint.ca && base64(endpoint.ca),
    "tls-server-name": flags.tlsServerName ?? endpoint.tlsServerName,
  };
}

async function agentManifests(image: string, clusterRole: string | undefined, data: object): Promise<Manifest[]> {
  const shipped = JSON.stringify(await readKustomization(packagePath("config/agent")));
  const manifests = JSON.parse(shipped, (key, value: unknown) => {
    if (key === "image") return image;
    return value === "cluster-admin" ? (clusterRole ?? value) : value;
  }) as Manifest[];
  const secret = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { namespace: AGENT_NAMESPACE, name: JOIN_SECRET },
    data,
  };
  // The Deployment comes last, after all that its pod needs.
  return manifests.toSpliced(-1, 0, secret);
}
