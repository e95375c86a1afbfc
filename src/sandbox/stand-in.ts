/**
 * Stands in for what a bare API server lacks: it reports workloads as ready, lets go of deleted claims, and issues
 * ServiceAccount tokens. It runs no container, and makes no Pods for a workload. It needs no kube-controller-manager,
 * which not every source of binaries has.
 */
import pRetry from "p-retry";
import type { Logger } from "pino";
import { messageOf } from "../api/failure.ts";
import { describeObject, isTerminating, type KubeObject, type ResourceType } from "../api/object.ts";
import { type Secret, secrets } from "../api/resources/builtin.ts";
import { isConflict, isNotFound } from "../kube/errors.ts";
import { Reflector } from "../kube/reflector.ts";
import type { ApiServer } from "./api-server.ts";
import { readyStatuses } from "./ready-statuses.ts";

interface StandInOptions {
  readonly log: Logger;
  readonly signal: AbortSignal;
}

const CLAIM_PROTECTION = "kubernetes.io/pvc-protection";
const RETRIES = { retries: 8, minTimeout: 100 };

/** Works in every namespace until aborted, and never rejects. */
export async function runStandIn(server: ApiServer, options: StandInOptions): Promise<void> {
  const { client } = server;
  const { signal } = options;
  await Promise.all([
    ...readyStatuses.map(([type, nextStatus]) =>
      follow(server, type, options, async (object) => {
        const { metadata } = object;
        if (!isTerminating(object)) {
          const status = nextStatus(object, new Date().toISOString());
          if (status) await client.updateStatus(type, { ...object, status }, { signal });
        } else if (metadata.finalizers?.includes(CLAIM_PROTECTION)) {
          const finalizers = metadata.finalizers.filter((name) => name !== CLAIM_PROTECTION);
          await client.update(type, { ...object, metadata: { ...metadata, finalizers } }, { signal });
        }
      }),
    ),
    follow(server, secrets, options, (secret) => issueToken(server, secret)),
  ]);
}

async function follow<T extends KubeObject>(
  { client }: ApiServer,
  type: ResourceType<T>,
  { log, signal }: StandInOptions,
  act: (object: T) => Promise<void>,
): Promise<void> {
  const reflector = new Reflector(client, type, (object) => object, { log });
  reflector.onChange((object) => {
    if (!object) return;
    const attempt = (): Promise<void> =>
      act(object).catch((error: unknown) => {
        // Either means a later version, which the watch brings.
        if (!isConflict(error) && !isNotFound(error)) throw error;
      });
    pRetry(attempt, { ...RETRIES, signal }).catch((error: unknown) => {
      if (signal.aborted) return;
      log.warn({ object: describeObject(type.kind, object.metadata), error: messageOf(error) }, "the stand-in gave up");
    });
  });
  await reflector.run(signal);
}

/** The token is bound to the Secret, so that deleting the Secret revokes it, as on any cluster. */
async function issueToken(server: ApiServer, secret: Secret): Promise<void> {
  const { namespace, name, annotations } = secret.metadata;
  if (secret.type !== "kubernetes.io/service-account-token" || secret.data?.token) return;
  const account = annotations?.["kubernetes.io/service-account.name"] ?? "";
  // kubectl would take it for a flag, and no ServiceAccount has such a name.
  if (account.startsWith("-")) return;
  const token = await server.kubectl(
    "create",
    "token",
    account,
    `--namespace=${namespace}`,
    "--duration=8760h",
    "--bound-object-kind=Secret",
    `--bound-object-name=${name}`,
  );
  const data = { ...secret.data, token: btoa(token.trim()), "ca.crt": btoa(server.ca) };
  await server.client.update(secrets, { ...secret, data });
}
