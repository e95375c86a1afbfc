/** `driftExclusions`. Leaving a field out of an apply would remove it, so its live value is sent instead. */
import { ReconcileError } from "../api/failure.ts";
import { isMapping } from "../api/json.ts";
import type { KubeObject, Manifest } from "../api/object.ts";
import type { DriftExclusion } from "../api/spec/patches.ts";
import { compileTarget } from "../render/patches.ts";

/** The JSON Pointers that are excluded for an object. Give it in its proper namespace. */
export function excludedPaths(exclusions: readonly DriftExclusion[], manifest: Manifest): string[] {
  return exclusions.flatMap(({ paths, target }, index) => {
    const location = `driftExclusions[${index}]`;
    const bad = paths.find((path) => !path.startsWith("/"));
    if (bad !== undefined) {
      throw new ReconcileError("InvalidSpec", `${location}: "${bad}" is not a JSON Pointer, such as /spec/replicas`);
    }
    return compileTarget(target, location)(manifest) ? paths : [];
  });
}

/** The manifest with what `live` has at each path, and nothing where it has nothing. `live` must be read in full. */
export function withLiveValues(manifest: Manifest, live: KubeObject, paths: readonly string[]): Manifest {
  if (paths.length === 0) return manifest;
  const isSecret = manifest.apiVersion === "v1" && manifest.kind === "Secret";
  const { labels, annotations, finalizers, ownerReferences } = live.metadata;
  const source = { ...live, metadata: { labels, annotations, finalizers, ownerReferences } };
  const result = paths
    .map((path) => (isSecret ? path.replace(/^\/stringData(?=\/|$)/, "/data") : path))
    .map((path) =>
      path
        .split("/")
        .slice(1)
        .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~")),
    )
    .reduce<unknown>(
      (wanted, keys) => graft(wanted, source, keys),
      isSecret ? asStored(manifest) : manifest,
    ) as Manifest;
  const { name, namespace } = manifest.metadata;
  return { ...result, metadata: { ...result.metadata, name, ...(namespace !== undefined && { namespace }) } };
}

/** The server folds `stringData` into `data`, where it would overwrite the live value, and stay once dropped. */
export function asStored(manifest: Manifest): Manifest {
  const { stringData, ...secret } = manifest;
  // Anything but text is left for the server to refuse.
  if (!isMapping(stringData) || Object.values(stringData).some((text) => typeof text !== "string")) return manifest;
  const encoded = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(String(text)).toString("base64")]);
  return { ...secret, data: { ...(isMapping(secret.data) && secret.data), ...Object.fromEntries(encoded) } };
}

function graft(wanted: unknown, live: unknown, [key, ...rest]: readonly string[]): unknown {
  if (key === undefined) return live;
  if (Array.isArray(wanted)) return graftItem(wanted, live, key, rest);
  // An item cannot be made up for a list that the manifest lacks.
  const isAbsent = wanted === undefined || wanted === null;
  if (!isMapping(wanted) && !(isAbsent && isMapping(live))) return wanted;
  const value = graft(at(wanted, key), at(live, key), rest);
  if (value !== undefined) return { ...(isMapping(wanted) && wanted), [key]: value };
  return wanted && Object.fromEntries(Object.entries(wanted).filter(([each]) => each !== key));
}

function graftItem(wanted: readonly unknown[], live: unknown, key: string, rest: readonly string[]): unknown {
  const index = /^\d+$/.test(key) ? Number(key) : wanted.length;
  if (index >= wanted.length) return wanted;
  const items: readonly unknown[] = Array.isArray(live) ? live : [];
  // An injected sidecar shifts the positions, so an item that has a name is found by it.
  const name = at(wanted[index], "name");
  const counterpart = name === undefined ? items[index] : items.find((item) => at(item, "name") === name);
  // An item that is new is being created, and so gets its fields.
  return counterpart === undefined ? wanted : wanted.with(index, graft(wanted[index], counterpart, rest));
}

function at(value: unknown, key: string): unknown {
  return isMapping(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}
