/** Finds a kubeconfig and turns its selected context into an Endpoint. */
import { existsSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import type { Endpoint } from "./endpoint.ts";
import {
  KubeconfigError,
  type KubeconfigFile,
  readKubeconfig,
  selectContext,
  type SelectedContext,
} from "./kubeconfig-schema.ts";
import { loginFor, readReferencedFile } from "./login.ts";

export type { Endpoint };
export { KubeconfigError };

export interface ParseOptions {
  /** Whether the text may run programs and read files on this machine. */
  readonly trusted: boolean;
  readonly context?: string;
}

export interface LoadOptions {
  readonly path?: string;
  readonly context?: string;
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Where a pod's token, CA and namespace are mounted. */
  readonly serviceAccountDirectory?: string;
}

/** Reads a kubeconfig that came from a Secret. A KubeconfigError never quotes it. */
export async function parseKubeconfig(text: string, { trusted, context }: ParseOptions): Promise<Endpoint> {
  const selected = selectContext([readKubeconfig(text, ".")], context);
  if (!trusted) refuseLocalAccess(selected);
  return endpointOf(selected);
}

/** Our own credentials: from `path`, else KUBECONFIG, else the pod's ServiceAccount, else ~/.kube/config. */
export async function loadKubeconfig(options: LoadOptions): Promise<Endpoint> {
  const { path, context, env, serviceAccountDirectory = "/var/run/secrets/kubernetes.io/serviceaccount" } = options;
  if (!path && !env.KUBECONFIG && env.KUBERNETES_SERVICE_HOST) {
    return inCluster(env.KUBERNETES_SERVICE_HOST, env.KUBERNETES_SERVICE_PORT ?? "443", serviceAccountDirectory);
  }
  const files = await Promise.all((path ? [path] : defaultPaths(env)).map(loadFile));
  return endpointOf(selectContext(files, context));
}

function defaultPaths(env: LoadOptions["env"]): string[] {
  const candidates = env.KUBECONFIG
    ? env.KUBECONFIG.split(delimiter)
    : [join(env.HOME ?? homedir(), ".kube", "config")];
  const found = candidates.filter((candidate) => existsSync(candidate));
  if (found.length > 0) return found;
  throw new KubeconfigError(
    `there is no kubeconfig at ${candidates.join(" or ")}; pass --kubeconfig or set KUBECONFIG`,
  );
}

async function loadFile(path: string): Promise<KubeconfigFile> {
  const text = await readReferencedFile(path, "the kubeconfig");
  try {
    return readKubeconfig(text, dirname(resolve(path)));
  } catch (error) {
    throw error instanceof KubeconfigError ? new KubeconfigError(`${path}: ${error.message}`) : error;
  }
}

async function inCluster(host: string, port: string, directory: string): Promise<Endpoint> {
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const namespace = await readReferencedFile(join(directory, "namespace"), "the ServiceAccount's namespace");
  return endpointOf({
    namespace: namespace.trim(),
    cluster: { server, "certificate-authority": "ca.crt" },
    clusterDirectory: directory,
    user: { tokenFile: "token" },
    userDirectory: directory,
  });
}

/** Whoever can write such a Secret could otherwise run code as us, or have our own token sent to their server. */
function refuseLocalAccess({ cluster, user }: SelectedContext): void {
  const refusals = [
    [user.exec, "exec, which runs a program"],
    [user["auth-provider"], "auth-provider, which can run a program"],
    [user.tokenFile, "tokenFile, which reads a file"],
    [user["client-certificate"], "client-certificate, which reads a file"],
    [user["client-key"], "client-key, which reads a file"],
    [cluster["certificate-authority"], "certificate-authority, which reads a file"],
  ] as const;
  const refusal = refusals.find(([value]) => value !== undefined)?.[1];
  if (refusal) {
    throw new KubeconfigError(`the kubeconfig uses ${refusal} on the controller; embed a token or certificate instead`);
  }
}

async function endpointOf(selected: SelectedContext): Promise<Endpoint> {
  const { cluster, clusterDirectory, user, userDirectory, namespace } = selected;
  if (!cluster.server) throw new KubeconfigError("the kubeconfig's cluster has no server");
  const server = urlOf("server", cluster.server, ["https", "http"]);
  const proxy = cluster["proxy-url"] && urlOf("proxy-url", cluster["proxy-url"], ["http", "https", "socks5"]);
  const cert = await pem(user, "client-certificate", userDirectory);
  const key = await pem(user, "client-key", userDirectory);
  if (cert && !key) throw new KubeconfigError("the kubeconfig has a client certificate but no client key");
  return {
    server: server.origin + server.pathname.replace(/\/$/, ""),
    ca: await pem(cluster, "certificate-authority", clusterDirectory),
    insecureSkipTlsVerify: cluster["insecure-skip-tls-verify"],
    tlsServerName: cluster["tls-server-name"],
    proxyUrl: proxy ? proxy.href : undefined,
    namespace,
    login: await loginFor(user, userDirectory, cert ? { cert, key } : {}),
  };
}

function urlOf(field: string, value: string, schemes: readonly string[]): URL {
  const url = URL.canParse(value) ? new URL(value) : undefined;
  if (url?.hostname && schemes.includes(url.protocol.slice(0, -1))) return url;
  const starts = schemes.map((scheme) => `${scheme}://`).join(" or ");
  throw new KubeconfigError(`the kubeconfig's ${field} must be a URL that starts with ${starts}`);
}

/** Reads `<field>-data`, or else the file that `<field>` names. */
async function pem<Field extends string>(
  entry: Partial<Record<NoInfer<Field | `${Field}-data`>, string>>,
  field: Field,
  directory: string,
): Promise<string | undefined> {
  const data: string | undefined = entry[`${field}-data`];
  const path: string | undefined = entry[field];
  const text = data
    ? Buffer.from(data, "base64").toString()
    : path && (await readReferencedFile(resolve(directory, path), field));
  if (text === undefined || text.includes("-----BEGIN ")) return text;
  throw new KubeconfigError(`the kubeconfig's ${data ? `${field}-data is not base64-encoded` : `${field} is not`} PEM`);
}
