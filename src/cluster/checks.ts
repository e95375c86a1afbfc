/** A SveltosCluster's own checks: `readinessChecks` until it has been ready once, and `livenessChecks` from then on. */
import { clip } from "../api/conditions.ts";
import { type Failure, ReconcileError } from "../api/failure.ts";
import { isMapping } from "../api/json.ts";
import type { SveltosClusterSpec } from "../api/resources/sveltos-cluster.ts";
import type { ClusterCheck } from "../api/spec/checks.ts";
import { ApiError, isUnauthorized } from "../kube/errors.ts";
import { ScriptError, type Scripts } from "../script/scripts.ts";
import type { Connection } from "./connections.ts";
import { selectResources } from "./resources.ts";

/** In order, up to the first that fails. */
export async function runClusterChecks(
  connection: Connection,
  scripts: Scripts,
  spec: SveltosClusterSpec | undefined,
  isReady: boolean,
): Promise<Failure | undefined> {
  const list = isReady ? "livenessChecks" : "readinessChecks";
  for (const check of spec?.[list] ?? []) {
    const objection = await objectionOf(connection, scripts, check);
    if (objection) return { reason: "ClusterCheckFailed", message: clip(`${list} "${check.name}": ${objection}`) };
  }
  return undefined;
}

async function objectionOf(
  connection: Connection,
  scripts: Scripts,
  { resourceSelectors, condition }: ClusterCheck,
): Promise<string | undefined> {
  const quoted = (words: string): string =>
    resourceSelectors.some(({ kind }) => kind === "Secret")
      ? "it does not pass; the details are withheld because they may quote a Secret"
      : words;
  try {
    const resources = (await selectResources(connection, scripts, resourceSelectors)).flat();
    const result = await scripts.lua(condition, { globals: { resources }, args: [resources] });
    const { pass, message } = isMapping(result) ? result : {};
    if (pass === true) return undefined;
    if (pass !== false) return "evaluate must return a table whose field pass is true or false";
    return quoted(typeof message === "string" && message ? message : "the script does not pass it");
  } catch (error) {
    if (error instanceof ScriptError) return quoted(`the script failed: ${error.message}`);
    if (error instanceof ReconcileError && error.reason === "InvalidSpec") return error.message;
    if (error instanceof ApiError && !isUnauthorized(error)) return error.message;
    throw error;
  }
}
