/** The rules of `tokenRequestRenewalOption`: when a token is renewed, for how long, and where the new one is kept. */
import { sha256 } from "../api/digest.ts";
import { parseDuration } from "../api/duration.ts";
import { ReconcileError } from "../api/failure.ts";
import { isMapping, parseJson } from "../api/json.ts";
import { OWN_PREFIX } from "../api/labels.ts";
import type { StringMap } from "../api/object.ts";
import type { Secret } from "../api/resources/builtin.ts";
import type { SveltosCluster, TokenRenewal } from "../api/resources/sveltos-cluster.ts";
import type { Lifetime } from "../kube/tokens.ts";

const MINUTE_MS = 60_000;
/** Sveltos renews this long before the interval ends, and asks for this much beyond it. */
const EARLY_MS = 10 * MINUTE_MS;
const SPARE_MS = 30 * MINUTE_MS;
/** The rest of a token's life is for retries, and for someone to answer the alert. */
const USED_SHARE = 2 / 3;

/** On the Secret: for each key that holds a renewed kubeconfig, a digest of the kubeconfig that it took over from. */
const REPLACES = `${OWN_PREFIX}replaces`;

export function renewedKeyOf({ kubeconfigKeyName }: TokenRenewal): string {
  return kubeconfigKeyName || "re-kubeconfig";
}

export function wantedLifetimeOf(option: TokenRenewal): number {
  return option.tokenDuration ? durationIn(option, "tokenDuration") : intervalOf(option) + SPARE_MS;
}

/** A token that the server made shorter than the interval is renewed in time all the same. */
export function renewalDueAt({ metadata, status }: SveltosCluster, option: TokenRenewal, token?: Lifetime): number {
  const interval = intervalOf(option);
  const renewedAt = Date.parse(status?.lastReconciledTokenRequestAt ?? "") || undefined;
  const since = renewedAt ?? Date.parse(metadata.creationTimestamp ?? "");
  const byInterval = since + (interval > EARLY_MS ? interval - EARLY_MS : interval);
  // As in Sveltos, which looks once a minute. An interval just over EARLY_MS would otherwise be due all the time.
  const earliest = (renewedAt ?? -Infinity) + MINUTE_MS;
  if (!token) return Math.max(byInterval, earliest);
  // The cluster's clock is not ours. If it is ahead, our own record is the earlier. If it is behind, every token looks old.
  const byExpiry = Math.min(token.issuedAt, renewedAt ?? Infinity) + (token.expiresAt - token.issuedAt) * USED_SHARE;
  return Math.max(Math.min(byInterval, byExpiry), earliest);
}

/**
 * Whether `key` holds the successor of that kubeconfig. The spec may still name the old key, after a crash or because
 * Flux has put it back, and by then the old token may have expired. A kubeconfig that someone has replaced is no match.
 */
export function isReplacedBy(secret: Secret, key: string, kubeconfig: string): boolean {
  return secret.data?.[key] !== undefined && replacementsIn(secret)[key] === sha256(kubeconfig);
}

export function replacementAnnotation(secret: Secret, key: string, kubeconfig: string): StringMap {
  return { [REPLACES]: JSON.stringify({ ...replacementsIn(secret), [key]: sha256(kubeconfig) }) };
}

function replacementsIn({ metadata }: Secret): Readonly<Record<string, unknown>> {
  const recorded = parseJson(Buffer.from(metadata.annotations?.[REPLACES] ?? ""));
  return isMapping(recorded) ? recorded : {};
}

function intervalOf(option: TokenRenewal): number {
  return durationIn(option, "renewTokenRequestInterval");
}

function durationIn(option: TokenRenewal, field: "renewTokenRequestInterval" | "tokenDuration"): number {
  const ms = parseDuration(option[field] ?? "") ?? 0;
  if (ms >= 1000) return ms;
  const given = JSON.stringify(option[field]);
  throw new ReconcileError("InvalidSpec", `${field} is ${given}; use a duration of a second or more, such as 1h`);
}
