import type { Condition } from "../../api/conditions.ts";
import { isRetriable, ReconcileError } from "../../api/failure.ts";
import { annotations, finalizers } from "../../api/labels.ts";
import { withFinalizer, withMetadata, withoutFinalizer } from "../../api/metadata.ts";
import { isTerminating } from "../../api/object.ts";
import type { ClusterPromotion } from "../../api/resources/cluster-promotion.ts";
import type { Profile } from "../../api/resources/profile.ts";
import type { RolloutRecord } from "../../api/resources/rollout-status.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isConflict, isNotFound } from "../../kube/errors.ts";
import { timestamp } from "../../runtime/clock.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import { failureOf } from "../../runtime/failure.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { isKindGoing } from "../shared/uninstalling.ts";
import { decidePromotion, isRunOf, promotionStatus, withoutApprovals } from "./decide.ts";
import { checksProfileName, isMadeFor, profileFor } from "./profiles.ts";

interface Dependencies {
  readonly client: KubeClient;
  readonly promotions: CachedClient<ClusterPromotion>;
  readonly clusterProfiles: CachedClient<Profile>;
}

const STARTING: Condition = { reason: "Provisioning", message: "its ClusterProfile is being read" };

/** Keeps each ClusterPromotion's profile, and approves that profile's waves as the triggers allow. */
export class PromotionReconciler {
  readonly #controller: Controller;

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    const { promotions, clusterProfiles } = deps;
    const reconcile = (name: string): Promise<Result> => this.#reconcile(name);
    this.#controller = new Controller({ ...env, name: "promotion", concurrency: 4, reconcile });
    promotions.onChange((current) => current && this.#controller.enqueue(current.metadata.name));
    clusterProfiles.onChange((current, previous) => {
      const { name = "" } = (current ?? previous)?.metadata ?? {};
      for (const each of [name, name.replace(/-checks$/, "")]) if (promotions.get(each)) this.#controller.enqueue(each);
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    for (const { metadata } of this.deps.promotions.list()) this.#controller.enqueue(metadata.name);
    return this.#controller.run(signal);
  }

  async #reconcile(name: string): Promise<Result> {
    const { promotions } = this.deps;
    const cached = promotions.get(name);
    if (!cached) return;
    try {
      if (isTerminating(cached)) return await this.#finalize(cached);
      return await this.#promote(
        await promotions.update(cached, (now) => withFinalizer(now, finalizers.ClusterPromotion)),
      );
    } catch (error) {
      if (isNotFound(error) || isConflict(error)) return { retry: true };
      const failure = failureOf(error);
      await this.#report(promotions.get(name) ?? cached, undefined, failure);
      if (isRetriable(failure)) throw error;
    }
  }

  async #promote(promotion: ClusterPromotion): Promise<Result> {
    const { promotions, clusterProfiles } = this.deps;
    const now = this.env.clock.now();
    const found = this.#own(promotion, promotion.metadata.name);
    const profile = found
      ? await clusterProfiles.update(found, (current) => ({ ...current, ...profileFor(promotion, current) }) as Profile)
      : await clusterProfiles.create(profileFor(promotion, undefined));
    const running = this.#own(promotion, checksProfileName(promotion));
    const decision = decidePromotion(promotion, profile, running, now);
    if (!decision) {
      await this.#report(promotion, undefined, STARTING);
      return;
    }

    const { condition, checks, approval, spent, until } = decision;
    if (running && !isTerminating(running) && !isRunOf(checks, running)) await clusterProfiles.delete(running);
    if (checks && !running) await clusterProfiles.create(checks);
    const reported = await this.#report(promotion, profile.status?.rollout, condition);
    // An edit since may have taken the approval back, or given a new one.
    if (reported.metadata.generation !== promotion.metadata.generation) return;
    if (spent.length > 0) await promotions.replace(reported, withoutApprovals(reported, spent));
    if (approval) {
      await clusterProfiles.update(profile, (current) =>
        withMetadata(current, { annotations: { ...current.metadata.annotations, [annotations.promote]: approval } }),
      );
    }
    return until === undefined ? undefined : { requeueAfterMs: Math.max(until - now, 1) };
  }

  async #finalize(promotion: ClusterPromotion): Promise<undefined> {
    const { promotions, clusterProfiles } = this.deps;
    const { metadata, spec } = promotion;
    let left = 0;
    const isUninstalling = await isKindGoing(this.deps.client, promotions.type);
    for (const name of isUninstalling ? [] : [metadata.name, checksProfileName(promotion)]) {
      const profile = await clusterProfiles.fetch({ name });
      const isKept = spec.preserveClusterProfilesOnDelete && name === metadata.name;
      if (!profile || isKept || !isMadeFor(promotion, profile)) continue;
      if (isTerminating(profile) || (await clusterProfiles.delete(profile))) left++;
    }
    const message = `ClusterProfile ${metadata.name} is leaving its clusters`;
    if (left > 0) await this.#report(promotion, undefined, { reason: "Withdrawing", message });
    else await promotions.update(promotion, (current) => withoutFinalizer(current, finalizers.ClusterPromotion));
  }

  #own(promotion: ClusterPromotion, name: string): Profile | undefined {
    const profile = this.deps.clusterProfiles.get(name);
    if (!profile || isMadeFor(promotion, profile)) return profile;
    const remedy = `rename one of them, or hand it over with the annotation ${annotations.promotion}=${promotion.metadata.name}`;
    throw new ReconcileError("InvalidSpec", `ClusterProfile ${name} exists, and is not this promotion's; ${remedy}`);
  }

  #report(
    promotion: ClusterPromotion,
    record: RolloutRecord | undefined,
    condition: Condition,
  ): Promise<ClusterPromotion> {
    return this.deps.promotions.updateStatus(promotion, (current) =>
      current.metadata.generation === promotion.metadata.generation
        ? promotionStatus(current, record, condition, timestamp(this.env.clock))
        : undefined,
    );
  }
}
