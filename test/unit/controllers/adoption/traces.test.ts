import { expect, test } from "vitest";
import { deployedKinds, managedReleases, wasDeployedFor } from "../../../../src/controllers/adoption/survey.ts";

const pair = {
  profile: { kind: "ClusterProfile", name: "web" },
  cluster: { type: "Sveltos", namespace: "fleet", name: "oslo" },
};
const prefixed = (map) =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [`projectsveltos.io/${key}`, value]));
const current = (changes = {}) => ({
  annotations: prefixed({
    "reference-name": "source",
    "owner-kind": "ClusterProfile",
    "owner-name": "web",
    clustersummary: "sveltos-fleet-oslo",
    deploymenttype: "Remote",
    ...changes,
  }),
});
const legacy = (owner = {}) => ({
  labels: prefixed({ "reference-name": "source" }),
  ownerReferences: [{ apiVersion: "config.projectsveltos.io/v1alpha1", kind: "ClusterProfile", name: "web", ...owner }],
});

test.each([
  ["today's marks", current(), true],
  ["the metadata of older releases", legacy(), true],
  ["another owner", current({ "owner-name": "shop" }), false],
  ["a Profile of the same name as its owner", current({ "owner-kind": "Profile" }), false],
  ["another registration's mark", current({ clustersummary: "capi-fleet-oslo" }), false],
  ["the mark of a Local reference", current({ deploymenttype: "Local" }), false],
  ["an old owner reference under a new owner", { ...legacy(), ...current({ "owner-name": "shop" }) }, false],
  ["an owner from another API", legacy({ apiVersion: "multicluster.x-k8s.io/v1alpha1" }), false],
  ["no reference left", { ...legacy(), labels: {} }, false],
])("an object with %s is taken over only if Sveltos would have pruned it", (_, metadata, isTaken) => {
  expect(wasDeployedFor({ metadata }, pair, false)).toBe(isTaken);
});

test("kinds are read from both fields of the status, and each is looked for once", () => {
  const status = {
    featureSummaries: [
      { featureID: "Resources", deployedGroupVersionKind: ["ConfigMap.v1.", "Widget.v1.example.com"] },
    ],
    deployedGVKs: [{ featureID: "Resources", deployedGroupVersionKind: ["Widget.v2.example.com"] }],
  };

  expect(deployedKinds(status)).toEqual([
    { featureID: "Resources", group: "", version: "v1", kind: "ConfigMap" },
    { featureID: "Resources", group: "example.com", version: "v2", kind: "Widget" },
  ]);
});

test("a kind that cannot be read is an error, not one kind fewer", () => {
  const status = { deployedGVKs: [{ featureID: "Kustomize", deployedGroupVersionKind: ["ConfigMap"] }] };

  expect(() => deployedKinds(status)).toThrow('"ConfigMap", which is not Kind.version.group');
});

test("a release that the summary only waits for is not taken over", () => {
  const helmReleaseSummaries = [
    { releaseNamespace: "apps", releaseName: "ours", status: "Managing" },
    { releaseNamespace: "apps", releaseName: "theirs", status: "Conflict" },
  ];

  expect(managedReleases({ helmReleaseSummaries }).map(({ name }) => name)).toEqual(["ours"]);
});
