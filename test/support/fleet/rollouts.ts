/** Stage properties for rollout tests: a policy, and content whose health the test decides. */
import type { RolloutPolicy } from "../../../src/api/resources/rollout-policy.ts";
import type { Fleet } from "../fleet.ts";

export function applyPolicy(fleet: Fleet, spec: object, name = "fleet"): Promise<RolloutPolicy> {
  return fleet.admin.apply({ apiVersion: "fleetwright.io/v1alpha1", kind: "RolloutPolicy", metadata: { name }, spec });
}

/** A check that every ConfigMap in the target namespace must pass. */
export function checkThat(fleet: Fleet, rule: string) {
  const kind = { group: "", version: "v1", kind: "ConfigMap", namespace: fleet.target };
  return [{ name: "settings", featureID: "Resources", ...kind, evaluateCEL: [{ name: "rule", rule }] }];
}

/** Publishes the ConfigMap `settings` with this version, in the source `web`. */
export function release(fleet: Fleet, version: string) {
  return fleet.putSource("web", fleet.configMap("settings", { version }));
}

/** The version that each cluster runs, in the order given. */
export function versions(fleet: Fleet, names: readonly string[]): Promise<(string | undefined)[]> {
  return Promise.all(
    names.map(async (name) => (await fleet.cluster(name).find("ConfigMap", "settings"))?.data.version),
  );
}

/** What a controller writes when it is started afresh on a fleet at rest. */
export async function writesAfterRestart(fleet: Fleet) {
  await fleet.settled();
  await fleet.stop();
  fleet.forget();
  await fleet.start();
  await fleet.settled();
  return fleet.writes();
}
