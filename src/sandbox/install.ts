/** Sets a sandbox cluster up as an operator would, from the manifests that ship with the package. */
import { groupVersionKindOf, type Manifest, type StringMap } from "../api/object.ts";
import { customResourceDefinitions, namespaces, secrets } from "../api/resources/builtin.ts";
import { type SveltosCluster, sveltosClusters } from "../api/resources/sveltos-cluster.ts";
import type { KubeClient } from "../kube/client.ts";
import { Discovery } from "../kube/discovery.ts";
import type { ApiServer } from "./api-server.ts";
import { poll } from "./poll.ts";
import { packagePath, readKustomization, readManifests } from "./shipped.ts";

export interface Installation {
  readonly namespace: string;
  /** Authenticates as the controller's ServiceAccount. */
  readonly token: string;
}

interface Registration {
  readonly namespace: string;
  readonly name: string;
  readonly labels?: StringMap;
  readonly kubeconfig: string;
}

const controllerNamespace = "fleetwright-system";
const serviceAccount = "fleetwright";
const fieldManager = "fleetwright-sandbox";

/** Everything but the Deployment, which no node could run: the caller runs the controller with the token. */
export async function installFleetwright(server: ApiServer): Promise<Installation> {
  const { client } = server;
  const definitions = await readKustomization(packagePath("crds"));
  await Promise.all(definitions.map((crd) => client.apply(customResourceDefinitions, crd, { fieldManager })));
  await applyFile(client, packagePath("config/namespace.yaml"));
  await applyFile(client, packagePath("config/rbac.yaml"));
  const [token] = await Promise.all([
    server.kubectl("create", "token", serviceAccount, `--namespace=${controllerNamespace}`, "--duration=8760h"),
    ...definitions.map(({ metadata }) => poll(() => expectEstablished(client, metadata.name))),
  ]);
  return { namespace: controllerNamespace, token: token.trim() };
}

/** Applies the documents of a YAML file in order, and returns them. */
export async function applyFile(client: KubeClient, path: string): Promise<Manifest[]> {
  const discovery = new Discovery(client);
  const manifests = await readManifests(path);
  for (const manifest of manifests) {
    const type = await discovery.resolve(groupVersionKindOf(manifest));
    if (!type) throw new Error(`${path}: the server does not serve ${manifest.kind} in ${manifest.apiVersion}`);
    await client.apply(type, manifest, { fieldManager });
  }
  return manifests;
}

/** Creates the namespace too, if it is missing. */
export async function registerCluster(client: KubeClient, registration: Registration): Promise<SveltosCluster> {
  const { namespace, name, labels, kubeconfig } = registration;
  await client.apply(
    namespaces,
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
    { fieldManager },
  );
  await client.create(secrets, {
    metadata: { namespace, name: `${name}-sveltos-kubeconfig` },
    data: { kubeconfig: Buffer.from(kubeconfig).toString("base64") },
  });
  return client.create(sveltosClusters, { metadata: { namespace, name, labels }, spec: {} });
}

async function expectEstablished(client: KubeClient, name: string): Promise<void> {
  const { status } = await client.get(customResourceDefinitions, { name });
  if (!status?.conditions?.some((condition) => condition.type === "Established" && condition.status === "True")) {
    throw new Error(`CustomResourceDefinition ${name} is not established`);
  }
}
