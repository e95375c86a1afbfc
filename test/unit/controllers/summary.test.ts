import { expect, test } from "vitest";
import { profileIdOf } from "../../../src/api/identity.ts";
import { annotations, labels } from "../../../src/api/labels.ts";
import { withMetadata } from "../../../src/api/metadata.ts";
import type { ClusterSummary } from "../../../src/api/resources/cluster-summary.ts";
import type { Profile } from "../../../src/api/resources/profile.ts";
import { draftSummary, following, withContent } from "../../../src/controllers/placement/cluster-summary.ts";
import { clusterId, profile } from "../status/fixtures.ts";

function summaryOf(owner: Profile): ClusterSummary {
  const pair = { profile: profileIdOf(owner), cluster: clusterId("oslo") };
  return draftSummary(owner, pair, "summary", { spec: {} }) as ClusterSummary;
}

test.each([
  "argocd.argoproj.io/tracking-id",
  "kustomize.toolkit.fluxcd.io/name",
  "app.kubernetes.io/instance",
  "meta.helm.sh/release-name",
  "kubectl.kubernetes.io/last-applied-configuration",
  "fleetwright.io/withdraw",
  labels.profileName,
])("%s is not passed on from a profile", (key) => {
  const entries = { [key]: "x", team: "web" };
  const { metadata } = summaryOf(profile({}, { labels: entries, annotations: entries }));
  for (const copied of [metadata.labels, metadata.annotations]) {
    expect(copied?.[key]).toBeUndefined();
    expect(copied?.team).toBe("web");
  }
});

test("inherited annotations follow the profile, and the summary's own stay", () => {
  const born = summaryOf(profile({}, { annotations: { old: "1" } }));
  const edited = withMetadata(born, { annotations: { ...born.metadata.annotations, own: "2" } });
  const { metadata } = following(edited, profile({}, { annotations: { fresh: "3" } }));
  expect(metadata.annotations).toEqual({ own: "2", fresh: "3", [annotations.inherited]: "fresh" });
});

test("new content leaves stopMatchingBehavior as it is", () => {
  const summary = withContent(summaryOf(profile({ stopMatchingBehavior: "LeavePolicies" })), { syncMode: "OneTime" });
  expect(summary.spec.clusterProfileSpec).toEqual({ syncMode: "OneTime", stopMatchingBehavior: "LeavePolicies" });
});
