/** The built-in Kubernetes types that Fleetwright reads or writes by name. */
import type {
  V1ConfigMap,
  V1CustomResourceDefinition,
  V1Deployment,
  V1Job,
  V1Pod,
  V1Secret,
} from "@kubernetes/client-node";
import type { KubeObject, ResourceType } from "../object.ts";

/** One of client-node's models as it is on the wire, where a date is a string. We never change what we have read. */
export type Json<T> = T extends Date ? string : T extends object ? { readonly [K in keyof T]: Json<T[K]> } : T;

/** A built-in kind, with the metadata that every object from an API server has. */
export type Builtin<Model> = KubeObject & Json<Omit<Model, keyof KubeObject>>;

export type ConfigMap = Builtin<V1ConfigMap>;
/** The values of `data` are base64. */
export type Secret = Builtin<V1Secret>;
export type CustomResourceDefinition = Builtin<V1CustomResourceDefinition>;
export type Deployment = Builtin<V1Deployment>;
export type Job = Builtin<V1Job>;
export type Pod = Builtin<V1Pod>;

export const configMaps: ResourceType<ConfigMap> = {
  group: "",
  version: "v1",
  kind: "ConfigMap",
  plural: "configmaps",
  namespaced: true,
};

export const secrets: ResourceType<Secret> = {
  group: "",
  version: "v1",
  kind: "Secret",
  plural: "secrets",
  namespaced: true,
};

export const jobs: ResourceType<Job> = { group: "batch", version: "v1", kind: "Job", plural: "jobs", namespaced: true };

export const pods: ResourceType<Pod> = { group: "", version: "v1", kind: "Pod", plural: "pods", namespaced: true };

export const namespaces: ResourceType = {
  group: "",
  version: "v1",
  kind: "Namespace",
  plural: "namespaces",
  namespaced: false,
};

export const customResourceDefinitions: ResourceType<CustomResourceDefinition> = {
  group: "apiextensions.k8s.io",
  version: "v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
  namespaced: false,
};

export const deployments: ResourceType<Deployment> = {
  group: "apps",
  version: "v1",
  kind: "Deployment",
  plural: "deployments",
  namespaced: true,
};
