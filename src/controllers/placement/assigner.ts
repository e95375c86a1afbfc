import {
  type Assignment,
  desiredStateOf,
  instructionOf,
  observedConditionOf,
  previewAskedOf,
  previewOf,
  stageOf,
} from "../../api/desired-state.ts";
import { ReconcileError } from "../../api/failure.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Profile } from "../../api/resources/profile.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { sameJson } from "../../kube/equal.ts";
import type { BlobStore } from "../../revision/blob-store.ts";
import type { ChartStore } from "../../revision/chart-store.ts";
import { type Document, documentKey } from "../../revision/generated/documents.ts";
import type { ClusterHistory } from "../../revision/generated/history.ts";
import {
  type ContentSpec,
  editedSources,
  type NamedVersion,
  type OwnSources,
  type ProfileVersion,
} from "../../revision/profile-version.ts";
import type { Reader } from "../../revision/references.ts";
import type { Renderer } from "../../revision/renderer.ts";
import {
  chartsOfRevision,
  featuresIn,
  isEmpty,
  type Revision,
  revisionDigest,
  type RevisionObject,
} from "../../revision/revision.ts";
import type { ProfileSnapshot } from "../../rollout/snapshot.ts";
import { stateOf } from "../../status/cluster-status.ts";

/** What a cluster should run, and the spec that its summary should show. */
export interface Proposal {
  readonly assignment: Assignment;
  readonly spec: ContentSpec;
  /** Present when it was rendered just now, and so may not be stored yet. */
  readonly revision?: Revision;
  /** Digest of the sources that only this cluster reads. */
  readonly ownSources?: string;
}

/** Reads an object, or `{ values }` of a release, with the rights that the profile has in the cluster. */
export type ReadDeployed = (profile: Profile, cluster: Cluster, of: Document["of"]) => Promise<object | undefined>;

/** Works out each cluster's revision. It renders only when an input has changed. */
export class Assigner {
  constructor(
    private readonly revisions: BlobStore<Revision>,
    private readonly versions: BlobStore<ProfileVersion>,
    private readonly renderer: Renderer,
    private readonly chartStore: ChartStore,
    private readonly readDeployed: ReadDeployed,
  ) {}

  async propose(
    snapshot: ProfileSnapshot,
    cluster: Cluster,
    summary: ClusterSummary | undefined,
    reader: Reader,
  ): Promise<Proposal> {
    const { content, profile } = snapshot;
    const assigned = summary && desiredStateOf(summary).assignment;
    const held = assigned?.clusterUid === cluster.uid ? assigned : undefined;
    const observed = summary && observedConditionOf(summary);

    // A pinned revision that keeps failing would leave no way to correct it.
    const isFailing =
      observed !== undefined && (stateOf(observed) === "failed" || observed.reason === "AwaitingHealth");
    const syncMode = content.type === "resolved" ? content.version.spec.syncMode : profile.spec?.syncMode;
    if (held && syncMode === "OneTime" && !isFailing && !isPartial(held)) {
      return { assignment: { ...held, ...siteOf(cluster) }, spec: { ...summary?.spec.clusterProfileSpec, syncMode } };
    }

    if (content.type === "deleted") throw new ReconcileError("InternalError", "a deleted profile has no content");
    if (content.type !== "resolved") throw new ReconcileError(content.failure.reason, content.failure.message);
    const isMissing = [observed, summary && previewOf(summary)].some((each) => each?.reason === "RevisionMissing");
    const preview = summary && previewAskedOf(summary);
    const shown = typeof preview === "object" && preview.clusterUid === cluster.uid ? preview : undefined;
    const rendered = isMissing || observed?.reason === "RevisionOutdated" ? [] : [held, shown];
    const history = this.#historyOf(profile, cluster, summary);
    const proposal = await this.#proposeFor(content, cluster, reader, history, rendered).catch(
      async (error: unknown) => {
        const local = await this.#proposeLocal(content, cluster, reader, history, { error, summary });
        if (local) return local;
        throw error;
      },
    );
    if (isMissing && proposal.revision) {
      this.revisions.distrust(proposal.assignment.revision);
      for (const chart of chartsOfRevision(proposal.revision)) this.chartStore.distrust(chart);
    }
    return proposal;
  }

  /** What an earlier rollout renders to. */
  async proposeStored(
    digest: string,
    { profile }: ProfileSnapshot,
    cluster: Cluster,
    summary: ClusterSummary | undefined,
    reader: Reader,
  ): Promise<Proposal> {
    const content = { digest, version: await this.versions.load(digest) };
    return this.#proposeFor(content, cluster, reader, this.#historyOf(profile, cluster, summary));
  }

  /** A revision that the cluster has had before, with the source contents of that time. */
  async proposeAgain(assignment: Assignment, cluster: Cluster, summary: ClusterSummary): Promise<Proposal> {
    const spec = (await this.versions.find(assignment.rollout))?.spec ?? summary.spec.clusterProfileSpec ?? {};
    return { assignment: { ...assignment, ...siteOf(cluster) }, spec };
  }

  /** Whether one of a cluster's own sources differs from what a stored version has. */
  async isEditedSince(digest: string, own: OwnSources): Promise<boolean> {
    return editedSources(await this.versions.find(digest), own).length > 0;
  }

  stored({ revision }: Assignment): Promise<Revision | undefined> {
    return this.revisions.find(revision);
  }

  async isEmpty({ assignment, revision }: Proposal): Promise<boolean> {
    return isEmpty(revision ?? (await this.revisions.load(assignment.revision)));
  }

  /** Call it before the assignment is written anywhere. */
  async store({ assignment, revision }: Proposal): Promise<void> {
    if (!revision) return;
    for (const chart of chartsOfRevision(revision)) await this.chartStore.keep(chart);
    await this.revisions.save(assignment.revision, revision, assignment.rollout);
  }

  /**
   * A template may read what the profile's own Local references create. Until that exists, the revision is the one that
   * the cluster has, with the Local objects added. Undefined unless that would change one which a template could read.
   */
  async #proposeLocal(
    { digest, version }: NamedVersion,
    cluster: Cluster,
    reader: Reader,
    history: ClusterHistory,
    { error, summary }: { readonly error: unknown; readonly summary: ClusterSummary | undefined },
  ): Promise<Proposal | undefined> {
    const spec = localPartOf(version.spec);
    if (!spec || !(error instanceof ReconcileError) || !["TemplateInvalid", "SourceNotFound"].includes(error.reason))
      return undefined;
    const part = { version: { ...version, spec }, digest: `${digest}/local` };
    const local = (await this.#proposeFor(part, cluster, reader, history).catch(() => undefined))?.revision;
    const previous = await history.previous();
    // Without the revision that it has, the rest of that would be pruned.
    if (!local || (!previous && summary && instructionOf(summary).type !== "unassigned")) return undefined;
    const revision = withLocalObjects(previous, local, spec);
    if (!revision) return undefined;
    const assignment = { ...siteOf(cluster), rollout: digest, inputs: PARTIAL, revision: revisionDigest(revision) };
    return { assignment, spec: version.spec, revision };
  }

  #historyOf(profile: Profile, cluster: Cluster, summary: ClusterSummary | undefined): ClusterHistory {
    const desired = summary && desiredStateOf(summary);
    const isOutdated = summary !== undefined && observedConditionOf(summary)?.reason === "RevisionOutdated";
    const last =
      desired?.assignment?.clusterUid === cluster.uid && !isOutdated ? desired.assignment.revision : undefined;
    const mustKnow = isOutdated || (desired?.assignment !== undefined && summary?.status?.inventory !== undefined);
    return {
      key: [profile.metadata.uid, last ?? desired?.attempt].join("/"),
      previous: async () => (last === undefined ? undefined : this.revisions.find(last)),
      isApplied: summary !== undefined && ["Applied", "Healthy"].includes(stageOf(summary) ?? ""),
      live: (of) =>
        this.readDeployed(profile, cluster, of).catch((error: unknown) => {
          // A first deployment need not wait: before it applies a generated value, it looks for itself.
          if (mustKnow) throw error;
          return undefined;
        }),
    };
  }

  /** One of `rendered` is taken as it is, if it has the same inputs. */
  async #proposeFor(
    content: NamedVersion,
    cluster: Cluster,
    reader: Reader,
    history: ClusterHistory,
    rendered: readonly (Assignment | undefined)[] = [],
  ): Promise<Proposal> {
    if (cluster.hasAgent && hasLocal(content.version.spec)) {
      const message = "deploymentType Local is not supported for a cluster in pull mode";
      throw new ReconcileError("UnsupportedField", message);
    }
    const inputs = await this.renderer.gather(content, cluster, reader);
    const same = rendered.find((each) => each?.inputs === inputs.digest);
    const { digest, revision } = same
      ? { digest: same.revision, revision: undefined }
      : await this.renderer.render(inputs, history);
    const assignment = { ...siteOf(cluster), rollout: content.digest, inputs: inputs.digest, revision: digest };
    return { assignment, spec: inputs.spec, revision, ownSources: inputs.ownSources };
  }
}

function siteOf({ uid, endpoint }: Cluster): Pick<Assignment, "clusterUid" | "endpoint"> {
  return { clusterUid: uid, endpoint };
}

/** In place of the digest of its inputs, for a revision that has only the Local part of its profile's version. */
const PARTIAL = "partial";

export function isPartial(assignment: Assignment | undefined): boolean {
  return assignment?.inputs === PARTIAL;
}

function isLocal({ deploymentType }: { readonly deploymentType?: string }): boolean {
  return deploymentType === "Local";
}

function hasLocal({ policyRefs = [], kustomizationRefs = [] }: ContentSpec): boolean {
  return [...policyRefs, ...kustomizationRefs].some(isLocal);
}

function localPartOf({
  policyRefs,
  kustomizationRefs,
  templateResourceRefs,
  ...rest
}: ContentSpec): ContentSpec | undefined {
  const refs = { policyRefs: policyRefs?.filter(isLocal), kustomizationRefs: kustomizationRefs?.filter(isLocal) };
  if (!templateResourceRefs?.length || featuresIn(refs).length === 0) return undefined;
  const optional = templateResourceRefs.map((ref) => ({ ...ref, optional: true }));
  return { ...rest, ...refs, helmCharts: undefined, templateResourceRefs: optional };
}

function withLocalObjects(
  previous: Revision | undefined,
  local: Revision,
  { templateResourceRefs = [] }: ContentSpec,
): Revision | undefined {
  const had = new Map(previous?.objects.map((object) => [documentKey(object), object]));
  const isRead = ({ manifest }: RevisionObject): boolean =>
    templateResourceRefs.some(({ resource }) => resource.kind === manifest.kind);
  if (
    !local.objects.some(
      (object) => isRead(object) && !sameJson(had.get(documentKey(object))?.manifest, object.manifest),
    )
  )
    return undefined;
  for (const object of local.objects) had.set(documentKey(object), object);
  return {
    ...(previous ?? { tier: local.tier }),
    features: [...new Set([...(previous?.features ?? []), ...local.features])],
    objects: [...had.values()],
    generated: { ...previous?.generated, ...local.generated },
  };
}
