/** Reads a profile, its shared sources, its dependents and its policy into a snapshot. */
import { ReconcileError } from "../../api/failure.ts";
import { profileIdOf } from "../../api/identity.ts";
import { annotations, labels } from "../../api/labels.ts";
import { hasAnnotation } from "../../api/metadata.ts";
import { isTerminating } from "../../api/object.ts";
import { type Profile, undoIn } from "../../api/resources/profile.ts";
import type { RolloutPolicy } from "../../api/resources/rollout-policy.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import type { Sets } from "../../cluster/sets.ts";
import { tenantIn } from "../../cluster/tenant.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import type { BlobStore } from "../../revision/blob-store.ts";
import type { ChartStore } from "../../revision/chart-store.ts";
import {
  contentSpecOf,
  type ProfileVersion,
  resolveVersion,
  versionDigest,
  withCharts,
} from "../../revision/profile-version.ts";
import { refuseUnverifiableIn, subscribingReader } from "../../revision/references.ts";
import { isSuperseded } from "../../rollout/decide.ts";
import { type Policy, policyFor } from "../../rollout/policy.ts";
import { type ClusterSelection, selectionOf, unionOf } from "../../rollout/selection.ts";
import { type Content, type ProfileSnapshot, syncOf } from "../../rollout/snapshot.ts";
import { withStages } from "../../rollout/stages.ts";
import { failureOf } from "../../runtime/failure.ts";
import type { Objects } from "../../source/objects.ts";
import type { Sources } from "../../source/sources.ts";
import type { ApiReader } from "./api-reader.ts";
import { allDependentsOf, refuseCycle } from "./dependencies.ts";
import type { Profiles } from "./profiles.ts";
import { isPinned, pinnedContent } from "./undo.ts";

export interface SnapshotReaders {
  readonly profiles: Profiles;
  readonly policies: CachedClient<RolloutPolicy>;
  readonly clusters: Clusters;
  readonly sets: Sets;
  readonly sources: Sources;
  readonly objects: Objects;
  readonly chartStore: ChartStore;
  readonly versions: BlobStore<ProfileVersion>;
  readonly apiReader: ApiReader;
  readonly capiOnboardAnnotation?: string;
  readonly autoDeployDependencies?: boolean;
}

/** Never throws: what is wrong ends up in the snapshot's content. `subscribe` is told of each source before it is read. */
export async function readSnapshot(
  readers: SnapshotReaders,
  profile: Profile,
  earlier: ProfileSnapshot | undefined,
  subscribe: (topic: string) => void,
): Promise<ProfileSnapshot> {
  const id = profileIdOf(profile);
  const isSync = syncOf(profile) !== profile.status?.observedSync;
  const common = {
    id,
    profile,
    paused: hasAnnotation(profile, annotations.profilePaused),
    isSync,
  };
  const peers = readers.profiles.peersOf(id);
  const dependents = dependentsOf(readers, profile, peers);
  let selection: ClusterSelection | undefined;
  try {
    const live = isSync || needsLiveRead(profile, earlier);
    const selectors = [profile, ...dependents];
    if (live && !isTerminating(profile) && selectors.some(({ spec }) => spec?.setRefs?.length))
      await readers.apiReader.refreshSets(id);
    selection = unionOf(selectors.map((each) => selectionOf(each, readers.capiOnboardAnnotation, readers.sets)));
    if (!isTerminating(profile)) refuse(profile, peers);
    const content = await readContent(readers, profile, selection, { live, subscribe });
    const isNews = live || (content.type === "resolved" && content.digest !== profile.status?.rollout?.id);
    const policy = withStages(await readPolicy(readers, profile, isNews), profile);
    return { ...common, selection, dependents, content, policy };
  } catch (error) {
    return { ...common, selection, dependents, content: { type: "refused", failure: failureOf(error) } };
  }
}

function refuse(profile: Profile, peers: readonly Profile[]): void {
  refuseUnverifiableIn(profile.spec);
  refuseCycle(profile, peers);
  const { kind, metadata, spec: { policyRefs = [], kustomizationRefs = [] } = {} } = profile;
  const isLocal = [...policyRefs, ...kustomizationRefs].some(({ deploymentType }) => deploymentType === "Local");
  if (tenantIn(profileIdOf(profile), metadata.labels) || kind !== "Profile" || !isLocal) return;
  const remedy = `name a ServiceAccount of its namespace in the label ${labels.serviceAccountName}`;
  throw new ReconcileError(
    "InvalidSpec",
    `a Profile cannot use the controller's rights for deploymentType Local; ${remedy}`,
  );
}

/** A dependent that is refused or in DryRun asks for nothing new. Where it already runs, its summaries keep this profile from leaving. */
function dependentsOf(readers: SnapshotReaders, profile: Profile, peers: readonly Profile[]): Profile[] {
  if (readers.autoDeployDependencies === false || isTerminating(profile)) return [];
  const isSound = (dependent: Profile): boolean => {
    try {
      selectionOf(dependent);
      refuse(dependent, peers);
      return !isTerminating(dependent) && dependent.spec?.syncMode !== "DryRun";
    } catch {
      return false;
    }
  };
  return allDependentsOf(profile, peers)
    .filter(isSound)
    .sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
}

/**
 * Whoever applied this spec may have applied its sources, clusters and policy in the same breath, and will now wait
 * for Ready. The watches could be late with those, so a new generation is read from the API server. So is a profile
 * whose rollout another controller has replaced, or that one's news could be undone from our cache.
 */
function needsLiveRead(profile: Profile, earlier: ProfileSnapshot | undefined): boolean {
  const { generation, uid } = profile.metadata;
  const wasRead = earlier?.profile.metadata.uid === uid && earlier.profile.metadata.generation === generation;
  if (!wasRead) return generation !== profile.status?.observedGeneration;
  return "failure" in earlier.content || isSuperseded(earlier, profile);
}

async function readContent(
  { clusters, sources, objects, versions, chartStore }: SnapshotReaders,
  profile: Profile,
  selection: ClusterSelection,
  { live, subscribe }: { readonly live: boolean; readonly subscribe: (topic: string) => void },
): Promise<Content> {
  if (isTerminating(profile)) return { type: "deleted" };
  const id = profileIdOf(profile);
  const reader = subscribingReader({ sources, objects }, subscribe, live);
  try {
    if (live) await Promise.all(selection.queries.map((query) => clusters.refresh(query)));
    const recorded = profile.status?.rollout?.id;
    const stored = recorded === undefined ? undefined : await versions.find(recorded);
    const frozen = hasAnnotation(profile, annotations.profilePaused) ? stored?.spec : undefined;
    const spec = frozen ?? contentSpecOf(id, profile.spec ?? {});
    const resolving = resolveVersion(id, spec, reader);
    const undo = undoIn(profile);
    if (undo) {
      const present = { profile: id, spec, resolved: await resolving.catch(() => undefined) };
      // A paused profile resolves the pinned spec, which says nothing about whether its own has changed.
      const holds = (frozen && recorded === undo.target) || (await isPinned(undo, present, versions, reader));
      if (holds) return await pinnedContent(undo, id, versions);
    }
    const resolved = await resolving;
    const digest = versionDigest(resolved);
    const known = resolved.spec.helmCharts?.length ? await versions.find(digest) : undefined;
    // The same files may have come from another commit since.
    const version = known ? { ...known, sources: resolved.sources } : await withCharts(resolved, chartStore, stored);
    if (digest !== recorded || !stored) await versions.save(digest, version);
    return { type: "resolved", version, digest };
  } catch (error) {
    return { type: "failed", failure: failureOf(error) };
  }
}

/** Throws unless it is sure. A policy that went with its CRD has not been lifted, but must not hold up a deletion. */
async function readPolicy(
  { policies, apiReader }: SnapshotReaders,
  profile: Profile,
  live: boolean,
): Promise<Policy | undefined> {
  try {
    if (live) await apiReader.refreshPolicies();
    const policy = policyFor(profile.metadata.labels, policies.list());
    const former = profile.status?.policy;
    if (former === undefined || former === policy?.name || !(await apiReader.isUninstalling())) return policy;
    throw new ReconcileError("PolicyInvalid", `RolloutPolicy ${former} went while one of our CRDs was being deleted`);
  } catch (error) {
    if (isTerminating(profile) && (await apiReader.isUninstalling())) return undefined;
    throw error;
  }
}
