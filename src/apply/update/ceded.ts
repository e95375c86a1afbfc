/** What a manifest states only as a start, and a controller in the cluster then takes care of. */
import { isMapping } from "../../api/json.ts";
import { groupVersionKindOf, type KubeObject, type Manifest } from "../../api/object.ts";
import { type FieldPath, holds, valueAt } from "./field-sets.ts";
import { withoutFields } from "./merge.ts";

/** The manifest without the rules of an aggregated ClusterRole, and without placeholders for a CA bundle. */
export function withoutCededFields(manifest: Manifest, live: KubeObject | undefined, fieldManager: string): Manifest {
  const { group, kind } = groupVersionKindOf(manifest);
  if (group === "rbac.authorization.k8s.io" && kind === "ClusterRole" && manifest.aggregationRule)
    return withoutFields(manifest, [["f:rules"]]) as Manifest;

  const others = (live?.metadata.managedFields ?? []).filter(({ manager }) => manager !== fieldManager);
  const placeholders = bundlesIn(manifest).filter((path) => {
    const bundle = valueAt(manifest, path);
    if (typeof bundle !== "string") return false;
    const text = Buffer.from(bundle, "base64").toString();
    // Other text may be a mistake, which the server should get to see unless an injector has been at work.
    return text.trim() === "" || (!text.includes("-----BEGIN") && others.some((entry) => holds(entry, path)));
  });
  return withoutFields(manifest, placeholders) as Manifest;
}

function bundlesIn(manifest: Manifest): FieldPath[] {
  const inClient = ["f:clientConfig", "f:caBundle"];
  switch (groupVersionKindOf(manifest).group) {
    case "apiextensions.k8s.io":
      return [["f:spec", "f:conversion", "f:webhook", ...inClient]];
    case "apiregistration.k8s.io":
      return [["f:spec", "f:caBundle"]];
    case "admissionregistration.k8s.io":
      return (Array.isArray(manifest.webhooks) ? manifest.webhooks : [])
        .filter(isMapping)
        .map(({ name }) => ["f:webhooks", `k:${JSON.stringify({ name })}`, ...inClient]);
    default:
      return [];
  }
}

/** A Job with a time to live is deleted by Kubernetes once it has finished. */
export function expires(manifest: Manifest): boolean {
  const isJob = manifest.apiVersion === "batch/v1" && manifest.kind === "Job";
  return isJob && valueAt(manifest, ["f:spec", "f:ttlSecondsAfterFinished"]) !== undefined;
}
