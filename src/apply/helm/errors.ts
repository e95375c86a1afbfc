/** The ways in which a release can fail, and what Helm wrote about them. */
import type { Condition } from "../../api/conditions.ts";
import { ReconcileError } from "../../api/failure.ts";
import { redactMessage } from "../../api/redaction.ts";
import type { Release } from "../../revision/revision.ts";
import { blamesRequest, type Problem, refusalOf } from "../errors.ts";
import { describeRelease } from "./records.ts";

/** Helm gives no status code, only the API server's or its own client's words for what went wrong. */
const OUTAGES = [
  /Internal error occurred|an error on the server \(|etcdserver: |rpc error: code = Unavailable/,
  /the server is currently unable to handle the request|[Tt]oo many requests/,
  /unable to return a response in the time allotted|Timeout: request did not complete/,
  /[Kk]ubernetes cluster unreachable/,
  // A lost race, most often for the namespace's ResourceQuota.
  /Operation cannot be fulfilled on /,
  // A request got no answer, unless that is because Helm's own timeout ended it.
  /\b(Get|Post|Put|Patch|Delete) "https?:[^"]+": (?!context )/,
];

/** Whether the cluster failed, and not the chart. */
export function isOutage(stderr: string): boolean {
  const text = errorIn(stderr);
  return OUTAGES.some((pattern) => pattern.test(text)) && !blamesRequest(text);
}

/** In words that are safe to show. */
export function complaintIn(stderr: string, secrets: readonly string[]): string {
  return redactMessage(errorIn(stderr), secrets) || "Helm gave no reason";
}

/** Warnings come first, and say nothing of the failure. */
function errorIn(stderr: string): string {
  return stderr
    .slice(Math.max(stderr.search(/^Error: /m), 0))
    .replace(/^Error: /, "")
    .replace(/\s+/g, " ")
    .trim();
}

/** What a review has against a release's objects. */
export class Objection extends Error {
  constructor(readonly condition: Condition) {
    super(condition.message);
  }
}

export class HelmError extends ReconcileError {
  constructor(
    message: string,
    /** See `Problem`. */
    readonly isTransient = false,
  ) {
    super("HelmFailed", message);
  }
}

/** Throws whatever is not about this release. */
export function problemOf(error: unknown, release: Release): Problem {
  if (error instanceof Objection) return { ...error.condition, feature: "Helm" };
  const isOwn =
    error instanceof ReconcileError &&
    ["HelmFailed", "PatchInvalid", "ManifestInvalid", "OwnershipConflict"].includes(error.reason);
  const isTransient = error instanceof HelmError && error.isTransient;
  if (isOwn) return { reason: error.reason, message: error.message, feature: "Helm", isTransient };
  // The server can quote a record that it refuses, and a record holds the values.
  return { ...refusalOf(error, "HelmFailed", describeRelease(release), "all"), feature: "Helm" };
}
