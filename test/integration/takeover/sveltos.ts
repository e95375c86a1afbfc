/** Writes what a stopped Sveltos v1.14 leaves behind, for ClusterProfiles on the cluster `oslo`. */
import { canonicalJson, sha256 } from "../../../src/api/digest.ts";
import { clusterConfigurations } from "../../../src/api/resources/cluster-configuration.ts";
import { clusterSummaries } from "../../../src/api/resources/cluster-summary.ts";

const apiVersion = "config.projectsveltos.io/v1beta1";
const prefixed = (map) =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [`projectsveltos.io/${key}`, value]));
const clusterLabels = prefixed({ "cluster-name": "oslo", "cluster-type": "Sveltos" });

export const APPLY_MANAGER = "application/apply-patch";

/** The manifest as Sveltos sends it for the profile and source called `name`. */
export function withOwnership(fleet, name, manifest, deploymenttype = "Remote") {
  const annotations = prefixed({
    "owner-kind": "ClusterProfile",
    "owner-name": name,
    "owner-tier": "100",
    "reference-kind": "ConfigMap",
    "reference-namespace": fleet.namespace,
    "reference-name": name,
    "reference-tier": "100",
    hash: `sha256:${sha256(canonicalJson(manifest))}`,
    clustersummary: `sveltos-${fleet.namespace}-oslo`,
    deploymenttype,
  });
  const labels = { ...manifest.metadata.labels, ...prefixed({ reason: "Resources" }) };
  return { ...manifest, metadata: { ...manifest.metadata, labels, annotations } };
}

/** The same, as its older releases sent it. */
export function ownedOfOld(fleet, name, manifest) {
  const reference = { "reference-kind": "ConfigMap", "reference-namespace": fleet.namespace, "reference-name": name };
  const metadata = {
    ...manifest.metadata,
    labels: prefixed({ reason: "Resources", ...reference }),
    annotations: prefixed({ hash: `sha256:${sha256(canonicalJson(manifest))}` }),
    ownerReferences: [{ apiVersion, kind: "ClusterProfile", name, uid: "5d1c0b7e-0000-4000-8000-000000000000" }],
  };
  return { ...manifest, metadata };
}

/** Inside Sveltos, Helm applies under the name of Sveltos's program. */
export async function renameHelm(cluster, kind, name) {
  const { managedFields } = (await cluster.get(kind, name)).metadata;
  const renamed = managedFields.map((entry) => (entry.manager === "helm" ? { ...entry, manager: "manager" } : entry));
  await cluster.patch(kind, name, { metadata: { managedFields: renamed } });
}

/** A profile with its summary and configuration. `status` is laid over that of a provisioned summary. */
export async function provisioned(fleet, name, spec, status, { labels = {}, resources = [] } = {}) {
  const { admin, namespace } = fleet;
  await fleet.applyProfile(name, spec, { labels });
  const profile = await fleet.editProfile(name, {
    metadata: { finalizers: ["clusterprofilefinalizer.projectsveltos.io"] },
  });
  const cluster = { apiVersion: "lib.projectsveltos.io/v1beta1", kind: "SveltosCluster", namespace, name: "oslo" };
  await admin.setStatus("ClusterProfile", name, { matchingClusters: [cluster], updatedClusters: {} });
  const ownerReferences = [{ apiVersion, kind: "ClusterProfile", name, uid: profile.metadata.uid }];
  const features = [...(spec.policyRefs ? ["Resources"] : []), ...(spec.helmCharts ? ["Helm"] : [])];

  const summary = await admin.client.create(clusterSummaries, {
    metadata: {
      namespace,
      name: `${name}-sveltos-oslo`,
      labels: { ...labels, ...clusterLabels, ...prefixed({ "cluster-profile-name": name }) },
      finalizers: ["clustersummaryfinalizer.projectsveltos.io"],
      ownerReferences,
    },
    spec: {
      clusterNamespace: namespace,
      clusterName: "oslo",
      clusterType: "Sveltos",
      clusterProfileSpec: profile.spec,
    },
  });
  const featureSummaries = features.map((featureID) => ({ featureID, status: "Provisioned", hash: "c3ZlbHRvcw==" }));
  await admin.client.updateStatus(clusterSummaries, {
    ...summary,
    status: { dependencies: "no dependencies", featureSummaries, ...status },
  });

  const configuration = await admin.client.create(clusterConfigurations, {
    metadata: { namespace, name: "sveltos--oslo", labels: clusterLabels, ownerReferences },
  });
  const entry = { clusterProfileName: name, Features: features.map((featureID) => ({ featureID, resources })) };
  await admin.client.updateStatus(clusterConfigurations, {
    ...configuration,
    status: { clusterProfileResources: [entry] },
  });
  return summary;
}
