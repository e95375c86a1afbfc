/** What a cluster had before the revision that is being rendered. */
import type { Revision } from "../revision.ts";
import { type Document, documentsOf, fieldsOf, rotationOf, type TextFields } from "./documents.ts";

export interface ClusterHistory {
  /** Changes whenever the answers below may have. */
  readonly key: string;
  /** The revision that the cluster was given last, unless it is lost or does not tell what the cluster holds. */
  readonly previous: () => Promise<Revision | undefined>;
  /** Whether that revision has been applied. */
  readonly isApplied: boolean;
  /** The object, or `{ values }` of the release, as the cluster has it. */
  readonly live: (of: Document["of"]) => Promise<object | undefined>;
}

/** The same for a worker, which waits for nothing. */
export interface KnownHistory extends Pick<ClusterHistory, "isApplied"> {
  readonly previous: Revision | undefined;
  /** It throws unless all have been read, so ask for as many at once as there are. */
  readonly live: (documents: readonly Document["of"][]) => readonly (object | undefined)[];
}

export interface EarlierDocument {
  readonly fields: TextFields;
  readonly isLive: boolean;
  /** Whether someone has asked for its values to be replaced. */
  readonly isRotated: boolean;
}

/** Finds the earlier version of each document: in the previous revision, or else in the cluster. */
export class EarlierDocuments {
  readonly #stored: ReadonlyMap<string, Document>;

  constructor(
    private readonly history: KnownHistory,
    private readonly current: ReadonlyMap<string, Document>,
  ) {
    this.#stored = history.previous ? documentsOf(history.previous) : new Map();
  }

  get isAnyRotated(): boolean {
    return [...this.current.values()].some(({ key, fields }) => isRotated(fields, this.#stored.get(key)?.fields));
  }

  /** A document that has no earlier version is left out. */
  of(documents: readonly Document[]): Map<Document, EarlierDocument> {
    const found = new Map<Document, EarlierDocument>();
    const add = (document: Document, fields: TextFields, isLive: boolean): void =>
      void found.set(document, { fields, isLive, isRotated: isRotated(document.fields, fields) });
    for (const document of documents) {
      const stored = this.#stored.get(document.key) ?? this.#renamed(document);
      if (stored) add(document, stored.fields, false);
    }
    const others = documents.filter((document) => !found.has(document));
    const live = this.history.live(others.map(({ of }) => of));
    for (const [index, document] of others.entries()) if (live[index]) add(document, fieldsOf(live[index]), true);
    return found;
  }

  /** A release that takes the place of one of the same chart takes over its objects, and so needs its values. */
  #renamed({ of }: Document): Document | undefined {
    if ("manifest" in of) return undefined;
    return [...this.#stored.values()].find(
      (each) => !this.current.has(each.key) && "chart" in each.of && each.of.chart.name === of.chart.name,
    );
  }
}

/** Taking the annotation away asks for nothing. */
function isRotated(fields: TextFields, earlier: TextFields | undefined): boolean {
  return earlier !== undefined && ![rotationOf(earlier), ""].includes(rotationOf(fields));
}

/** A key that was renamed beside its siblings keeps its value. Empty if the field is new. */
export function earlierField(
  path: string,
  current: TextFields,
  { fields }: EarlierDocument,
): { text: string; isRenamed: boolean } {
  const same = fields.get(path);
  if (same !== undefined) return { text: same, isRenamed: false };
  const parent = path.slice(0, path.lastIndexOf(".") + 1);
  const siblingsOnlyIn = (one: TextFields, other: TextFields): string[] =>
    [...one.keys()].filter((each) => each.startsWith(parent) && !other.has(each));
  const [gone, added] = [siblingsOnlyIn(fields, current), siblingsOnlyIn(current, fields)];
  const text = gone.length === 1 && added.length === 1 ? fields.get(gone[0] ?? "") : undefined;
  return { text: text ?? "", isRenamed: true };
}
