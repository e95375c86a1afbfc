/** Reads what Helm wrote on failing. */
import { redactMessage } from "../../api/redaction.ts";
import { blamesRequest } from "../errors.ts";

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
