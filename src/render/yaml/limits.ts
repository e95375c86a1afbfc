/** How much one source file may ask of the parser. Past any of these it is refused as `TooLarge`. */
export const yamlLimits = {
  /** Both of the text and of its strings once aliases are expanded. */
  characters: 16 * 1024 * 1024,
  /** Levels of nesting. */
  depth: 100,
  /** Keys and values that are written out. */
  nodes: 1_000_000,
  /** Further keys and values that aliases may stand for. */
  aliasedNodes: 100_000,
} as const;

/** Counts what has been used. Texts embedded in one file share a budget, so that splitting it up gains nothing. */
export class YamlBudget {
  #written = 0;
  #built = 0;
  #characters = 0;

  /** `onProgress` is told now and then how many keys and values have been read, and may throw. */
  constructor(private readonly onProgress?: (nodes: number) => void) {}

  get built(): number {
    return this.#built;
  }

  get characters(): number {
    return this.#characters;
  }

  /** Each of these returns the limit that was passed, if any. */
  countWritten(): keyof typeof yamlLimits | undefined {
    if (this.#written % 10_000 === 0) this.onProgress?.(this.#written);
    return ++this.#written > yamlLimits.nodes ? "nodes" : undefined;
  }

  countBuilt(characters: number): keyof typeof yamlLimits | undefined {
    this.#characters += characters;
    if (this.#characters > yamlLimits.characters) return "characters";
    return ++this.#built > this.#written + yamlLimits.aliasedNodes ? "aliasedNodes" : undefined;
  }
}
