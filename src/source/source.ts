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
  /** Set for a Git URL. */
  readonly git?: GitUse;
}

/** What a reference wants of a Git folder. Its paths may be templates. */
export interface GitUse {
  readonly use: "manifests" | "kustomization" | "chart";
  /** Within the folder. For a chart, its name, which counts if the folder is no chart itself. */
  readonly path?: string;
  readonly components?: readonly string[];
  readonly ca?: Required<ObjectName>;
}

/** Where a version of a source came from. It is no part of any digest. */
export interface Origin {
  readonly commit?: string;
  readonly tag?: string;
  readonly author?: string;
  readonly subject?: string;
  /** The name and version of the chart that it holds. */
  readonly chart?: string;
}

export type SourceId = ObjectSourceId | UrlSourceId;

/** One version of a source: all that rendering may know about it. */
export interface Source {
  readonly digest: string;
  readonly annotations: StringMap;
  readonly files: StringMap;
  /** The archive, artifact or body, in base64. */
  readonly blob?: string;
  /** The directory in the archive that a reference's paths start from. */
  readonly root?: string;
  readonly origin?: Origin;
}

/** A path that a reference gives, as the source's archive has it. */
export function pathIn({ root }: Source, path: string | undefined): string | undefined {
  return root ? [root, path].filter(Boolean).join("/") : path;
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
