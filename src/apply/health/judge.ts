/** Puts one object to a check's Lua script and CEL rules. */
import type { KubeObject } from "../../api/object.ts";
import type { Check } from "../../api/spec/checks.ts";
import { ScriptError, type Scripts } from "../../script/scripts.ts";

export type MetricValues = Readonly<Record<string, number>>;

export interface CheckFailure {
  readonly message: string;
  /** A script broke instead of answering. A busy machine can cause that, by way of the time limit. */
  readonly isError?: boolean;
}

export async function judge(
  scripts: Scripts,
  check: Check,
  object: KubeObject | undefined,
  metrics: MetricValues,
): Promise<CheckFailure | undefined> {
  const objection = (await askLua(scripts, check, object, metrics)) ?? (await askCel(scripts, check, object));
  if (!objection || object?.kind !== "Secret") return objection;
  return { ...objection, message: "it does not pass; the details are withheld because they may quote a Secret" };
}

async function askLua(
  scripts: Scripts,
  { script }: Check,
  obj: KubeObject | undefined,
  metrics: MetricValues,
): Promise<CheckFailure | undefined> {
  if (!script) return undefined;
  const input = obj ? { globals: { obj, metrics }, args: [obj] } : { globals: { metrics } };
  const result = await scripts.lua(script, input).catch(caught);
  if (result instanceof ScriptError) return { message: `the script failed: ${result.message}`, isError: true };
  const { healthy, message } = (result ?? {}) as { healthy?: unknown; message?: unknown };
  if (healthy === true) return undefined;
  if (healthy !== false) return { message: "evaluate must return a table whose field healthy is true or false" };
  return { message: typeof message === "string" && message ? message : "the script finds it unhealthy" };
}

async function askCel(
  scripts: Scripts,
  { evaluateCEL = [] }: Check,
  resource: KubeObject | undefined,
): Promise<CheckFailure | undefined> {
  if (evaluateCEL.length === 0) return undefined;
  const findings: string[] = [];
  let isError = false;
  for (const { name, rule } of evaluateCEL) {
    const result = await scripts.cel(rule, resource ? { resource } : {}).catch(caught);
    if (result === true) return undefined;
    isError ||= result instanceof ScriptError;
    if (result instanceof ScriptError) findings.push(`rule ${name} failed: ${result.message}`);
    else findings.push(`rule ${name} is ${result === false ? "false" : "not a boolean"}`);
  }
  return { message: findings.join(", "), isError };
}

function caught(error: unknown): ScriptError {
  if (error instanceof ScriptError) return error;
  throw error;
}
