/** Asks the controller who wants what on this cluster. Offline there is no answer, and so no deletion. */
import { ReconcileError } from "../api/failure.ts";
import type { ClusterId, ProfileId } from "../api/identity.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import type { Hub, SentClaimant } from "../pull/protocol.ts";
import type { BlobReader } from "../revision/blob-store.ts";
import type { Claimant, ClaimFinder } from "../revision/claimant.ts";
import type { Revision } from "../revision/revision.ts";
import type { AgentSummaries } from "./summaries.ts";

export class HubClaimants implements ClaimFinder {
  constructor(
    private readonly hub: Hub,
    private readonly summaries: AgentSummaries,
    private readonly revisions: BlobReader<Revision>,
  ) {}

  async claimantsOn(cluster: ClusterId, cause: string): Promise<readonly Claimant[]> {
    return this.#resolve(cluster, await this.hub.call("claimants", { cause }));
  }

  async cachedClaimants(cluster: ClusterId, profile: ProfileId): Promise<readonly Claimant[]> {
    return this.#resolve(cluster, await this.hub.call("cachedClaimants", { profile }));
  }

  async summaryOf({ pair: { profile }, summary }: Claimant): Promise<ClusterSummary> {
    const found = summary ?? (await this.summaries.named((await this.hub.call("summaryOf", { profile })).name));
    if (!found) throw new ReconcileError("APIError", "the next owner's ClusterSummary has just been deleted");
    return found;
  }

  #resolve(cluster: ClusterId, sent: readonly SentClaimant[]): Promise<Claimant[]> {
    return Promise.all(
      sent.map(async ({ profile, summary, next, revisions, ...rest }) => ({
        ...rest,
        pair: { profile, cluster },
        summary: summary === undefined ? undefined : await this.summaries.named(summary),
        next: next === undefined ? undefined : await this.revisions.load(next),
        revisions: await Promise.all(revisions.map((digest) => this.revisions.load(digest))),
      })),
    );
  }
}
