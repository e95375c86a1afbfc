/** Decides what to do about one release, from its records. */
import type { Condition } from "../../api/conditions.ts";
import { describeProfile, type Pair, type ProfileId } from "../../api/identity.ts";
import { isMapping } from "../../api/json.ts";
import { sameJson } from "../../kube/equal.ts";
import type { Release, WantedRelease } from "../../revision/revision.ts";
import { inputsOf, isOwnedBy, ownerIn, recordLabels, rivalIn, runOf, tierIn } from "./labels.ts";
import { timeoutOf } from "./options.ts";
import { describeRelease, type History, type RecordHead, type ReleaseRecord } from "./records.ts";

export type ReleaseAction =
  /** `adopt` only labels the release, and `reinstall` first clears away one that has never been deployed. */
  | { readonly type: "none" | "adopt" | "test" | "install" | "reinstall" | "upgrade" | "uninstall" }
  /** Mark the latest record as failed, then plan again. */
  | { readonly type: "recover" }
  /** Another Helm may be at work on it. */
  | { readonly type: "wait"; readonly status: string }
  | { readonly type: "conflict"; readonly rival: ProfileId };

/** The timeout applies afresh to the hooks before, the wait, and the hooks after. */
const HELM_STEPS = 3;
const DEFAULT_INSTALL_TRIES = 5;

/** Given no tier, it neither takes the release over nor changes its tier. `isCeded` says that its owner lets it go. */
export function planRelease(
  pair: Pair,
  release: Release,
  history: History,
  now: number,
  tier = tierIn(history.latest?.labels ?? {}),
  isCeded = false,
): ReleaseAction {
  const { latest } = history;
  if (!latest || latest.status === "uninstalled") return { type: release.action === "Install" ? "install" : "none" };
  const rival = rivalIn(latest.labels, pair.profile);
  // No tier entitles a profile to uninstall what another wants, which would only install it again.
  if (rival && (release.action === "Uninstall" || (tier >= tierIn(latest.labels) && !isCeded)))
    return { type: "conflict", rival };

  const { status } = latest;
  const isPending = status.startsWith("pending-");
  const isLocked = isPending || (status === "uninstalling" && release.action === "Install");
  // An uninstall leaves no mark of who began it, so like a stranger's Helm it is given its time.
  // One of ours that was interrupted can do no more, since its way to the cluster ended with the controller.
  const mayBeBusy = !(isPending && runOf(latest)) && now < latest.startedAt + HELM_STEPS * timeoutOf(release);
  if (isLocked && mayBeBusy) return { type: "wait", status };
  if (release.action === "Uninstall") return { type: "uninstall" };
  if (isLocked) return { type: "recover" };
  return {
    type: status === "deployed" ? planDeployed(pair, release, latest, tier) : planFailed(release, history, latest),
  };
}

function planDeployed(
  pair: Pair,
  release: WantedRelease,
  latest: ReleaseRecord,
  tier: number,
): "none" | "adopt" | "test" | "upgrade" {
  const { chart, values, patches = [], options } = release;
  // The labels alone would not do: an upgrade by hand inherits them.
  const isSameChart = latest.chart.name === chart.name && latest.chart.version === chart.version;
  if (!isSameChart || !isInEffect(values, latest.values, latest.defaults)) return "upgrade";

  const hasSameInputs = latest.labels[recordLabels.inputs] === inputsOf(release);
  if (!ownerIn(latest.labels)) return hasSameInputs || patches.length === 0 ? "adopt" : "upgrade";
  if (!hasSameInputs) return "upgrade";
  if (!isOwnedBy(latest.labels, pair) || tierIn(latest.labels) !== tier) return "adopt";
  return options?.runTests && latest.labels[recordLabels.owesTests] === "true" ? "test" : "none";
}

/** A failed install is tried again as an install, so that its hooks run and its CRDs are created. */
function planFailed(
  release: WantedRelease,
  { heads }: History,
  latest: ReleaseRecord,
): "install" | "reinstall" | "upgrade" {
  const { replace = true, recoverAfterConsecutiveFailures: tries = 0 } = release.options?.installOptions ?? {};
  const isFailedInstall = latest.status === "failed" && runOf(latest)?.operation === "install";
  if (!isFailedInstall || !replace || heads.some(({ status }) => status === "deployed")) return "upgrade";
  // New inputs get a try first. They may mend the very hook that would make the uninstall fail.
  if (latest.labels[recordLabels.inputs] !== inputsOf(release)) return "install";
  const hasOnlyFailed = heads.every(({ status }) => status === "failed");
  return hasOnlyFailed && latest.version >= (tries > 0 ? tries : DEFAULT_INSTALL_TRIES) ? "reinstall" : "install";
}

/** Whether all that is wanted is among the given values laid over the chart's defaults. */
function isInEffect(wanted: unknown, given: unknown, defaults: unknown): boolean {
  const effective = given === undefined ? defaults : given;
  if (!isMapping(wanted)) return sameJson(wanted, effective ?? null);
  const at = (map: unknown, key: string): unknown => (isMapping(map) && Object.hasOwn(map, key) ? map[key] : undefined);
  return (
    isMapping(effective) &&
    Object.entries(wanted).every(([key, value]) => isInEffect(value, at(given, key), at(defaults, key)))
  );
}

/** The records beyond the limit, which is none at zero. The newest and the last good one stay whatever it is. */
export function surplusRecords(heads: readonly RecordHead[], limit: number): RecordHead[] {
  if (limit <= 0) return [];
  const lastWith = (status: string): RecordHead | undefined => heads.findLast((head) => head.status === status);
  const kept = [heads.at(-1), lastWith("deployed") ?? lastWith("superseded")];
  return heads.filter((head) => !kept.includes(head)).slice(0, Math.max(heads.length - limit, 0));
}

export function obstacleIn(action: ReleaseAction, release: Release): Condition | undefined {
  const subject = describeRelease(release);
  if (action.type === "wait") {
    const message = `${subject} is ${action.status}; waiting for the Helm that is working on it to finish or time out`;
    return { reason: "Provisioning", message };
  }
  if (action.type !== "conflict") return undefined;
  const remedy = `take it out of one of the profiles, give this one a lower tier, or if that one is gone, remove the label ${recordLabels.ownerName} from the release's Secrets`;
  return { reason: "OwnershipConflict", message: `${subject} belongs to ${describeProfile(action.rival)}; ${remedy}` };
}
