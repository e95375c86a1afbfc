import { expect, test } from "vitest";
import { inStages } from "../../../src/apply/stages.ts";

const object = (apiVersion, kind, name = kind) => ({ apiVersion, kind, metadata: { name } });

test("objects are grouped by what their kinds need, and keep their order within a stage", () => {
  const objects = [
    object("metrics.example.com/v1", "Rule"),
    object("apiregistration.k8s.io/v1", "APIService", "v1.metrics.example.com"),
    object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
    object("serving.knative.dev/v1", "Service", "Knative"),
    object("batch/v1", "Job"),
    object("apps/v1", "Deployment"),
    object("v1", "Secret"),
    object("rbac.authorization.k8s.io/v1", "RoleBinding"),
    object("rbac.authorization.k8s.io/v1", "Role"),
    object("v1", "ServiceAccount"),
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    object("v1", "Namespace"),
  ];

  const stages = inStages(objects, (each) => each);

  expect(stages.map(({ items }) => items.map(({ metadata }) => metadata.name))).toEqual([
    ["Namespace"],
    ["CustomResourceDefinition"],
    ["Role", "ServiceAccount"],
    ["Secret", "RoleBinding"],
    ["Job", "Deployment"],
    ["Knative"],
    ["v1.metrics.example.com", "MutatingWebhookConfiguration"],
    ["Rule"],
  ]);
});
