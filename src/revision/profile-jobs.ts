import { LRUCache } from "lru-cache";
import { sha256 } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { describeProfile, type ProfileId } from "../api/identity.ts";
import { KeyedMutex } from "../kube/keyed-mutex.ts";
import type { Spent } from "../render/budget.ts";
import type { SharedFiles } from "../runtime/pool/messages.ts";
import { type JobOptions, type Jobs, renderPool } from "../runtime/pool/pool.ts";
import { Results } from "../runtime/pool/results.ts";
import { moduleUrl } from "../runtime/pool/thread.ts";
import type { Context, Expansion, Generation, RenderJob, RenderResult, TemplateInput } from "./job.ts";
import type * as RevisionJobs from "./worker/jobs.ts";

export type RevisionWorker = Jobs<typeof RevisionJobs>;

export const inRevisionWorker: RevisionWorker = renderPool.jobsOf(moduleUrl("./worker/jobs", import.meta.url));

export interface JobScope {
  readonly profile: ProfileId;
  readonly files: SharedFiles;
  /** Equal for clusters whose content, as far as it has been gathered, costs the same to render. */
  readonly costKey: string;
}

/** Only those of the latest reconciles are of use, since they are asked for again within seconds. */
const EXPANSION_BYTES = 2 * 2 ** 20;
const MAX_REFUSALS = 20_000;
/** Long, since finding one again may take a worker to its limits. Not for ever, since a starved machine may be the cause. */
const REFUSAL_MS = 3_600_000;

/**
 * Runs a profile's jobs one after the other, and remembers what was `TooLarge`. That answer then stands for every
 * cluster on which the job would cost the same, even those that were already waiting.
 */
export class ProfileJobs {
  readonly #turns = new KeyedMutex();
  readonly #expansions = new Results<Expansion>(EXPANSION_BYTES, ({ outputs }) =>
    outputs.reduce((sum, { text }) => sum + text.length + 50, 0),
  );
  /** The messages, by cost. */
  readonly #refusals = new LRUCache<string, string>({ max: MAX_REFUSALS, ttl: REFUSAL_MS });
  /** Lists of templates that have been refused for some cluster. */
  readonly #suspects = new LRUCache<string, true>({ max: MAX_REFUSALS });
  readonly #contextKeys = new WeakMap<Context, string>();

  constructor(private readonly inWorker: RevisionWorker) {}

  expand(scope: JobScope, templates: readonly TemplateInput[], spent: Spent): Promise<Expansion> {
    const list = sha256(JSON.stringify(templates.map(({ location, text, isField }) => [location, text, isField])));
    const contexts = templates.map(({ context }) => this.#keyOf(context));
    const cost = `${scope.costKey}/${list}`;
    const files = new Set(templates.flatMap(({ text }) => (typeof text === "string" ? [] : text.files)));
    const shared = new Map([...scope.files].filter(([key]) => files.has(key)));
    const options = { ...optionsFor(scope), subject: subjectOf(templates), shared };
    const costHere = async (): Promise<string> =>
      `${cost}/${await this.#unlessRefused(cost, () => this.inWorker("footprintOf", [templates], options))}`;
    const run = (): Promise<Expansion> => this.inWorker("expandAll", [templates, spent], options);

    return this.#expansions.get(sha256([cost, JSON.stringify(spent), ...contexts].join()), () =>
      this.#turns.take(options.owner, async () => {
        if (this.#suspects.get(cost)) return this.#unlessRefused(await costHere(), run);
        try {
          return await run();
        } catch (error) {
          if (!isTooLarge(error)) throw error;
          this.#suspects.set(cost, true);
          this.#refusals.set(await costHere(), error.message);
          throw error;
        }
      }),
    );
  }

  render(scope: JobScope, job: RenderJob, generation?: Generation): Promise<RenderResult> {
    const options = optionsFor(scope);
    // What one cluster holds says nothing about the others.
    const isTypical = [...(generation?.live.values() ?? [])].every((object) => object === undefined);
    const run = (): Promise<RenderResult> => this.inWorker("render", [job, generation], options);
    return this.#turns.take(options.owner, () => (isTypical ? this.#unlessRefused(scope.costKey, run) : run()));
  }

  async #unlessRefused<T>(cost: string, run: () => Promise<T>): Promise<T> {
    const message = this.#refusals.get(cost);
    if (message) throw new ReconcileError("TooLarge", message);
    try {
      return await run();
    } catch (error) {
      if (isTooLarge(error)) this.#refusals.set(cost, error.message);
      throw error;
    }
  }

  #keyOf(context: Context): string {
    const key = this.#contextKeys.get(context) ?? sha256(JSON.stringify(context));
    this.#contextKeys.set(context, key);
    return key;
  }
}

function optionsFor({ profile, files }: JobScope): JobOptions & { readonly owner: string } {
  const owner = describeProfile(profile);
  return { owner, subject: `the content of ${owner}`, shared: files };
}

function subjectOf([first, ...others]: readonly TemplateInput[]): string {
  return `${first?.location}${others.length > 0 ? " or a template beside it" : ""}`;
}

function isTooLarge(error: unknown): error is ReconcileError {
  return error instanceof ReconcileError && error.reason === "TooLarge";
}
