import { ReconcileError } from "../api/failure.ts";
import { sizeOf } from "./size.ts";

const MIB = 2 ** 20;

/** For a whole revision. All but Lua is counted and not timed, so a busy machine gives the same result. */
export const revisionLimits = {
  /** Of the sources as they are kept, an archive in base64. */
  sourceCharacters: 64 * MIB,
  /** Of every file, value and patch, or of what it expands to if that is more. */
  characters: 16 * MIB,
  files: 20_000,
  /** Keys and values in that text. */
  nodes: 1_000_000,
  templateActions: 100_000,
  templateSteps: 5_000_000,
  scriptSeconds: 30,
  /** A step is about one key or value visited. */
  patchSteps: 50_000_000,
  /** After patches and extra labels, and with what is recorded about each object. */
  resultCharacters: 24 * MIB,
  resultNodes: 1_500_000,
} as const;

type Resource = keyof typeof revisionLimits;

const UNITS: Readonly<Record<Resource, string>> = {
  sourceCharacters: "characters of sources",
  characters: "characters of text",
  files: "files",
  nodes: "keys and values",
  templateActions: "template actions",
  templateSteps: "template steps",
  scriptSeconds: "seconds of Lua",
  patchSteps: "steps of patching",
  resultCharacters: "characters when rendered",
  resultNodes: "keys and values when rendered",
};

/** Plain data, so that a count can go on in another job. */
export type Spent = Readonly<Partial<Record<Resource, number>>>;

/** What one revision, or one output of Helm, has used so far. Past a limit it throws `TooLarge`. */
export class RenderBudget {
  readonly #spent: Partial<Record<Resource, number>>;

  constructor(
    spent: Spent = {},
    private readonly whole = "the profile's content",
    private readonly scale = 1,
  ) {
    this.#spent = { ...spent };
  }

  get spent(): Spent {
    return { ...this.#spent };
  }

  /** `location` is blamed if this is what passes the limit. */
  spend(resource: Resource, amount: number, location: string): void {
    this.check(resource, amount, location);
    this.#spent[resource] = (this.#spent[resource] ?? 0) + amount;
  }

  /** Throws as `spend` would, for work that is under way and is charged when it ends. */
  check(resource: Resource, amount: number, location: string): void {
    if (amount <= this.#left(resource)) return;
    const limit = `${(revisionLimits[resource] * this.scale).toLocaleString("en")} ${UNITS[resource]}`;
    throw new ReconcileError("TooLarge", `${location}: with this, ${this.whole} is over the limit of ${limit}`);
  }

  /** For a part of the result. It must be counted before it is written out. */
  spendOnResult(value: unknown, location: string): void {
    const { nodes, characters } = sizeOf(value, this.#left("resultNodes"), this.#left("resultCharacters"));
    this.spend("resultNodes", nodes, location);
    this.spend("resultCharacters", characters, location);
  }

  #left(resource: Resource): number {
    return revisionLimits[resource] * this.scale - (this.#spent[resource] ?? 0);
  }
}
