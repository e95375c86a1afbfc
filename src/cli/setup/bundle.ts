/** The manifests that ship with the package, as Kustomize would build them for one namespace and image. */
import type { Manifest } from "../../api/object.ts";
import { packagePath, readKustomization } from "../../sandbox/shipped.ts";
import { DEFAULT_CONTROLLER_NAMESPACE } from "../common/options.ts";

interface BundleOptions {
  readonly namespace: string;
  readonly image?: string;
  /** Adds the rights that deploymentType Local needs. */
  readonly allowLocal: boolean;
}

/** In an order that can be applied: the Deployment comes after all that its pod needs. */
export async function readBundle({ namespace, image, allowLocal }: BundleOptions): Promise<Manifest[]> {
  const directories = ["config", ...(allowLocal ? ["config/overlays/local"] : [])];
  const shipped = (await Promise.all(directories.map((directory) => readKustomization(packagePath(directory))))).flat();
  const manifests = JSON.parse(JSON.stringify(shipped), (key, value: unknown) => {
    if (typeof value !== "string") return value;
    return key === "image" && image ? image : value.replaceAll(DEFAULT_CONTROLLER_NAMESPACE, namespace);
  }) as Manifest[];
  return manifests.toSorted((a, b) => Number(a.kind === "Deployment") - Number(b.kind === "Deployment"));
}
