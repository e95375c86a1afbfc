/** Labels, annotations and finalizers on objects in the management cluster. All of them are public. */

export const OWN_PREFIX = "fleetwright.io/";

export const labels = {
  clusterProfileName: "projectsveltos.io/cluster-profile-name",
  profileName: "projectsveltos.io/profile-name",
  clusterName: "projectsveltos.io/cluster-name",
  clusterType: "projectsveltos.io/cluster-type",
  serviceAccountName: "projectsveltos.io/serviceaccount-name",
  serviceAccountNamespace: "projectsveltos.io/serviceaccount-namespace",
  /** On a SveltosCluster: its Kubernetes version, as vX.Y.Z. */
  kubernetesVersion: "projectsveltos.io/k8s-version",
  /** On a Secret that holds part of a revision or rollout: its digest. */
  digest: "fleetwright.io/digest",
  /** On what belongs to a ClusterAgent, on the hub and in its cluster: its name. */
  agent: "fleetwright.io/agent",
  /** On a summary, while sharding is on: the shard of its cluster. */
  shard: "fleetwright.io/shard",
} as const;

/** On what the command line creates. */
export const MANAGED_BY = { "app.kubernetes.io/managed-by": "fleetwright" } as const;

export const annotations = {
  /** On a profile: stop matching, passing on spec changes, and deleting. */
  profilePaused: "profile.projectsveltos.io/paused",
  /** On a summary, usually inherited from its profile: neither deploy nor withdraw. */
  paused: "cluster.x-k8s.io/paused",
  /** On a summary: a new value deploys again. */
  retrigger: "projectsveltos.io/retrigger",
  /** On a summary or its profile: give up a blocked withdrawal and leave the cluster as it is. */
  abandon: "fleetwright.io/abandon",
  /** On a profile: a new value starts a halted rollout again. */
  retry: "fleetwright.io/retry",
  /** On a profile: the rollout that skips soaks and intervals. */
  expedite: "fleetwright.io/expedite",
  /** On a profile: the set of held withdrawals that may go ahead. */
  approve: "fleetwright.io/approve",
  /** On a profile: the wave of one rollout that may begin. */
  promote: "fleetwright.io/promote",
  /** On a profile: the ClusterPromotion that keeps it. */
  promotion: "fleetwright.io/promotion",
  /** On such a profile: the stages, as a policy's waves in JSON. */
  stages: "fleetwright.io/stages",
  /** On the profile that runs a stage's checks: a digest of the rollout and the checks that it is for. */
  checksFor: "fleetwright.io/checks-for",
  /** On what an EventTrigger makes: the trigger, the cluster and the object that it is for. */
  cause: "fleetwright.io/cause",
  /** On the same: digests of what its templates gave, by which their random values are kept. */
  rendered: "fleetwright.io/rendered",
  /** On a cluster: which Classifier owns each label, and the value that it replaced. */
  classified: "fleetwright.io/classified",
  /** On a profile: a new value has everything read live, and is then copied to `status.observedSync`. */
  sync: "fleetwright.io/sync",
  /** On a profile: an earlier rollout to run until the spec or sources change. */
  undo: "fleetwright.io/undo",
  /** On a profile: the rollout that may change what Sveltos deployed. */
  adopt: "fleetwright.io/adopt",
  /** On a profile: a copy of its halt and of its hold on withdrawals, for a backup that has no status. */
  stopped: "fleetwright.io/stopped",
  /** On a summary: its cluster was registered before, and may still have objects of the profile. */
  returned: "fleetwright.io/returned",
  /** On a summary: its profile's name, where that is too long for the label. */
  profile: "fleetwright.io/profile",
  /** On a configuration: its cluster's name, where that is too long for the label. */
  cluster: "fleetwright.io/cluster",
  /** On a summary: which of its annotations were copied from the profile. */
  inherited: "fleetwright.io/inherited",
  /** On a cluster: the `--shard-key` of the instance that deploys to it. */
  shardKey: "sharding.projectsveltos.io/key",
  /** On a SveltosCluster: its version label came late, and only templates that name the label see it. */
  hideVersionLabel: "fleetwright.io/hide-version-label",
  /** On a source. */
  template: "projectsveltos.io/template",
  lua: "projectsveltos.io/lua",
  instantiate: "projectsveltos.io/instantiate",
  subresources: "projectsveltos.io/subresources",
  /** On a manifest. */
  forceRecreate: "projectsveltos.io/forceRecreate",
  driftDetectionIgnore: "projectsveltos.io/driftDetectionIgnore",
  /** On a manifest, or as a key in a chart's values: a new value generates its passwords and keys afresh. */
  rotate: "fleetwright.io/rotate",
  /**
   * On a manifest or a deployed object, `disabled` keeps it from ever being deleted. There or on a profile, `enabled`
   * asks for the deletion of data that would otherwise be kept.
   */
  prune: "fleetwright.io/prune",
  /** `false` on a profile or an object: `Ready` does not wait for it to run. */
  wait: "fleetwright.io/wait",
} as const;

const TRACKING = /^app\.kubernetes\.io\/instance$|argoproj\.io\/|toolkit\.fluxcd\.io\/|^applyset\.kubernetes\.io\//;

/** For a profile that the controller makes. Tracking labels would have Argo CD or Flux prune it, as an object that is not in Git. */
export function inheritedLabels(own: Readonly<Record<string, string>> = {}): Record<string, string> | undefined {
  const kept = Object.entries(own).filter(([key]) => !TRACKING.test(key));
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

export const finalizers = {
  ClusterProfile: "clusterprofilefinalizer.projectsveltos.io",
  Profile: "profilefinalizer.projectsveltos.io",
  ClusterPromotion: "config.projectsveltos.io/clusterpromotion",
  ClusterHealthCheck: "clusterhcfinalizer.projectsveltos.io",
  EventTrigger: "eventtrigger.finalizer.projectsveltos.io",
  Classifier: "classifierfinalizer.projectsveltos.io",
  ClusterSummary: "clustersummaryfinalizer.projectsveltos.io",
} as const;

/** A Secret of any other type is never read as content. */
export const SOURCE_SECRET_TYPE = "addons.projectsveltos.io/cluster-profile";

/** Kept apart from the schemas, so that a worker can know it without loading them. */
export const DEFAULT_TIER = 100;
