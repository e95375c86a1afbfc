/** The kubeconfigs of whoever runs us, loaded by client-node's KubeConfig. Importing this takes most of a second. */
import { existsSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { type Cluster, KubeConfig, type User } from "@kubernetes/client-node";
import type { Endpoint } from "./endpoint.ts";
import { endpointOf, type Surroundings } from "./kubeconfig.ts";
import {
  checkedKubeconfig,
  type ClusterEntry,
  contextName,
  KubeconfigError,
  type SelectedContext,
  undefinedEntry,
  type UserEntry,
} from "./kubeconfig-schema.ts";
import { localLogin, readLocalFile } from "./login.ts";

type Env = Readonly<Record<string, string | undefined>>;

interface LoadOptions extends Surroundings {
  readonly path?: string;
  readonly context?: string;
  readonly env: Env;
  /** What a pod's /var/run/secrets is under. */
  readonly root?: string;
}

/** KubeConfig drops `tokenFile` and all impersonation but `as`, so each user keeps the entry that it was read from. */
interface LoadedUser extends User {
  readonly entry?: UserEntry;
}

/** It drops a cluster's extensions too. */
interface LoadedCluster extends Cluster, Pick<ClusterEntry, "extensions"> {}

const HOME_CONFIG = join("~", ".kube", "config");

/**
 * The management cluster: from `path`, else KUBECONFIG, else ~/.kube/config. As in kubectl, the pod's ServiceAccount
 * comes last. It never stands in for a file or a context that was asked for, which would act on the wrong cluster.
 */
export async function loadKubeconfig({ path, context, root, ...surroundings }: LoadOptions): Promise<Endpoint> {
  const { env } = surroundings;
  const isNamed = Boolean(path || env.KUBECONFIG) || context !== undefined;
  const host = isNamed ? undefined : env.KUBERNETES_SERVICE_HOST;
  const paths = path ? [expandHome(path, env)] : host ? homeConfig(env) : defaultPaths(env, "--kubeconfig");
  const files = await Promise.all(
    paths.map(async (each) => loadText(await readLocalFile(each, "the kubeconfig"), each)),
  );
  if (!host || files.some((file) => file.currentContext)) {
    return endpointOf(selectMerged(files, context), localLogin, surroundings);
  }
  const own = inCluster(host, env.KUBERNETES_SERVICE_PORT ?? "443", root);
  return { ...(await endpointOf(own, localLogin, surroundings)), isInCluster: true };
}

function homeConfig(env: Env): string[] {
  try {
    return [expandHome(HOME_CONFIG, env)].filter((path) => existsSync(path));
  } catch {
    // A pod's user may have no home directory.
    return [];
  }
}

/** The files of KUBECONFIG that exist, else ~/.kube/config. If there are none, the error suggests `flag`. */
export function defaultPaths(env: Env, flag: string): string[] {
  const candidates = splitPaths(env.KUBECONFIG || HOME_CONFIG, env);
  const found = candidates.filter((candidate) => existsSync(candidate));
  if (found.length > 0) return found;
  throw new KubeconfigError(`there is no kubeconfig at ${candidates.join(" or ")}; pass ${flag} or set KUBECONFIG`);
}

export function splitPaths(list: string, env: Env): string[] {
  return list.split(delimiter).flatMap((each) => (each ? expandHome(each, env) : []));
}

/** A shell leaves the tilde of --flag=~/file as it is. */
function expandHome(path: string, env: Env): string {
  return path.replace(/^~(?=[/\\])/, () => env.HOME ?? homedir());
}

/** The files that the text names are taken to be relative to `path`. */
export function loadText(text: string, path: string): KubeConfig {
  // Checked first, because KubeConfig's own errors quote the text, credentials included.
  const file = checkedKubeconfig(text, path);
  const directory = dirname(resolve(path));
  const config = new KubeConfig();
  config.loadFromString(JSON.stringify(file), { onInvalidEntry: "filter" });
  config.makePathsAbsolute(directory);
  config.clusters = config.clusters.map(
    (cluster): LoadedCluster => ({
      ...cluster,
      extensions: file.clusters.find(({ name }) => name === cluster.name)?.cluster.extensions,
    }),
  );
  config.users = config.users.map((user): LoadedUser => {
    const { tokenFile, exec, ...rest } = file.users.find(({ name }) => name === user.name)?.user ?? {};
    const command = exec?.command.includes("/") && resolve(directory, exec.command);
    const entry = { ...rest, tokenFile: tokenFile && resolve(directory, tokenFile) };
    return { ...user, entry: { ...entry, exec: exec && { ...exec, command: command || exec.command } } };
  });
  return config;
}

/** As in kubectl, the first file to define a name wins. `mergeConfig` would throw on a name that two files have. */
export function selectMerged(files: readonly KubeConfig[], requested?: string): SelectedContext {
  const contexts = files.flatMap((file) => file.contexts);
  const current = files.find((file) => file.currentContext)?.currentContext;
  const config = new KubeConfig();
  config.loadFromOptions({
    contexts,
    clusters: files.flatMap((file) => file.clusters),
    users: files.flatMap((file) => file.users),
    currentContext: contextName(contexts, current, requested),
  });
  return currentContextOf(config);
}

function inCluster(host: string, port: string, root: string | undefined): SelectedContext {
  const config = new KubeConfig();
  config.loadFromCluster(root);
  const selected = currentContextOf(config);
  // KubeConfig would send the token over plain http if the port were 80, 8001 or 8080.
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return { ...selected, cluster: { ...selected.cluster, server } };
}

function currentContextOf(config: KubeConfig): SelectedContext {
  const context = config.getContextObject(config.getCurrentContext());
  const cluster: LoadedCluster | null = config.getCurrentCluster();
  const user: LoadedUser | null = config.getCurrentUser();
  if (!cluster) throw new KubeconfigError(`${undefinedEntry("cluster").message}, or that has no server`);
  if (context?.user && !user) throw undefinedEntry("user");
  return {
    namespace: context?.namespace?.trim(),
    cluster: {
      server: cluster.server,
      "certificate-authority": cluster.caFile,
      "certificate-authority-data": cluster.caData,
      "insecure-skip-tls-verify": cluster.skipTLSVerify || undefined,
      "tls-server-name": cluster.tlsServerName,
      "proxy-url": cluster.proxyUrl,
      extensions: cluster.extensions,
    },
    user: {
      ...user?.entry,
      "client-certificate": user?.certFile,
      "client-key": user?.keyFile,
      "auth-provider": user?.authProvider,
    },
  };
}
