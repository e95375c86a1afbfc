import { setImmediate } from "node:timers/promises";
import { digestOf, sha256 } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import type { Fields } from "../api/json.ts";
import { redactMessage, secretValuesIn } from "../api/redaction.ts";
import type { RenderBudget } from "../render/budget.ts";
import { Results } from "../runtime/pool/results.ts";
import { ChanceRefused, ScriptError } from "../script/scripts.ts";
import type { RenderDeps } from "./render-deps.ts";

export interface Script {
  readonly location: string;
  readonly text: string;
  readonly sensitive?: boolean;
  readonly resources: Readonly<Record<string, Fields>>;
}

interface Run {
  /** Undefined if the script was refused a random value or the time. */
  readonly output: string | undefined;
  readonly tookMs: number;
}

const CACHE_BYTES = 24 * 2 ** 20;

/** Runs the scripts that make manifests. */
export class LuaSources {
  readonly #runs = new Results<Run>(CACHE_BYTES, ({ output = "" }) => output.length);

  constructor(private readonly scripts: RenderDeps["scripts"]) {}

  /** Once for all clusters. There is no output if the script uses chance or time. `key` covers all that it is given. */
  async evaluate(script: Script, budget: RenderBudget): Promise<{ key: string; output: string | undefined }> {
    // Each key hashes all the resources again, and a known result waits for nothing.
    await setImmediate();
    const key = sha256(digestOf([script.location, script.text, script.resources]));
    return { key, output: charged(await this.#runs.get(key, () => this.#run(script, true)), script, budget) };
  }

  /** A fresh run, with chance and time. */
  async generate(script: Script, budget: RenderBudget): Promise<string> {
    return charged(await this.#run(script, false), script, budget) ?? "";
  }

  async #run(script: Script, refuseChance: boolean): Promise<Run> {
    const { resources } = script;
    const invalid = (problem: string): ReconcileError =>
      new ReconcileError("TemplateInvalid", `${script.location}: ${problem}`);
    let tookMs = 0;
    try {
      const input = { globals: { resources }, args: [resources], refuseChance };
      const result = await this.scripts.lua(script.text, input, (ms) => (tookMs += ms));
      const output = (result as { resources?: unknown } | null)?.resources;
      // Taking a missing result for no objects would prune everything that the script made before.
      if (typeof output !== "string") throw invalid("evaluate must return a table whose field resources is a string");
      return { output, tookMs };
    } catch (error) {
      if (error instanceof ChanceRefused) return { output: undefined, tookMs };
      throw error instanceof ScriptError ? invalid(withheld(error.message, script)) : error;
    }
  }
}

function charged({ output, tookMs }: Run, { location }: Script, budget: RenderBudget): string | undefined {
  budget.spend("scriptSeconds", tookMs / 1000, location);
  budget.spend("characters", output?.length ?? 0, `the output of ${location}`);
  return output;
}

function withheld(message: string, { text, sensitive, resources }: Script): string {
  const secrets = Object.values(resources).filter(({ kind }) => kind === "Secret");
  const values = secretValuesIn(secrets.map(({ data }) => data));
  // Lua quotes the script's own names and strings, and here the script is a secret.
  return redactMessage(message, sensitive ? [...values, ...(text.match(/(?<=["'])[^"'\n]+(?=["'])/g) ?? [])] : values);
}
