/** What a preview finds, as data. The actions are those of a ClusterReport. */
import type { GroupVersionKind, ObjectName } from "../../api/object.ts";
import type { FeatureID } from "../../api/resources/cluster-summary.ts";
import { describeRelease, type ReleaseName } from "../helm/records.ts";
import { describeEntry } from "../inventory.ts";

export type Change = ObjectChange | ReleaseChange;

interface Finding {
  readonly feature: FeatureID;
  /** For something that the profile no longer wants, and that is not deleted. A ClusterReport has no word for it. */
  readonly outcome?: "Keep" | "Hand over";
  /** Safe to show, like the diff. */
  readonly message?: string;
  /** Unified, from what is there to what would be. */
  readonly diff?: string;
}

export interface ObjectChange extends Finding {
  readonly type: "object";
  readonly object: GroupVersionKind & ObjectName & { readonly local?: boolean };
  /** The release that it is part of, if any. */
  readonly release?: ReleaseName;
  readonly action: "No Action" | "Create" | "Update" | "Delete" | "Conflict" | "Error";
}

export interface ReleaseChange extends Finding {
  readonly type: "release";
  readonly release: ReleaseName;
  readonly chartVersion?: string;
  readonly action: "No Action" | "Install" | "Upgrade" | "Update Values" | "Delete" | "Conflict" | "Error";
}

/** A conflict or an error counts, since the cluster cannot be said to have what is wanted. */
export function isDifference({ action }: Change): boolean {
  return action !== "No Action";
}

export function describeChange(change: Change): string {
  return change.type === "release" ? describeRelease(change.release) : describeEntry(change.object);
}

export function detailsOf({ message, diff }: Change): string {
  return [message, diff].filter(Boolean).join("\n");
}
