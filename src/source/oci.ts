/** What an OCI repository holds: tags, manifests and layers, each checked against its digest. */
import { z } from "zod";
import { sha256 } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { parseJson } from "../api/json.ts";
import { checkDigest, maxDownloadBytes } from "./download.ts";
import { inWorker } from "./jobs/in-worker.ts";
import type { Registry } from "./registry.ts";
import { archiveLimits } from "./tar.ts";
import { treePath } from "./tree.ts";

const MANIFEST_TYPES = [
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.docker.distribution.manifest.v2+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
];
const limits = { manifestBytes: 4 * 1024 * 1024, indexDepth: 3, layers: 200, tagPages: 200 } as const;

const AS_MANIFEST = { accept: MANIFEST_TYPES.join(", "), maxBytes: limits.manifestBytes };

const descriptor = z.object({
  mediaType: z.string().optional(),
  digest: z.string().regex(/^\w+:[0-9a-f]+$/),
  size: z.number().nonnegative(),
  annotations: z.record(z.string(), z.string()).optional(),
  platform: z.object({ os: z.string().optional() }).optional(),
});
const manifest = z.object({ layers: z.array(descriptor).nullish(), manifests: z.array(descriptor).nullish() });
const tagList = z.object({ tags: z.array(z.string()).nullable() });

export type Layer = z.infer<typeof descriptor>;

/** Of an index, the first manifest counts that is not an attestation. */
export async function listLayers(registry: Registry, version: string, depth = 0): Promise<readonly Layer[]> {
  const { body, headers } = await registry.get(`manifests/${version}`, AS_MANIFEST);
  const digest = version.includes(":") ? version : headers["docker-content-digest"];
  if (typeof digest === "string") checkDigest(body, digest, `${registry.name}, manifest ${version}`);
  const { layers, manifests } = manifest.safeParse(parseJson(body)).data ?? {};
  if (layers?.length) return layers;
  const child = manifests?.find(({ platform }) => platform?.os !== "unknown");
  if (child && depth < limits.indexDepth) return listLayers(registry, child.digest, depth + 1);
  throw new ReconcileError("SourceInvalid", `${registry.name}: ${version} is not a manifest with layers`);
}

/** Of the bytes that a tag leads to now, whatever the registry says it is. */
export async function digestAt(registry: Registry, tag: string): Promise<string> {
  return `sha256:${sha256((await registry.get(`manifests/${tag}`, AS_MANIFEST)).body)}`;
}

/** The entries of the index at a path. */
export async function listManifests(registry: Registry, path: string): Promise<readonly Layer[]> {
  return manifest.safeParse(parseJson((await registry.get(path, AS_MANIFEST)).body)).data?.manifests ?? [];
}

export async function pullLayer(registry: Registry, { digest, size }: Layer): Promise<Buffer> {
  if (size > maxDownloadBytes) throw tooLarge(registry, `${maxDownloadBytes} bytes`);
  const { body } = await registry.get(`blobs/${digest}`);
  checkDigest(body, digest, registry.name);
  return body;
}

/** Flux pushes one layer, which is returned as it is. ORAS pushes one per file or directory: they become one archive. */
export async function pullArtifact(registry: Registry, version = "latest"): Promise<Buffer> {
  const layers = await listLayers(registry, version);
  if (layers.length === 1 && layers[0]) return pullLayer(registry, layers[0]);
  if (layers.length > limits.layers) throw tooLarge(registry, `${limits.layers} layers`);

  const tree = new Map<string, Uint8Array>();
  const subject = registry.name;
  let size = 0;
  for (const [index, layer] of layers.entries()) {
    const title = treePath(layer.annotations?.["org.opencontainers.image.title"] ?? "", registry.name);
    const name = title.replace(/\.gz$/, "") || `layer-${String(index).padStart(3, "0")}.yaml`;
    const bytes = await pullLayer(registry, layer);
    const files = await inWorker("layerFiles", [bytes, name, subject, maxDownloadBytes - size], { subject });
    if (!files) throw tooLarge(registry, `${maxDownloadBytes} bytes`);
    for (const [path, content] of files) {
      tree.set(path, content);
      size += content.length;
    }
    if (tree.size > archiveLimits.entries) throw tooLarge(registry, `${archiveLimits.entries} files`);
  }
  return Buffer.from(await inWorker("writeArchive", [tree], { subject }));
}

export async function listTags(registry: Registry): Promise<string[]> {
  const pages: string[][] = [];
  for (let path: string | undefined = "tags/list", size = 0; path; ) {
    if (pages.length === limits.tagPages) throw tooLarge(registry, `${limits.tagPages} pages of tags`);
    const { body, headers } = await registry.get(path);
    size += body.length;
    if (size > maxDownloadBytes) throw tooLarge(registry, `${maxDownloadBytes} bytes of tags`);
    const page = tagList.safeParse(parseJson(body)).data;
    if (!page) throw new ReconcileError("SourceUnavailable", `${registry.name}: the answer is not a list of tags`);
    pages.push(page.tags ?? []);
    path = /<([^>]+)>\s*;\s*rel="?next/.exec(String(headers.link))?.[1]?.replace(/^\?/, "tags/list?");
  }
  return pages.flat();
}

function tooLarge({ name }: Registry, limit: string): ReconcileError {
  return new ReconcileError("TooLarge", `${name} holds more than ${limit}`);
}
