/** Lets an agent read the Secrets of its own revisions and their charts, and no others. */
import { LRUCache } from "lru-cache";
import { desiredStateOf, previewAskedOf } from "../../api/desired-state.ts";
import { digestsIn, shortDigest } from "../../api/digest.ts";
import { ReconcileError } from "../../api/failure.ts";
import { roles } from "../../api/resources/access.ts";
import type { ClusterAgent } from "../../api/resources/cluster-agent.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { KubeClient } from "../../kube/client.ts";
import { sameJson } from "../../kube/equal.ts";
import { KeyedMutex } from "../../kube/keyed-mutex.ts";
import { contentRoleOf } from "../../pull/access.ts";
import type { HubResults } from "../../pull/protocol.ts";
import type { BlobStore } from "../../revision/blob-store.ts";
import { chartsOfRevision, type Revision, revisionDigest } from "../../revision/revision.ts";
import { FADING } from "../../runtime/fading.ts";
import type { Chart } from "../../source/chart.ts";

export interface ContentStores {
  readonly client: KubeClient;
  readonly revisions: BlobStore<Revision>;
  /** For a revision that is not stored, or only as its difference from another cluster's. */
  readonly copies: BlobStore<Revision>;
  readonly charts: BlobStore<Chart>;
}

export class SharedContent {
  /** What other profiles would deploy to a cluster, by agent and digest. Its agent has to see that before it deletes. */
  readonly #offered = new LRUCache<string, Revision>({ ...FADING, max: 100_000 });
  readonly #digests = new WeakMap<Revision, string>();
  readonly #mutex = new KeyedMutex();

  constructor(private readonly stores: ContentStores) {}

  /** Returns the digest by which the agent can ask for it during the next minutes. */
  offer({ metadata }: ClusterAgent, revision: Revision): string {
    const digest = this.#digests.get(revision) ?? revisionDigest(revision);
    this.#digests.set(revision, digest);
    this.#offered.set(`${metadata.uid}/${digest}`, revision);
    return digest;
  }

  async share(agent: ClusterAgent, summaries: () => ClusterSummary[], digest: string): Promise<HubResults["share"]> {
    const { revisions, copies, charts } = this.stores;
    const offered = (each: string): Revision | undefined => this.#offered.get(`${agent.metadata.uid}/${each}`);
    const isAssigned = (each: string): boolean => summaries().some((summary) => revisionsOf(summary).includes(each));
    const revision = isAssigned(digest) ? await revisions.load(digest) : offered(digest);
    if (!revision) throw new ReconcileError("APIError", `revision ${shortDigest(digest)} is not for this cluster`);

    const whole = isAssigned(digest) ? await revisions.secretsOf(digest) : undefined;
    if (!whole) await copies.save(digest, revision);
    const names = [...(whole ?? (await copies.secretsOf(digest)) ?? [])];
    for (const chart of chartsOfRevision(revision)) names.push(...((await charts.secretsOf(chart)) ?? []));
    await this.#grant(agent, names, (each) => each !== digest && (isAssigned(each) || offered(each) !== undefined));
    return { noun: whole ? "revision" : "copy" };
  }

  /** The Role has a rule for each revision, whose first name has that revision's digest in it. */
  #grant(
    { metadata }: ClusterAgent,
    resourceNames: readonly string[],
    stays: (digest: string) => boolean,
  ): Promise<void> {
    const { client } = this.stores;
    // A rule that names no Secret covers them all.
    if (resourceNames.length === 0) throw new Error("a revision is stored in no Secret");
    return this.#mutex.take(metadata.name, async () => {
      const role = await client.get(roles, { namespace: metadata.namespace, name: contentRoleOf(metadata.name) });
      const kept = (role.rules ?? []).filter((rule) => digestsIn(rule.resourceNames?.[0] ?? "").some(stays));
      const rules = [...kept, { apiGroups: [""], resources: ["secrets"], resourceNames, verbs: ["get"] }];
      if (!sameJson(rules, role.rules)) await client.update(roles, { ...role, rules });
    });
  }
}

/** From the desired state alone, which no agent can write. */
function revisionsOf(summary: ClusterSummary): (string | undefined)[] {
  const preview = previewAskedOf(summary);
  return [desiredStateOf(summary).assignment?.revision, typeof preview === "object" ? preview.revision : undefined];
}
