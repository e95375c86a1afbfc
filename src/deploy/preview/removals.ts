/** What becomes of the objects and releases that are no longer wanted. */
import { isRelease } from "../../api/cluster-summary.ts";
import { describeProfile } from "../../api/identity.ts";
import type { Removal } from "../removal.ts";
import type { Change } from "./change.ts";
import { releaseChange } from "./releases.ts";

export function previewRemoval(removal: Removal): Change[] {
  if (removal.fate === "forget") return [];
  const { featureID: feature, group, version, kind, namespace, name, local, chart, release } = removal.entry;
  const outcome = outcomeOf(removal);
  if (!isRelease(removal.entry)) {
    return [{ type: "object", feature, object: { group, version, kind, namespace, name, local }, release, ...outcome }];
  }
  const chartVersion = removal.history?.latest?.chart.version ?? chart?.chartVersion;
  return [{ ...releaseChange({ namespace: namespace ?? "", name }, outcome.action), chartVersion, ...outcome }];
}

function outcomeOf(
  removal: Exclude<Removal, { fate: "forget" }>,
): Pick<Change, "outcome" | "message"> & { action: "Delete" | "Error" | "No Action" } {
  switch (removal.fate) {
    case "delete":
      return { action: "Delete" };
    case "fail":
      return { action: "Error", message: removal.problem.message };
    case "handOver":
      return {
        action: "No Action",
        outcome: "Hand over",
        message: `handed over to ${describeProfile(removal.nextOwner.pair.profile)}`,
      };
    case "disown":
    case "keep":
      return { action: "No Action", outcome: "Keep", message: `kept: ${removal.why}` };
  }
}
