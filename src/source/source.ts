/** Which source is meant, and what is kept of one version of it. */
import { digestOf, sha256 } from "../api/digest.ts";
import { describeObject, keyOf, type KubeObject, type ObjectName, type StringMap } from "../api/object.ts";
import { describeUrl } from "./download.ts";
import type { Confinable } from "./scope.ts";

export interface ObjectSourceId extends Confinable {
  readonly kind: "ConfigMap" | "Secret" | "GitRepository" | "OCIRepository" | "Bucket";
  readonly namespace: string;
  readonly name: string;
  /** Read the archive under a ConfigMap's or Secret's key `kustomize.tar.gz`, and no other key. */
  readonly archive?: true;
}

export interface UrlSourceId extends Confinable {
  readonly kind: "URL";
  readonly url: string;
  readonly interval?: string;
  readonly secret?: Required<ObjectName>;
  readonly insecureSkipTLSVerify?: boolean;
  readonly plainHTTP?: boolean;
}

export type SourceId = ObjectSourceId | UrlSourceId;

/** One version of a source: all that rendering may know about it. */
export interface Source {
  readonly digest: string;
  readonly annotations: StringMap;
  readonly files: StringMap;
  /** The archive, artifact or body, in base64. */
  readonly blob?: string;
}

/** Two readings of one object have two keys if only one is `archive`. A URL is hashed: it may hold a password. */
export function sourceKey(id: SourceId): string {
  if (id.kind === "URL") return `URL/${digestOf({ ...id, confined: undefined })}`;
  const isArchive = id.archive && (id.kind === "ConfigMap" || id.kind === "Secret");
  return `${id.kind}/${keyOf(id)}${isArchive ? "/archive" : ""}`;
}

export function describeSource(id: SourceId, key?: string): string {
  const source = id.kind === "URL" ? `URL ${describeUrl(id.url)}` : describeObject(id.kind, id);
  if (key === undefined) return source;
  return `${source}, ${id.kind === "ConfigMap" || id.kind === "Secret" ? "key" : "file"} "${key}"`;
}

export function annotationsOf({ metadata }: KubeObject): StringMap {
  const all = Object.entries(metadata.annotations ?? {});
  return Object.fromEntries(all.filter(([key]) => key.startsWith("projectsveltos.io/")));
}

export function blobSource(blob: string, annotations: StringMap = {}): Source {
  return { digest: digestOf({ annotations, blob: sha256(blob) }), annotations, files: {}, blob };
}
