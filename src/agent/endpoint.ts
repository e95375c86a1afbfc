/** The way into the agent's own cluster. The controller's loader would double the memory that an idle agent takes. */
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { type Endpoint, endpointOf, KubeconfigError } from "../kube/kubeconfig.ts";
import { type SelectedContext, selectContext } from "../kube/kubeconfig-schema.ts";
import { localLogin, readLocalFile } from "../kube/login.ts";

const ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** KUBECONFIG is not read: on most machines it names some other cluster. */
export async function ownEndpoint(
  { kubeconfig, context }: { readonly kubeconfig?: string; readonly context?: string },
  env: NodeJS.ProcessEnv,
): Promise<Endpoint> {
  if (kubeconfig === undefined && context !== undefined) throw new KubeconfigError("--context needs --kubeconfig");
  return endpointOf(kubeconfig === undefined ? inPod(env) : await inFile(kubeconfig, context), localLogin, { env });
}

function inPod({ KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port }: NodeJS.ProcessEnv): SelectedContext {
  if (!host) throw new KubeconfigError("the agent is not in a pod; name its own cluster with --kubeconfig");
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port ?? 443}`;
  return { cluster: { server, "certificate-authority": `${ACCOUNT}/ca.crt` }, user: { tokenFile: `${ACCOUNT}/token` } };
}

async function inFile(given: string, context: string | undefined): Promise<SelectedContext> {
  const path = given.replace(/^~(?=\/)/, homedir);
  const { cluster, user } = selectContext(await readLocalFile(path, "the kubeconfig"), context);
  const beside = (file: string | undefined): string | undefined => file && resolve(dirname(path), file);
  const { exec, tokenFile, "client-certificate": certificate, "client-key": key } = user;
  return {
    cluster: { ...cluster, "certificate-authority": beside(cluster["certificate-authority"]) },
    user: {
      ...user,
      tokenFile: beside(tokenFile),
      "client-certificate": beside(certificate),
      "client-key": beside(key),
      exec: exec?.command.includes("/") ? { ...exec, command: resolve(dirname(path), exec.command) } : exec,
    },
  };
}
