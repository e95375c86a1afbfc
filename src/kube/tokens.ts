/** Bound ServiceAccount tokens: asking for one, and what one says about itself. */
import { isMapping, parseJson } from "../api/json.ts";
import type { ObjectName } from "../api/object.ts";
import { selfAccessReviews, serviceAccounts } from "../api/resources/access.ts";
import type { KubeClient } from "./client.ts";

export type AccountName = Required<ObjectName>;

/** In milliseconds since the epoch, by the issuer's clock. */
export interface Lifetime {
  readonly issuedAt: number;
  readonly expiresAt: number;
}

export interface BoundToken extends Lifetime {
  readonly token: string;
}

/** The API server refuses to issue a shorter one. */
const MIN_TOKEN_MS = 600_000;

/** The server may grant less than is asked for. */
export async function requestToken(client: KubeClient, account: AccountName, lifetimeMs: number): Promise<BoundToken> {
  const spec = { expirationSeconds: Math.ceil(Math.max(lifetimeMs, MIN_TOKEN_MS) / 1000) };
  const { status } = await client.postSubresource<{ status: { token: string; expirationTimestamp: string } }>(
    serviceAccounts,
    account,
    "token",
    { apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest", spec },
  );
  const issuedAt = lifetimeOf(status.token)?.issuedAt ?? Date.now();
  return { token: status.token, issuedAt, expiresAt: Date.parse(status.expirationTimestamp) };
}

/** Undefined for a token that does not expire, or does not say. Nothing here verifies it. */
export function lifetimeOf(token: string | undefined): Lifetime | undefined {
  const { iat, exp } = claimsOf(token);
  const isTime = (value: unknown): value is number => typeof value === "number" && value > 0 && value < 2 ** 37;
  return isTime(iat) && isTime(exp) ? { issuedAt: iat * 1000, expiresAt: exp * 1000 } : undefined;
}

export function accountOf(token: string | undefined): AccountName | undefined {
  return accountNamed(claimsOf(token).sub);
}

export function accountNamed(user: unknown): AccountName | undefined {
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(String(user)) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}

/** Whether the client's user may ask for the account's tokens. Fails with a 401 if the server does not know that user. */
export async function mayRequestToken(client: KubeClient, { namespace, name }: AccountName): Promise<boolean> {
  const resourceAttributes = { verb: "create", resource: "serviceaccounts", subresource: "token", namespace, name };
  const { status } = await client.create(selfAccessReviews, { metadata: { name: "" }, spec: { resourceAttributes } });
  return status?.allowed === true;
}

function claimsOf(token = ""): Readonly<Record<string, unknown>> {
  const claims = parseJson(Buffer.from(token.split(".")[1] ?? "", "base64url"));
  return isMapping(claims) ? claims : {};
}
