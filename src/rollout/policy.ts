/** A RolloutPolicy that has been checked, and which one applies to a profile. */
import { parseDuration } from "../api/duration.ts";
import { messageOf, ReconcileError } from "../api/failure.ts";
import type { StringMap } from "../api/object.ts";
import type { PolicySpec, RolloutPolicy, WaveSpec } from "../api/resources/rollout-policy.ts";
import { compileSelector, type Selector } from "../api/selector.ts";

export interface Wave {
  readonly name: string;
  readonly selector: Selector;
  readonly soakMs: number;
  readonly isManual?: boolean;
}

export interface Policy
  extends Pick<PolicySpec, "maxConcurrent" | "maxPerTopology" | "maxWithdrawals">,
    Required<Pick<PolicySpec, "waitForWorkloads" | "maxFailures" | "onFailure">> {
  /** Empty for the stages of a ClusterPromotion that no RolloutPolicy selects. */
  readonly name: string;
  /** Changes whenever the policy does. */
  readonly version: string;
  readonly minIntervalMs: number;
  readonly deadlineMs: number;
  readonly waves: readonly Wave[];
}

/** Throws `PolicyInvalid`: a mistake in a limit is never read as no limit. */
export function compilePolicy(object: RolloutPolicy): Policy {
  const { metadata, spec } = object;
  return explained(object, () => {
    const { waitForWorkloads = true, maxFailures = 0, onFailure = "Halt", progressDeadline = "10m" } = spec;
    const deadlineMs = durationAt("spec.progressDeadline", progressDeadline);
    if (deadlineMs === 0) throw new Error("spec.progressDeadline must be more than 0");
    compileSelector(spec.profileSelector, "spec.profileSelector");
    if (spec.maxPerTopology) compileSelector({ matchLabels: { [spec.maxPerTopology.key]: "" } }, "spec.maxPerTopology");
    return {
      name: metadata.name,
      version: `${metadata.uid}/${metadata.generation}`,
      maxConcurrent: spec.maxConcurrent,
      maxPerTopology: spec.maxPerTopology,
      maxWithdrawals: spec.maxWithdrawals,
      minIntervalMs: durationAt("spec.minInterval", spec.minInterval),
      waves: compileWaves(spec.waves ?? [], "spec.waves"),
      deadlineMs,
      waitForWorkloads,
      maxFailures,
      onFailure,
    };
  });
}

export function compileWaves(waves: readonly WaveSpec[], field: string): Wave[] {
  return waves.map(({ name, clusterSelector, soak, approval }, index) => ({
    name,
    selector: compileSelector(clusterSelector, `${field}[${index}].clusterSelector`),
    soakMs: durationAt(`${field}[${index}].soak`, soak),
    isManual: approval === "Manual",
  }));
}

/** The first by name that selects the labels. One whose selector cannot be read might be it, so that throws. */
export function policyFor(labels: StringMap | undefined, policies: readonly RolloutPolicy[]): Policy | undefined {
  const selects = (policy: RolloutPolicy): boolean =>
    explained(policy, () => compileSelector(policy.spec.profileSelector, "spec.profileSelector")).matches(labels);
  const first = policies.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1)).find(selects);
  return first && compilePolicy(first);
}

/** Clusters that no wave selects come after the last. */
export function waveOf(policy: Policy | undefined, labels: StringMap): number {
  const waves = policy?.waves ?? [];
  const index = waves.findIndex(({ selector }) => selector.matches(labels));
  return index === -1 ? waves.length : index;
}

export function topologyOf(policy: Policy | undefined, labels: StringMap): string | undefined {
  const key = policy?.maxPerTopology?.key;
  return key !== undefined && Object.hasOwn(labels, key) ? labels[key] : undefined;
}

/** Whether an update needs one of the policy's slots. */
export function hasSlots({ maxConcurrent, maxPerTopology, minIntervalMs }: Policy): boolean {
  return maxConcurrent !== undefined || maxPerTopology !== undefined || minIntervalMs > 0;
}

/** A count as it is. A string is a percentage of `total`, rounded up, with or without its sign. */
export function amountOf(limit: number | string, total: number): number {
  return typeof limit === "number" ? limit : Math.ceil((Number.parseInt(limit, 10) * total) / 100);
}

function durationAt(field: string, text = "0"): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new Error(`${field}: ${JSON.stringify(text)} is not a duration such as 90s or 10m`);
  return ms;
}

function explained<T>({ metadata }: RolloutPolicy, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new ReconcileError("PolicyInvalid", `RolloutPolicy ${metadata.name}: ${messageOf(error)}`, { cause: error });
  }
}

/**
 * A wave with a mistyped selector is skipped, so that the next one goes first. `waves` has the wave of each of a
 * profile's clusters, undefined where that is not known yet.
 */
export function describeEmptyWaves(
  policy: Policy | undefined,
  waves: readonly (number | undefined)[],
): string | undefined {
  const used = new Set(waves);
  const empty =
    used.size === 0 || used.has(undefined) ? [] : (policy?.waves.filter((_, index) => !used.has(index)) ?? []);
  return empty.length > 0 ? `no cluster is in wave ${empty.map(({ name }) => name).join(" or ")}` : undefined;
}
