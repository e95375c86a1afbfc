/** ClusterSet and Set, which differ only in scope: a number of clusters picked from those that match. */
import { z } from "zod";
import { integer, list, optional, type Shape } from "../crd/fields.ts";
import type { KubeObject, ResourceType } from "../object.ts";
import { conditions, labelSelector, objectReference, observedGeneration } from "./common.ts";

const setSpec = z.object({
  clusterSelector: optional(labelSelector, "Selects clusters by label. An empty selector selects none."),
  clusterRefs: list(objectReference, "Clusters to match by name, besides those selected."),
  maxReplicas: integer("How many of the matching clusters to pick. 0 or absent picks none."),
});

export type SetSpec = Shape<typeof setSpec>;

const setStatus = z.object({
  observedGeneration,
  conditions,
  matchingClusterRefs: list(objectReference, "The matching clusters, sorted. The list stops at 1,000."),
  selectedClusterRefs: list(objectReference, "The picked clusters, oldest pick first."),
});

export type SetStatus = Shape<typeof setStatus>;

export const clusterSetSchema = z.object({
  spec: optional(setSpec, "Which clusters to pick from, and how many."),
  status: optional(setStatus, "The matches and the picks."),
});

export interface ClusterSet extends KubeObject {
  readonly kind: "ClusterSet" | "Set";
  readonly spec?: SetSpec;
  readonly status?: SetStatus;
}

export const clusterSets: ResourceType<ClusterSet> = {
  group: "lib.projectsveltos.io",
  version: "v1beta1",
  kind: "ClusterSet",
  plural: "clustersets",
  namespaced: false,
};

export const sets: ResourceType<ClusterSet> = { ...clusterSets, kind: "Set", plural: "sets", namespaced: true };
