/** The webhook that a Git host calls after a push. Any replica may get the call, and tells the leader through a Lease. */
import { createHmac, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { sha256 } from "../../api/digest.ts";
import { OWN_PREFIX } from "../../api/labels.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isConflict } from "../../kube/errors.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Reply } from "../../runtime/http-server.ts";
import { leases } from "../../runtime/lease-lock.ts";

export const PUSH_LEASE = "fleetwright-push";

/** The most that GitHub sends. */
const MAX_BODY_BYTES = 25 * 2 ** 20;

interface Dependencies {
  readonly client: KubeClient;
  readonly namespace: string;
  /** Read for each call, so that it can be rotated. */
  readonly secret: () => Promise<string>;
  readonly clock: Clock;
}

/** The body is only hashed. A call says no more than "look now", and every repository is asked. */
export async function receivePush(request: IncomingMessage, deps: Dependencies): Promise<Reply> {
  const secret = await deps.secret();
  const hmac = createHmac("sha256", secret);
  let size = 0;
  for await (const chunk of request as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > MAX_BODY_BYTES) return { status: 413, body: "the body is too large\n" };
    hmac.update(chunk);
  }
  const signature = hmac.digest("hex");
  const expected = {
    "x-hub-signature-256": `sha256=${signature}`,
    "x-hub-signature": `sha256=${signature}`,
    "x-gitea-signature": signature,
    "x-gitlab-token": secret,
  };
  const isSigned = Object.entries(expected).some(([name, value]) => isSame(String(request.headers[name] ?? ""), value));
  if (!isSigned) return { status: 401, body: "the signature is missing or wrong\n" };
  await announce(deps);
  return { status: 202, body: "fetching\n" };
}

function isSame(given: string, expected: string): boolean {
  return timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(expected)));
}

async function announce({ client, namespace, clock }: Dependencies): Promise<void> {
  const annotations = { [`${OWN_PREFIX}pushed`]: new Date(clock.now()).toISOString() };
  const metadata = { namespace, name: PUSH_LEASE };
  const lease = await client.find(leases, metadata);
  const writing = lease
    ? client.update(leases, { ...lease, metadata: { ...lease.metadata, annotations } })
    : client.create(leases, { metadata: { ...metadata, annotations } });
  // The write that came between was after this push too.
  await writing.catch((error: unknown) => {
    if (!isConflict(error)) throw error;
  });
}
