import type { Logger } from "pino";
import { type RolloutPolicy, rolloutPolicies } from "../api/rollout-policy.ts";
import type { KubeClient } from "../kube/client.ts";
import { CachedClient } from "../kube/collection.ts";

/** Indexed by who holds their slots: `summary` by UID, and `profile` by key. */
export function watchPolicies(client: KubeClient, log: Logger): CachedClient<RolloutPolicy> {
  const holders = (field: "uid" | "profile") => (policy: RolloutPolicy) => [
    ...new Set(policy.status?.slots?.map((slot) => slot[field])),
  ];
  const indexes = { summary: holders("uid"), profile: holders("profile") };
  return new CachedClient(client, rolloutPolicies, { log, indexes });
}
