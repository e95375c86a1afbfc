/** The kubeconfig format. No error from here quotes the text, which is usually a Secret. */
import yaml from "js-yaml";
import { z } from "zod";
import { STRINGS_AND_NULL } from "../api/yaml.ts";

export class KubeconfigError extends Error {
  override readonly name = "KubeconfigError";
}

/** The extension of a cluster that is handed to a credential plugin. */
export const EXEC_EXTENSION = "client.authentication.k8s.io/exec";

const maxLength = 4 * 1024 * 1024;

/** Go writes an unset field as null or as an empty string, and both mean absent. */
function optional<T extends z.ZodType>(schema: T): z.ZodType<z.output<T> | undefined> {
  return z.preprocess((value) => (value === null || value === "" ? undefined : value), schema.optional());
}

const text = optional(z.string());
const flag = optional(z.stringbool({ truthy: ["true", "yes", "on"], falsy: ["false", "no", "off"] }));

const extensions = optional(z.array(z.object({ name: text, extension: z.unknown().optional() })));

const cluster = z.object({
  server: text,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": flag,
  "tls-server-name": text,
  "proxy-url": text,
  extensions,
});

const exec = z.object({
  apiVersion: text,
  command: z.string(),
  args: optional(z.array(z.string())),
  env: optional(z.array(z.object({ name: z.string(), value: text }))),
  installHint: text,
  interactiveMode: optional(z.enum(["Never", "IfAvailable", "Always"])),
  provideClusterInfo: flag,
});

const user = z.object({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  as: text,
  "as-uid": text,
  "as-groups": optional(z.array(z.string())),
  "as-user-extra": optional(z.record(z.string(), z.array(z.string()))),
  exec: optional(exec),
  "auth-provider": optional(z.object({ name: z.string(), config: optional(z.record(z.string(), text)) })),
});

const context = z.object({ cluster: text, user: text, namespace: text });

// A Secret's entries are checked only once selected: that keeps the work linear however many aliases repeat one.
const kubeconfig = z.object({
  "current-context": text,
  clusters: optional(z.array(z.object({ name: text, cluster: z.unknown().optional() }))),
  users: optional(z.array(z.object({ name: text, user: z.unknown().optional() }))),
  contexts: optional(z.array(z.object({ name: text, context: z.unknown().optional() }))),
});

export type ClusterEntry = Partial<z.output<typeof cluster>>;
export type UserEntry = Partial<z.output<typeof user>>;

export interface ClusterAccess {
  readonly cluster: ClusterEntry;
  readonly user: UserEntry;
}

export interface SelectedContext extends ClusterAccess {
  readonly namespace?: string;
  readonly userName?: string;
}

interface CheckedKubeconfig {
  readonly "current-context"?: string;
  readonly clusters: readonly { readonly name?: string; readonly cluster: ClusterEntry }[];
  readonly users: readonly { readonly name?: string; readonly user: UserEntry }[];
  readonly contexts: readonly { readonly name?: string; readonly context: z.output<typeof context> }[];
}

/** One context of a kubeconfig, by default the current one. Its other entries are not looked at. */
export function selectContext(source: string, requested?: string): SelectedContext {
  const { contexts = [], clusters = [], users = [], "current-context": current } = parseDocument(source);
  const wanted = contextName(contexts, current, requested);
  const selected = check(context, contexts.find(({ name }) => name === wanted)?.context, ["context"]);
  const namedCluster = clusters.find(({ name }) => name === selected.cluster);
  const namedUser = users.find(({ name }) => name === selected.user);
  if (!namedCluster) throw undefinedEntry("cluster");
  if (selected.user && !namedUser) throw undefinedEntry("user");
  return {
    namespace: selected.namespace,
    userName: selected.user,
    cluster: clusterChecker(source)(namedCluster.cluster, clusters.indexOf(namedCluster)),
    user: check(user, namedUser?.user, ["user"]),
  };
}

/** A kubeconfig with this one context, so that no other cluster's credentials travel with it. */
export function kubeconfigOf(name: string, access: ClusterAccess): string {
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: access.cluster }],
    users: [{ name, user: access.user }],
  };
  return yaml.dump(config, { lineWidth: -1, skipInvalid: true });
}

/** Every entry of a kubeconfig file, with its types checked. An error starts with `origin`. */
export function checkedKubeconfig(source: string, origin: string): CheckedKubeconfig {
  try {
    const { contexts = [], clusters = [], users = [], ...rest } = parseDocument(source);
    const checkCluster = clusterChecker(source);
    return {
      ...rest,
      contexts: contexts.map((each) => ({ ...each, context: check(context, each.context, ["context"]) })),
      clusters: clusters.map((each, index) => ({
        ...each,
        cluster: checkCluster(each.cluster, index),
      })),
      users: users.map((each) => ({ ...each, user: check(user, each.user, ["user"]) })),
    };
  } catch (error) {
    throw error instanceof KubeconfigError ? new KubeconfigError(`${origin}: ${error.message}`) : error;
  }
}

/** The one that was asked for, else the current one, else the only one. */
export function contextName(
  contexts: readonly { readonly name?: string }[],
  current: string | undefined,
  requested?: string,
): string | undefined {
  if (contexts.length === 0) throw new KubeconfigError("the kubeconfig has no contexts");
  const wanted = requested ?? current;
  if (wanted === undefined) {
    if (contexts.length > 1) throw new KubeconfigError("the kubeconfig has several contexts and no current-context");
    return contexts[0]?.name;
  }
  if (contexts.some(({ name }) => name === wanted)) return wanted;
  throw new KubeconfigError(
    requested === undefined
      ? "the kubeconfig's current-context names a context that it does not define"
      : `the kubeconfig has no context "${requested}"`,
  );
}

export function undefinedEntry(what: string): KubeconfigError {
  return new KubeconfigError(`the kubeconfig's context names a ${what} that it does not define`);
}

function parseDocument(source: string): z.output<typeof kubeconfig> {
  if (source.length > maxLength) throw new KubeconfigError("the kubeconfig is larger than 4 MiB");
  const document = parseYaml(source) ?? {};
  if (typeof document === "string") {
    throw new KubeconfigError("the kubeconfig is plain text, not a YAML mapping; was it base64-encoded twice?");
  }
  return check(kubeconfig, document, []);
}

/** A plugin's settings may be numbers and booleans, unlike the kubeconfig's own fields, so the text is read again. */
function clusterChecker(source: string): (value: unknown, index: number) => ClusterEntry {
  let typed: readonly unknown[] | undefined;
  return (value, index) => {
    const entry = check(cluster, value, ["cluster"]);
    if (!entry.extensions?.some(({ name }) => name === EXEC_EXTENSION)) return { ...entry, extensions: undefined };
    typed ??= z.object({ clusters: z.array(z.unknown()) }).parse(parseYaml(source, yaml.DEFAULT_SCHEMA)).clusters;
    const own = z.object({ cluster: z.object({ extensions }) }).safeParse(typed[index]).data?.cluster;
    return { ...entry, extensions: (own ?? entry).extensions?.filter(({ name }) => name === EXEC_EXTENSION) };
  };
}

/** By default every scalar stays a string, so a context named 1 or a numeric password is read as it was written. */
function parseYaml(source: string, schema = STRINGS_AND_NULL): unknown {
  try {
    return yaml.loadAll(source, null, { schema, json: true }).find((document) => document !== null);
  } catch (error) {
    // The parser's own message and reason quote the input, so it is not kept even as the cause.
    const where = error instanceof yaml.YAMLException && error.mark ? ` (line ${error.mark.line + 1})` : "";
    throw new KubeconfigError(`the kubeconfig is not valid YAML${where}`);
  }
}

function check<T>(schema: z.ZodType<T>, value: unknown, prefix: readonly string[]): T {
  const result = schema.safeParse(value ?? {});
  if (result.success) return result.data;
  const path = [...prefix, ...(result.error.issues[0]?.path ?? [])].slice(0, 3).join(".");
  throw new KubeconfigError(`the kubeconfig's ${path || "top level"} is missing or has the wrong type`);
}
