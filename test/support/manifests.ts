/** Small manifests for tests to deploy. */
import type { Manifest, StringMap } from "../../src/api/object.ts";

/** For a workload or claim whose readiness a test is not about, since nothing runs or binds it. */
export const NO_WAIT: StringMap = { "fleetwright.io/wait": "false" };

export function configMap(name: string, data: StringMap = {}, namespace?: string): Manifest {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace }, data };
}

/** A namespaced kind that accepts any fields and has a status subresource. */
export function customKind(group: string, kind: string, versions: readonly string[] = ["v1"]): Manifest {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const version = { served: true, schema, subresources: { status: {} } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: versions.map((name, index) => ({ ...version, name, storage: index === 0 })),
    },
  };
}

export function volumeClaim(name: string, namespace?: string, annotations?: StringMap): Manifest {
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  const metadata = { name, namespace, annotations: { ...NO_WAIT, ...annotations } };
  return { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata, spec };
}

export function namespace(name: string, annotations?: StringMap): Manifest {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, annotations } };
}

/** No Pod runs in a test, so it becomes available only when the test says so. */
export function deployment(name: string, namespace?: string, image = "web:1", annotations?: StringMap): Manifest {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: "main", image }] } };
  const spec = { selector: { matchLabels: labels }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name, namespace, annotations }, spec };
}
