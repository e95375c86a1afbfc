/** How large a JSON value is when written out. Its parts may be shared, so that can be far more than it takes in memory. */
export interface Size {
  /** Keys and values. */
  readonly nodes: number;
  readonly characters: number;
}

/** JSON spells each of these with six characters. */
const ESCAPED = /[^\t\n\r -\u{D7FF}\u{E000}-\u{10FFFF}]/u;

/** It stops counting soon after `maxNodes` or `maxCharacters`, so its cost is bounded by those. */
export function sizeOf(value: unknown, maxNodes: number, maxCharacters: number): Size {
  let nodes = 0;
  let characters = 0;
  const visit = (item: unknown): void => {
    if (item === undefined || nodes > maxNodes || characters > maxCharacters) return;
    nodes++;
    if (typeof item === "string") characters += ESCAPED.test(item) ? 6 * item.length : item.length;
    else if (Array.isArray(item)) item.forEach(visit);
    else if (typeof item === "object" && item !== null) {
      for (const key of Object.keys(item)) {
        const field = (item as Record<string, unknown>)[key];
        if (field === undefined) continue;
        visit(key);
        visit(field);
      }
    }
  };
  visit(value);
  return { nodes, characters };
}
