import type { V1Lease } from "@kubernetes/client-node";
import type { ResourceType } from "../api/object.ts";
import type { Builtin } from "../api/resources/builtin.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Clock } from "./clock.ts";

export type Lease = Builtin<V1Lease>;

export const leases: ResourceType<Lease> = {
  group: "coordination.k8s.io",
  version: "v1",
  kind: "Lease",
  plural: "leases",
  namespaced: true,
};

interface Options {
  readonly client: KubeClient;
  readonly namespace: string;
  readonly name: string;
  readonly identity: string;
  readonly clock: Clock;
  readonly durationMs: number;
  readonly timeoutMs: number;
}

/** The reads and writes of one Lease. A write fails with a 409 unless the Lease is still as it was handed in. */
export class LeaseLock {
  constructor(private readonly options: Options) {}

  read(signal?: AbortSignal): Promise<Lease | undefined> {
    const { client, namespace, name, timeoutMs } = this.options;
    return client.find(leases, { namespace, name }, { signal, timeoutMs });
  }

  isOurs(lease: Lease | undefined): lease is Lease {
    return lease?.spec?.holderIdentity === this.options.identity;
  }

  /** Creates, takes over or renews. It takes no signal: a claim cut short might land, with nobody to release it. */
  claim(current: Lease | undefined): Promise<Lease> {
    const { client, namespace, name, identity, clock, durationMs, timeoutMs } = this.options;
    // The API server insists on six decimals.
    const now = new Date(clock.now()).toISOString().replace("Z", "000Z");
    const transitions = current ? (current.spec?.leaseTransitions ?? 0) + 1 : 0;
    const tenure = { holderIdentity: identity, acquireTime: now, leaseTransitions: transitions };
    const renewal = { renewTime: now, leaseDurationSeconds: Math.ceil(durationMs / 1000) };
    const spec = { ...current?.spec, ...(!this.isOurs(current) && tenure), ...renewal };
    return current
      ? client.update(leases, { ...current, spec }, { timeoutMs })
      : client.create(leases, { metadata: { namespace, name }, spec }, { timeoutMs });
  }

  async release(current: Lease): Promise<void> {
    const { client, timeoutMs } = this.options;
    await client.update(leases, { ...current, spec: { ...current.spec, holderIdentity: "" } }, { timeoutMs });
  }
}
