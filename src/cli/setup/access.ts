/** Reads the way into a cluster from the user's kubeconfigs, with every file that it refers to inlined. */
import { existsSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import type { KubeConfig } from "@kubernetes/client-node";
import { decodeText } from "../../api/text.ts";
import { firstFew } from "../../api/wording.ts";
import { type ClusterAccess, KubeconfigError, type SelectedContext } from "../../kube/kubeconfig-schema.ts";
import { defaultPaths, loadText, selectMerged, splitPaths } from "../../kube/local-kubeconfig.ts";
import { readLocalFile } from "../../kube/login.ts";
import { CliError } from "../common/errors.ts";
import type { Io } from "../common/io.ts";

interface AccessSource {
  /** A file, a list like KUBECONFIG's, or `-`. */
  readonly path?: string;
  readonly context?: string;
}

const CONTEXTS_SHOWN = 20;
/** What pasting from a page or a chat does to a file. The parser's own message would quote the credentials. */
const SLIPS = [
  [/^```/m, "a Markdown code fence"],
  [/\u00a0/, "a no-break space"],
  [/^\s*\/\//m, "a // comment"],
  [/^ *\t/m, "a tab as indentation"],
] as const;

export async function readAccess(
  { path, context }: AccessSource,
  io: Pick<Io, "env" | "stdin">,
): Promise<ClusterAccess> {
  const paths = pathsOf(path, io.env);
  const files = await Promise.all(paths.map((each) => loadFile(each, io)));
  const { cluster, user } = select(files, context, paths);
  const { "certificate-authority": caFile, ...address } = cluster;
  const { "client-certificate": certFile, "client-key": keyFile, tokenFile, ...login } = user;
  const inline = async (file: string | undefined, field: string): Promise<string | undefined> =>
    file && base64(await readLocalFile(file, `the kubeconfig's ${field}`));
  address["certificate-authority-data"] ??= await inline(caFile, "certificate-authority");
  login["client-certificate-data"] ??= await inline(certFile, "client-certificate");
  login["client-key-data"] ??= await inline(keyFile, "client-key");
  if (tokenFile) login.token = (await readLocalFile(tokenFile, "the kubeconfig's tokenFile")).trim();
  return { cluster: address, user: login };
}

export function base64(text: string): string {
  return Buffer.from(text).toString("base64");
}

function pathsOf(path: string | undefined, env: Io["env"]): string[] {
  if (path === undefined) return defaultPaths(env, "--from-kubeconfig");
  if (path === "") throw new CliError("the kubeconfig's path is empty");
  return existsSync(path) ? [path] : splitPaths(path, env);
}

async function loadFile(path: string, io: Pick<Io, "stdin">): Promise<KubeConfig> {
  const origin = path === "-" ? "stdin" : path;
  const text = path === "-" ? decodeText(await buffer(io.stdin), origin) : await readLocalFile(path, "the kubeconfig");
  if (/^[A-Za-z0-9+/=\r\n]{100,}$/.test(text))
    throw new CliError(`${origin} holds base64, not a kubeconfig; decode it with "base64 -d"`);
  if (/: "?(DATA\+OMITTED|REDACTED)"?,?\s*$/m.test(text)) {
    throw new CliError(`${origin} has had its credentials left out; save it with "kubectl config view --raw"`);
  }
  try {
    return loadText(text, origin);
  } catch (error) {
    throw error instanceof KubeconfigError ? new CliError(error.message + slipIn(text)) : error;
  }
}

function slipIn(text: string): string {
  const slip = SLIPS.find(([pattern]) => pattern.test(text))?.[1];
  return slip ? `; it has ${slip}` : "";
}

function select(files: readonly KubeConfig[], context: string | undefined, paths: readonly string[]): SelectedContext {
  try {
    return selectMerged(files, context);
  } catch (error) {
    if (!(error instanceof KubeconfigError)) throw error;
    const names = files.flatMap(({ contexts }) => contexts.map(({ name }) => name));
    const shown = firstFew(names, CONTEXTS_SHOWN);
    const choice = names.length > 0 ? `; --from-context can name: ${shown}` : "";
    throw new CliError(`${paths.join(", ")}: ${error.message}${choice}`);
  }
}
