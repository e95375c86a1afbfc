/** Names the places where a generated value can end up, in the same way for a revision and for a cluster. */
import { isMapping } from "../../api/json.ts";
import { annotations } from "../../api/labels.ts";
import { describeObject, groupVersionKindOf } from "../../api/object.ts";
import type { Revision, RevisionObject, WantedRelease } from "../revision.ts";

/** An object, or the values of a release. */
export interface Document {
  readonly key: string;
  readonly title: string;
  readonly of: RevisionObject | WantedRelease;
  readonly fields: TextFields;
}

/** Every string and number, by its path. A Secret's `data` is decoded, and stands under `stringData`. */
export type TextFields = ReadonlyMap<string, string>;

export function documentsOf({ objects, releases = [] }: Revision): Map<string, Document> {
  const all = [...objects, ...releases.filter((release) => release.action === "Install")];
  return new Map(all.map(documentOf).map((document) => [document.key, document]));
}

export function documentKey(of: Document["of"]): string {
  if (!("manifest" in of)) return `${of.namespace}/${of.name}`;
  const { group, kind } = groupVersionKindOf(of.manifest);
  return [of.local, group, kind, of.manifest.metadata.namespace || "default", of.manifest.metadata.name].join("/");
}

function documentOf(of: Document["of"]): Document {
  const key = documentKey(of);
  if ("manifest" in of) {
    return { key, of, title: describeObject(of.manifest.kind, of.manifest.metadata), fields: fieldsOf(of.manifest) };
  }
  const patches = of.patches?.map(({ patch }) => patch);
  return { key, of, title: describeObject("Helm release", of), fields: fieldsOf({ values: of.values, patches }) };
}

export function fieldsOf(content: object): TextFields {
  const fields = new Map<string, string>();
  const visit = (value: unknown, path: string): void => {
    if (typeof value === "string" || typeof value === "number") fields.set(path, String(value));
    else if (isMapping(value)) for (const [key, item] of Object.entries(value)) visit(item, `${path}.${key}`);
    else if (Array.isArray(value)) {
      for (const [index, item] of value.entries()) {
        // By name, so that an entry added above a password does not move it.
        const named = isMapping(item) && typeof item.name === "string" ? `${path}[${item.name}]` : undefined;
        visit(item, named && !fields.has(`${named}.name`) ? named : `${path}[${index}]`);
      }
    }
  };
  const { data, ...rest } = content as { readonly kind?: unknown; readonly data?: unknown };
  if (rest.kind !== "Secret" || !isMapping(data)) visit(content, "");
  else {
    for (const [key, text] of Object.entries(data))
      visit(Buffer.from(String(text), "base64").toString(), `.stringData.${key}`);
    visit(rest, "");
  }
  return fields;
}

/** It changes when someone asks for new values. Empty if nobody ever has. */
export function rotationOf(fields: TextFields): string {
  const asked = [...fields].filter(([path]) => path.endsWith(`.${annotations.rotate}`));
  return asked
    .map(([, text]) => text)
    .sort()
    .join();
}

/** The path of a generated value that applying the revision would put in place of another, unasked. */
export function displacedIn(revision: Revision, of: Document["of"], deployed: object): string | undefined {
  const live = fieldsOf(deployed);
  if (rotationOf(live) !== rotationOf(documentOf(of).fields)) return undefined;
  return unconfirmedIn(revision, of).find(({ path, text }) => live.get(path) && !holds(live.get(path), text))?.path;
}

export function unconfirmedIn(
  { unconfirmed = [] }: Revision,
  of: Document["of"],
): NonNullable<Revision["unconfirmed"]> {
  return unconfirmed.length === 0 ? [] : unconfirmed.filter(({ document }) => document === documentKey(of));
}

export function holds(field: string | undefined, text: string): boolean {
  return field !== undefined && [field, decoded(field) ?? ""].some((each) => squeezed(each).includes(squeezed(text)));
}

/** Undefined unless the whole field is text in base64, as a `caBundle` is. */
export function decoded(field: string): string | undefined {
  const text = /^[A-Za-z\d+/]{14,}=*$/.test(field) ? Buffer.from(field, "base64").toString("latin1") : "";
  return /^[\s!-~]+$/.test(text) ? text : undefined;
}

/** A PEM block stays the same block however it is indented or escaped. */
export function squeezed(text: string): string {
  return text.replace(/\s|\\n/g, "");
}
