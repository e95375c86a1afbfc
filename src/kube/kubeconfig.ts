/** Turns a kubeconfig's context into an Endpoint. */
import { messageOf } from "../api/failure.ts";
import type { Operator } from "./credential-plugin.ts";
import type { Endpoint } from "./endpoint.ts";
import { proxyFor } from "./http/hosts.ts";
import { KubeconfigError, selectContext, type SelectedContext, type UserEntry } from "./kubeconfig-schema.ts";
import { type ClientCertificate, fixedLogin, localLogin, type LoginFactory, readLocalFile } from "./login.ts";

export type { Endpoint };
export { KubeconfigError };

const OWN_SERVER_NAMES = ["kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"];

export interface Surroundings {
  /** Where HTTPS_PROXY and NO_PROXY are looked up. By default, the process's. */
  readonly env?: NodeJS.ProcessEnv;
  readonly operator?: Operator;
}

interface ParseOptions extends Surroundings {
  /** Whether the text may run programs and read files on this machine. */
  readonly trusted: boolean;
}

/** Reads a kubeconfig that came from a Secret. A KubeconfigError never quotes it. */
export async function parseKubeconfig(text: string, { trusted, ...surroundings }: ParseOptions): Promise<Endpoint> {
  const selected = selectContext(text);
  const access = localAccessOf(selected);
  // Whoever can write such a Secret could otherwise run code as us, or have our own token sent to their server.
  if (access && !trusted) {
    throw new KubeconfigError(`the kubeconfig uses ${access} on the controller; embed a token or certificate instead`);
  }
  return endpointOf(selected, access ? localLogin : fixedLogin, surroundings);
}

function localAccessOf({ cluster, user }: SelectedContext): string | undefined {
  const fields = [
    [user.exec, "exec, which runs a program"],
    [user["auth-provider"], "auth-provider, which can run a program"],
    [user.tokenFile, "tokenFile, which reads a file"],
    [user["client-certificate"], "client-certificate, which reads a file"],
    [user["client-key"], "client-key, which reads a file"],
    [cluster["certificate-authority"], "certificate-authority, which reads a file"],
  ] as const;
  return fields.find(([value]) => value !== undefined)?.[1];
}

export async function endpointOf(
  { cluster, user, namespace }: SelectedContext,
  login: LoginFactory,
  { env = process.env, operator }: Surroundings,
): Promise<Endpoint> {
  if (!cluster.server) throw new KubeconfigError("the kubeconfig's cluster has no server");
  const server = urlOf("server", cluster.server, ["https", "http"]);
  const proxy = cluster["proxy-url"]
    ? urlOf("proxy-url", cluster["proxy-url"], ["http", "https", "socks5"])
    : environmentProxy(server, env);
  const ca = await pem(cluster, "certificate-authority");
  const inlined = { ...cluster, "certificate-authority-data": ca && Buffer.from(ca).toString("base64") };
  return {
    server: server.origin + server.pathname.replace(/\/$/, ""),
    ca,
    insecureSkipTlsVerify: cluster["insecure-skip-tls-verify"],
    tlsServerName: cluster["tls-server-name"],
    proxyUrl: proxy?.href,
    namespace,
    login: await login(user, { cluster: inlined, operator, readCertificate: () => certificateOf(user) }),
  };
}

/** A pod's own API server is always reached directly: its address means nothing to a proxy outside the cluster. */
function environmentProxy(server: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const own = env.KUBERNETES_SERVICE_HOST;
  try {
    return proxyFor(server, env, own ? [own, ...OWN_SERVER_NAMES] : []);
  } catch (error) {
    throw new KubeconfigError(messageOf(error));
  }
}

async function certificateOf(user: UserEntry): Promise<ClientCertificate> {
  const cert = await pem(user, "client-certificate");
  const key = await pem(user, "client-key");
  if (cert && !key) throw new KubeconfigError("the kubeconfig has a client certificate but no client key");
  return cert ? { cert, key } : {};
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
): Promise<string | undefined> {
  const data: string | undefined = entry[`${field}-data`];
  const path: string | undefined = entry[field];
  const text = data ? Buffer.from(data, "base64").toString() : path && (await readLocalFile(path, field));
  if (text === undefined || text.includes("-----BEGIN ")) return text;
  throw new KubeconfigError(`the kubeconfig's ${data ? `${field}-data is not base64-encoded` : `${field} is not`} PEM`);
}
