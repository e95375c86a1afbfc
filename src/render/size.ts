/** How large a JSON value is when written out. Its parts may be shared, so that can be far more than it takes in memory. */
export interface Size {
  /** Keys and values. */
  readonly nodes: number;
  readonly characters: number;
}

/** JSON spells each of these, and a lone surrogate, with six characters. */
const CONTROL = /[^\t\n\r -\uFFFF]/;

const measured = new WeakMap<object, Size>();

/**
 * It stops counting soon after `maxNodes` or `maxCharacters`, so its cost is bounded by those. The size of an object is
 * remembered, so it must not change afterwards.
 */
export function sizeOf(value: unknown, maxNodes: number, maxCharacters: number): Size {
  const isObject = typeof value === "object" && value !== null;
  const known = isObject && measured.get(value);
  if (known) return known;
  let nodes = 0;
  let characters = 0;
  const visit = (item: unknown): void => {
    if (item === undefined || nodes > maxNodes || characters > maxCharacters) return;
    nodes++;
    if (typeof item === "string")
      characters += CONTROL.test(item) || !item.isWellFormed() ? 6 * item.length : item.length;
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
  const size = { nodes, characters };
  if (isObject && nodes <= maxNodes && characters <= maxCharacters) measured.set(value, size);
  return size;
}
