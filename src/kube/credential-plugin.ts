/**
 * Runs a kubeconfig's `exec` plugin as kubectl does. KubeConfig's own runner gives it neither the terminal nor the
 * cluster, and runs it again for every request if its token has no expiry.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { z } from "zod";
import { parseJson } from "../api/json.ts";
import { type ClusterEntry, EXEC_EXTENSION, KubeconfigError, type UserEntry } from "./kubeconfig-schema.ts";

/** Whoever ran the command. The controller has nobody. */
export interface Operator {
  /** Whether the process's stdin and stderr are a terminal, which the plugin may then use. */
  readonly isTerminal: boolean;
  /** Without a terminal, this is given the plugin's stderr as it comes: it may hold a link to log in at. */
  readonly err: { write(text: string): void };
  readonly signal: AbortSignal;
}

type Exec = NonNullable<UserEntry["exec"]>;

const text = z.string().nullish();
const execCredential = z.object({
  status: z.object({ token: text, clientCertificateData: text, clientKeyData: text, expirationTimestamp: text }),
});

export interface Issued {
  readonly token?: string;
  readonly cert?: string;
  readonly key?: string;
  /** As `Date.now()` counts. Without an expiry, they are good until the server refuses them. */
  readonly expires: number;
}

/** With nobody to interrupt it, a plugin that hangs would keep its cluster unreachable for good. */
const UNATTENDED_TIMEOUT_MS = 60_000;
const MAX_OUTPUT_LENGTH = 1024 * 1024;
const MAX_COMPLAINT_LENGTH = 400;

/** `cluster` has its certificate authority inlined. No error quotes the plugin's stdout. */
export async function runPlugin(exec: Exec, cluster: ClusterEntry, operator?: Operator): Promise<Issued> {
  const interactive = exec.interactiveMode !== "Never" && Boolean(operator?.isTerminal);
  if (exec.interactiveMode === "Always" && !interactive) {
    throw failure(exec, "needs a terminal, as its interactiveMode is Always");
  }
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(cluster) : undefined };
  const info = JSON.stringify({ apiVersion: exec.apiVersion, kind: "ExecCredential", spec });
  const output = await run(exec, info, interactive, operator);

  const status = execCredential.safeParse(parseJson(Buffer.from(output))).data?.status;
  if (!status) throw failure(exec, "did not print an ExecCredential as JSON");
  const [token, cert, key] = [status.token, status.clientCertificateData, status.clientKeyData].map(
    (value) => value || undefined,
  );
  if (!cert !== !key) throw failure(exec, "gave only one of a client certificate and its key");
  if (!token && !cert) throw failure(exec, "gave neither a token nor a client certificate");
  return { token, cert, key, expires: Date.parse(status.expirationTimestamp ?? "") || Number.POSITIVE_INFINITY };
}

function clusterInfo(cluster: ClusterEntry): object {
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"],
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"],
    "certificate-authority-data": cluster["certificate-authority-data"],
    "proxy-url": cluster["proxy-url"],
    config: cluster.extensions?.find(({ name }) => name === EXEC_EXTENSION)?.extension,
  };
}

async function run(exec: Exec, info: string, interactive: boolean, operator?: Operator): Promise<string> {
  const signal = operator?.signal ?? AbortSignal.timeout(UNATTENDED_TIMEOUT_MS);
  signal.throwIfAborted();
  const own = Object.fromEntries((exec.env ?? []).map(({ name, value = "" }) => [name, value]));
  const child = spawn(exec.command, exec.args ?? [], {
    env: { ...process.env, ...own, KUBERNETES_EXEC_INFO: info },
    stdio: [interactive ? "inherit" : "ignore", "pipe", operator?.isTerminal ? "inherit" : "pipe"],
  });
  let output = "";
  let complaint = "";
  child.stdout?.setEncoding("utf8").on("data", (chunk: string) => {
    if (output.length < MAX_OUTPUT_LENGTH) output += chunk;
  });
  child.stderr?.setEncoding("utf8").on("data", (chunk: string) => {
    if (operator) operator.err.write(chunk);
    else complaint = (complaint + chunk).slice(-MAX_COMPLAINT_LENGTH);
  });
  const [status, killedBy] = await once(child, "close", { signal }).catch(({ code }: NodeJS.ErrnoException) => {
    // A plugin that has the terminal must get the chance to restore it.
    if (child.pid) child.kill(operator ? "SIGTERM" : "SIGKILL");
    // What the plugin started may still hold these open.
    for (const stream of [child.stdout, child.stderr]) stream?.destroy();
    operator?.signal.throwIfAborted();
    if (signal.aborted) throw failure(exec, `did not finish within ${UNATTENDED_TIMEOUT_MS / 1000} s`, complaint);
    if (code === "ENOENT") throw failure(exec, "was not found", exec.installHint);
    throw failure(exec, `could not be started (${code})`);
  });
  if (status === 0) return output;
  throw failure(exec, killedBy ? `was ended by ${killedBy}` : `failed with exit code ${status}`, complaint);
}

function failure({ command }: Exec, problem: string, detail = ""): KubeconfigError {
  return new KubeconfigError(`the credential plugin ${command} ${problem}${detail.trim() && `: ${detail.trim()}`}`);
}
