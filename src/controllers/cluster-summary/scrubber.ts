/** Version 0.1.0 wrote a source's whole URL on its objects. This takes the password and the query off them again. */
import { isInherited } from "../../api/desired-state.ts";
import { pairOf } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { hasAnnotation } from "../../api/metadata.ts";
import { keyOf } from "../../api/object.ts";
import { type ClusterSummary, isRelease } from "../../api/resources/cluster-summary.ts";
import { ownershipKeys, withoutCredentials } from "../../apply/ownership/metadata.ts";
import { targetFor } from "../../apply/target.ts";
import { Controller } from "../../runtime/controller.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { onAccessChange, type WorkloadAccess } from "../shared/workload.ts";

export class Scrubber {
  readonly #controller: Controller;
  readonly #clean = new Set<string>();

  constructor(
    private readonly deps: WorkloadAccess,
    env: ReconcilerEnv,
  ) {
    const { backoff } = deps;
    const { clock, log } = env;
    const reconcile = (key: string, signal: AbortSignal): Promise<void> => this.#reconcile(key, signal);
    this.#controller = new Controller({
      name: "scrub",
      concurrency: 4,
      patienceMs: 500,
      reconcile,
      backoff,
      clock,
      log,
    });
    onAccessChange(deps, (summary) => this.#consider(summary));
    deps.summaries.onChange((current, previous) => {
      if (current && previous && isPaused(previous) && !isPaused(current)) this.#consider(current);
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    for (const summary of this.deps.summaries.list()) this.#consider(summary);
    return this.#controller.run(signal);
  }

  #consider({ metadata, spec }: ClusterSummary): void {
    const { policyRefs = [], kustomizationRefs = [] } = spec.clusterProfileSpec ?? {};
    const urls = [...policyRefs, ...kustomizationRefs].flatMap(({ remoteURL }) => remoteURL?.url ?? []);
    const mayHaveLeaked = urls.some((url) => withoutCredentials(url) !== url);
    if (mayHaveLeaked && !this.#clean.has(metadata.uid)) this.#controller.enqueue(keyOf(metadata), "resync");
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<void> {
    const { summaries, clusters, contexts } = this.deps;
    const summary = summaries.get(key);
    const pair = summary && pairOf(summary);
    const cluster = pair && clusters.get(pair.cluster);
    if (!summary || !cluster || cluster.hasAgent || cluster.obstacle || cluster.paused || isPaused(summary)) return;
    if (summary.spec.clusterProfileSpec?.syncMode === "DryRun" || isInherited(summary)) return;

    const context = await contexts.begin(summary, cluster, signal);
    for (const entry of context.attempt.inventory.filter((each) => !isRelease(each))) {
      const { client, discovery } = await targetFor(context, entry);
      const type = await discovery.resolveAnyVersion(entry);
      const live = type && (await client.find(type, entry, { metadataOnly: true }));
      const written = live?.metadata.annotations?.[ownershipKeys.referenceName];
      if (!live || written === undefined || withoutCredentials(written) === written) continue;
      const cleaned = { [ownershipKeys.referenceName]: withoutCredentials(written) };
      await client.mergePatch(type, entry, {
        metadata: { resourceVersion: live.metadata.resourceVersion, annotations: cleaned },
      });
    }
    this.#clean.add(summary.metadata.uid);
  }
}

function isPaused(summary: ClusterSummary): boolean {
  return hasAnnotation(summary, annotations.paused);
}
