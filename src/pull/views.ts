/** What an agent is shown of its cluster's objects on the hub: what deploying needs, and nothing of other clusters. */
import { unlessEmpty } from "../api/json.ts";
import { annotations, labels, OWN_PREFIX } from "../api/labels.ts";
import type { StringMap } from "../api/object.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import { type ProfileSpec, profileSpec } from "../api/resources/profile.ts";
import type { SveltosCluster } from "../api/resources/sveltos-cluster.ts";
import { scheduleIn } from "../cluster/window.ts";

/** The rest of a profile's spec has been rendered into the revision, and may hold passwords or other clusters' values. */
export const agentOptions = profileSpec.pick({
  syncMode: true,
  stopMatchingBehavior: true,
  continueOnError: true,
  continueOnConflict: true,
  maxConsecutiveFailures: true,
  driftExclusions: true,
  reloader: true,
  preDeleteChecks: true,
  postDeleteChecks: true,
  dependsOn: true,
});

/** Of these an agent learns only whether there are any. */
export const REFERENCES = ["policyRefs", "helmCharts", "kustomizationRefs"] as const;

const ANNOTATIONS: readonly string[] = [annotations.paused, annotations.retrigger];
const LABELS: readonly string[] = Object.values(labels);

export function summaryView({ apiVersion, kind, metadata, spec, status }: ClusterSummary): ClusterSummary {
  const { name, namespace, uid, resourceVersion, generation, deletionTimestamp } = metadata;
  const { clusterProfileSpec: full = {} } = spec;
  const clusterProfileSpec = Object.fromEntries([
    ...Object.entries(full).filter(([key]) => key in agentOptions.shape),
    ...REFERENCES.filter((key) => full[key]?.length).map((key) => [key, [{}]]),
  ]) as ProfileSpec;
  return {
    apiVersion,
    kind,
    metadata: {
      name,
      namespace,
      uid,
      resourceVersion,
      generation,
      deletionTimestamp,
      labels: only(metadata.labels, (key) => LABELS.includes(key)),
      annotations: only(metadata.annotations, (key) => key.startsWith(OWN_PREFIX) || ANNOTATIONS.includes(key)),
    },
    spec: { ...spec, clusterProfileSpec },
    status: status && { ...status, inventory: unlessEmpty(status.inventory?.filter(({ local }) => !local) ?? []) },
  };
}

/** Without `pullMode`, as to the agent it is a cluster like any other. Without health, which the agent finds out. */
export function clusterView({ apiVersion, kind, metadata, spec = {}, status = {} }: SveltosCluster): SveltosCluster {
  const { name, namespace, uid, generation, deletionTimestamp } = metadata;
  const { paused, activeWindow, readinessChecks, livenessChecks, consecutiveFailureThreshold } = spec;
  return {
    apiVersion,
    kind,
    metadata: { name, namespace, uid, generation, deletionTimestamp, resourceVersion: "" },
    spec: { paused, activeWindow, readinessChecks, livenessChecks, consecutiveFailureThreshold },
    status: { ready: status.ready, endpoint: status.endpoint, ...scheduleIn(status) },
  };
}

function only(entries: StringMap = {}, isShown: (key: string) => boolean): StringMap {
  return Object.fromEntries(Object.entries(entries).filter(([key]) => isShown(key)));
}
