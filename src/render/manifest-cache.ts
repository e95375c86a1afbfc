import { LRUCache } from "lru-cache";
import { sha256 } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import type { RenderBudget } from "./budget.ts";
import { type LocatedManifest, parseManifests } from "./manifests.ts";
import { YamlBudget } from "./yaml/limits.ts";
import { countLineBreaks } from "./yaml/problems.ts";

interface Parsed {
  readonly manifests: readonly LocatedManifest[];
  readonly lineBreaks: number;
  readonly nodes: number;
  readonly bytes: number;
}

const CACHE_BYTES = 48 * 2 ** 20;
const NODE_BYTES = 40;
/** What a document costs even if it is empty. */
const DOCUMENT_NODES = 10;

/**
 * Parses each YAML document once, whichever file, cluster or version of a source it turns up in. So an edit, or a value
 * that differs between clusters, costs one document. The manifests are shared, and must not be changed.
 */
export class ManifestCache {
  readonly #documents = new LRUCache<string, Parsed>({ maxSize: CACHE_BYTES, sizeCalculation: ({ bytes }) => bytes });

  /** Gives what `parseManifests` gives. The budget is charged the same whether or not a document was known. */
  parse(text: string, origin: string, budget: RenderBudget): readonly LocatedManifest[] {
    const found: LocatedManifest[] = [];
    let linesBefore = 0;
    for (const document of documentsIn(text)) {
      const parsed = this.#parse(document, origin, budget, document.length === text.length);
      // A mistake is reported by its line in the file, and a document may depend on a directive before it.
      if (!parsed) return parseWhole(text, origin, budget);
      budget.spend("nodes", parsed.nodes, origin);
      for (const { manifest, line } of parsed.manifests) found.push({ manifest, line: linesBefore + line });
      linesBefore += parsed.lineBreaks;
    }
    return found;
  }

  #parse(document: string, origin: string, budget: RenderBudget, isWhole: boolean): Parsed | undefined {
    const key = sha256(document);
    const known = this.#documents.get(key);
    if (known) return known;
    try {
      // Parsed strings are slices, and a slice of the file would keep all of it in memory.
      const parsed = parse(isWhole ? document : structuredClone(document), origin, budget);
      this.#documents.set(key, parsed);
      return parsed;
    } catch (error) {
      if (isWhole || !(error instanceof ReconcileError)) throw error;
      return undefined;
    }
  }
}

function parse(text: string, origin: string, budget: RenderBudget): Parsed {
  const counter = new YamlBudget((nodes) => budget.check("nodes", nodes, origin));
  const manifests = parseManifests(text, origin, counter);
  const nodes = DOCUMENT_NODES + counter.built;
  // A renderer keeps each manifest's JSON for as long as the manifest lives.
  const bytes = text.length + counter.characters + NODE_BYTES * nodes;
  return { manifests, lineBreaks: countLineBreaks(text), nodes, bytes };
}

function parseWhole(text: string, origin: string, budget: RenderBudget): readonly LocatedManifest[] {
  const { manifests, nodes } = parse(text, origin, budget);
  budget.spend("nodes", nodes, origin);
  return manifests;
}

/** Each keeps the `---` that starts it. */
function* documentsIn(text: string): Generator<string> {
  let start = 0;
  for (const { index } of text.matchAll(/\n---[ \t\r\n]/g)) {
    yield text.slice(start, index + 1);
    start = index + 1;
  }
  yield text.slice(start);
}
