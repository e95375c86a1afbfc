import { expect, test } from "vitest";
import { clusterKey } from "../../../src/api/identity.ts";
import { fromSveltos } from "../../../src/cluster/cluster.ts";
import { Prober } from "../../../src/controllers/cluster/prober.ts";
import { sleep } from "../../../src/runtime/clock.ts";
import { Listeners } from "../../../src/runtime/listeners.ts";
import { Logs } from "../../support/logs.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const IDLE_TIMEOUT_MS = 90_000;
const MINUTE = 60_000;
const timings = { healthyIntervalMs: MINUTE, suspectIntervalMs: 2000, downIntervalMs: 15_000, timeoutMs: 10_000 };

function startProber({ size, clock, onProbe, keepsOpen, isBusy }) {
  const fleet = new Map(
    Array.from({ length: size }, (_, index) => {
      const metadata = { namespace: "fleet", name: `c${index}`, uid: `u${index}`, resourceVersion: "1" };
      const cluster = fromSveltos({ apiVersion: "v1beta1", kind: "SveltosCluster", metadata }, 0);
      return [cluster.key, cluster];
    }),
  );
  const version = async (key: string) => {
    await onProbe(key);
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
      keepsOpen: () => keepsOpen,
    },
    secrets: { onChange: () => () => {} },
    isBusy: () => isBusy,
    timings,
    clock,
    log: new Logs().logger,
  });
  void prober.run(new AbortController().signal);
  return prober;
}

test("while a fleet takes minutes to connect to, no connection is left to go idle", async () => {
  const clock = new ManualClock(0);
  const lastUsed = new Map<string, number>();
  let [handshakes, busyUntil] = [0, 0];
  // Handshakes take the one core in turn.
  const onProbe = async (key: string) => {
    if (clock.now() - (lastUsed.get(key) ?? -Infinity) > IDLE_TIMEOUT_MS) {
      handshakes++;
      busyUntil = Math.max(busyUntil, clock.now()) + 50;
      await sleep(clock, busyUntil - clock.now());
    }
    lastUsed.set(key, clock.now());
  };

  startProber({ size: 3000, clock, onProbe, keepsOpen: true, isBusy: true });
  await clock.advance(4 * MINUTE);

  expect([lastUsed.size, handshakes]).toEqual([3000, 3000]);
});

test.each([
  { isBusy: false, minutes: [0, 5, 10, 15] },
  { isBusy: true, minutes: [0, 15] },
])(
  "a cluster that is not kept connected is probed at minutes $minutes (busy: $isBusy)",
  async ({ isBusy, minutes }) => {
    const clock = new ManualClock(0);
    const probes: number[] = [];

    startProber({ size: 1, clock, onProbe: () => probes.push(clock.now() / MINUTE), keepsOpen: false, isBusy });
    await clock.advance(16 * MINUTE);

    expect(probes).toEqual(minutes);
  },
);

test("a cluster that a deployment could not reach is probed at once, however busy the controller is", async () => {
  const clock = new ManualClock(0);
  const probes: number[] = [];
  const onProbe = () => probes.push(clock.now() / MINUTE);
  const prober = startProber({ size: 1, clock, onProbe, keepsOpen: false, isBusy: true });
  await clock.advance(6.5 * MINUTE);

  prober.suspect({ type: "Sveltos", namespace: "fleet", name: "c0" });
  await clock.advance(1);

  expect(probes).toEqual([0, 6.5]);
});
