import { expect, test } from "vitest";
import { clusterKey } from "../../../src/api/identity.ts";
import { fromSveltos } from "../../../src/cluster/cluster.ts";
import { Prober } from "../../../src/controllers/cluster/prober.ts";
import { sleep } from "../../../src/runtime/clock.ts";
import { Listeners } from "../../../src/runtime/listeners.ts";
import { Logs } from "../../support/logs.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const IDLE_TIMEOUT_MS = 90_000;
const timings = { healthyIntervalMs: 60_000, suspectIntervalMs: 2000, downIntervalMs: 15_000, timeoutMs: 10_000 };

test("while a fleet takes minutes to connect to, no connection is left to go idle", async () => {
  const clock = new ManualClock(0);
  const fleet = new Map(
    Array.from({ length: 3000 }, (_, index) => {
      const metadata = { namespace: "fleet", name: `c${index}`, uid: `u${index}`, resourceVersion: "1" };
      const cluster = fromSveltos({ apiVersion: "v1beta1", kind: "SveltosCluster", metadata }, 0);
      return [cluster.key, cluster];
    }),
  );
  const lastUsed = new Map<string, number>();
  let [handshakes, busyUntil] = [0, 0];
  // Handshakes take the one core in turn.
  const version = async (key: string) => {
    if (clock.now() - (lastUsed.get(key) ?? -Infinity) > IDLE_TIMEOUT_MS) {
      handshakes++;
      busyUntil = Math.max(busyUntil, clock.now()) + 50;
      await sleep(clock, busyUntil - clock.now());
    }
    lastUsed.set(key, clock.now());
    return "v1.34.0";
  };
  const prober = new Prober({
    clusters: {
      changes: new Listeners(),
      list: () => [...fleet.values()],
      get: (id) => fleet.get(clusterKey(id)),
      healthOf: () => ({}),
      recordHealth: async () => {},
    },
    connections: {
      open: async ({ key }) => ({ client: { server: key, version: () => version(key), find: async () => undefined } }),
      close: async () => {},
      keepsOpen: () => true,
    },
    secrets: { onChange: () => () => {} },
    timings,
    clock,
    log: new Logs().logger,
  });

  void prober.run(new AbortController().signal);
  await clock.advance(240_000);

  expect([lastUsed.size, handshakes]).toEqual([fleet.size, fleet.size]);
});
