import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ReconcileError } from "../../../src/api/failure.ts";
import { ApiError, ConnectionError } from "../../../src/kube/errors.ts";
import { sleep } from "../../../src/runtime/clock.ts";
import { Controller, type ControllerOptions, type Result } from "../../../src/runtime/controller.ts";
import { Logs } from "../../support/logs.ts";
import { ManualClock } from "../../support/manual-clock.ts";

type Reconcile = (key: string, wait: (ms: number) => Promise<void>) => Promise<Result> | Result;

function start(work: Reconcile, options: Partial<ControllerOptions> = {}) {
  const [clock, logs, abort] = [new ManualClock(0), new Logs(), new AbortController()];
  const starts: { key: string; at: number }[] = [];
  const reconcile = async (key: string) => {
    starts.push({ key, at: clock.now() });
    return work(key, (ms) => sleep(clock, ms));
  };
  const controller = new Controller({ name: "test", log: logs.logger, clock, concurrency: 1, reconcile, ...options });
  const running = controller.run(abort.signal);
  const startsOf = (key: string) => starts.filter((entry) => entry.key === key).map(({ at }) => at);
  return { clock, logs, controller, starts, startsOf, running, stop: () => abort.abort() };
}

const keys = (prefix: string, count: number) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

test("keys enqueued before the controller runs wait for it", async () => {
  const [clock, seen] = [new ManualClock(), [] as string[]];
  const reconcile = async (key: string) => void seen.push(key);
  const controller = new Controller({ name: "test", log: new Logs().logger, clock, concurrency: 1, reconcile });
  controller.enqueue("a", "resync");
  controller.enqueue("b");
  await clock.advance(0);
  expect([seen, controller.depth, controller.isIdle]).toEqual([[], 2, false]);

  void controller.run(new AbortController().signal);
  await clock.advance(0);

  expect([seen, controller.depth, controller.isIdle]).toEqual([["b", "a"], 0, true]);
});

test("a key enqueued during its reconcile gets one more, afterwards", async () => {
  const { clock, controller, startsOf } = start((_, wait) => wait(100), { concurrency: 4 });
  for (let times = 0; times < 4; times++) {
    controller.enqueue("a");
    await clock.advance(10);
  }
  await clock.advance(1000);

  expect(startsOf("a")).toEqual([0, 100]);
});

test("a long run of reconciles that wait for nothing lets other work in", async () => {
  const { controller, starts } = start(() => {}, { concurrency: 32 });
  for (const key of keys("idle", 10_000)) controller.enqueue(key);

  await setImmediate();

  expect(starts.length).toBeLessThan(500);
  await expect.poll(() => starts.length, { timeout: 30_000 }).toBe(10_000);
});

test("an enqueue takes the place of a pending requeue", async () => {
  const { clock, controller, startsOf } = start(() => ({ requeueAfterMs: 100 }));
  controller.enqueue("a");
  await clock.advance(130);
  controller.enqueue("a");
  await clock.advance(150);

  expect(startsOf("a")).toEqual([0, 100, 130, 230]);
});

test("retries back off exponentially up to a limit, and start afresh after a success", async () => {
  const retry = { retry: true } as const;
  const results: Result[] = [retry, retry, retry, retry, retry, { requeueAfterMs: 10 }, retry];
  const { clock, controller, startsOf } = start(() => results.shift(), { backoff: { baseMs: 100, maxMs: 500 } });
  controller.enqueue("a");
  await clock.advance(10_000);

  const times = startsOf("a");
  expect(times).toHaveLength(8);
  for (const [index, most] of [100, 200, 400, 500, 500, 10, 100].entries()) {
    expect(times[index + 1]! - times[index]!).toBeGreaterThanOrEqual(most * 0.749);
    expect(times[index + 1]! - times[index]!).toBeLessThanOrEqual(most * 1.001);
  }
});

test("keys that failed together do not retry together", async () => {
  const { clock, controller, starts } = start(() => ({ retry: true }));
  for (const key of keys("key", 20)) controller.enqueue(key);
  await clock.advance(100);

  expect(new Set(starts.slice(20).map(({ at }) => at)).size).toBeGreaterThan(10);
});

test("a throw is retried, and logged with a stack only if it was unexpected", async () => {
  const errors = [
    new ApiError({ code: 500, message: "etcd is away" }),
    new ConnectionError("https://fleet.example", "reset"),
    new ReconcileError("ApplyFailed", "refused"),
    new TypeError("a bug"),
  ];
  const { clock, controller, logs, starts } = start(() => {
    if (errors.length > 0) throw errors.shift();
  });
  controller.enqueue("a");
  await clock.advance(10_000);

  expect(starts).toHaveLength(5);
  expect(logs.at("warn").map(({ key, error, err }) => [key, error, err])).toEqual([
    ["a", "etcd is away", undefined],
    ["a", "request to https://fleet.example failed: reset", undefined],
    ["a", "refused", undefined],
  ]);
  expect(logs.at("error")).toMatchObject([{ err: { stack: expect.stringContaining("a bug") } }]);
});

test("a minimum interval lets the first reconcile go at once and gathers the rest into one", async () => {
  const { clock, controller, startsOf } = start(() => {}, { minIntervalMs: 100 });
  for (let times = 0; times < 8; times++) {
    controller.enqueue("a");
    await clock.advance(10);
  }
  expect(controller.isIdle).toBe(false);
  await clock.advance(220);
  controller.enqueue("a");
  await clock.advance(0);

  expect(startsOf("a")).toEqual([0, 100, 300]);
});

test("stopping waits for reconciles in flight, starts no more and leaves no timer", async () => {
  const reconcile: Reconcile = async (key, wait) =>
    key === "quick" ? { retry: true } : wait(50).then(() => ({ retry: true }));
  const { clock, controller, starts, running, stop } = start(reconcile, { patienceMs: 500, minIntervalMs: 500 });
  let hasEnded = false;
  void running.then(() => (hasEnded = true));
  for (const key of ["quick", "long", "late"]) controller.enqueue(key);
  await clock.advance(0);

  stop();
  await clock.advance(49);
  expect(hasEnded).toBe(false);
  await clock.advance(1);

  expect([hasEnded, clock.pendingTimers, starts.map(({ key }) => key)]).toEqual([true, 0, ["quick", "long"]]);
});

describe("patience", () => {
  const hangs: Reconcile = async (key, wait) => {
    if (key.startsWith("dead")) return wait(10_000).then(() => ({ requeueAfterMs: 0 }));
  };

  test("a hanging key holds up a worker once, and only until patience runs out", async () => {
    const { clock, controller, startsOf } = start(hangs, { patienceMs: 100 });
    for (const key of ["dead", "healthy"]) controller.enqueue(key);
    await clock.advance(10_001);
    controller.enqueue("healthy");
    await clock.advance(0);

    expect(startsOf("dead")).toEqual([0, 10_000]);
    expect(startsOf("healthy")).toEqual([100, 10_001]);
  });

  test("however many keys are known to hang, one more delays a healthy key only by its patience", async () => {
    const { clock, controller, startsOf } = start(hangs, { patienceMs: 100 });
    for (const key of keys("dead", 50)) controller.enqueue(key);
    await clock.advance(100_000);
    for (const key of ["dead-new", "healthy"]) controller.enqueue(key);
    await clock.advance(100);

    expect(startsOf("healthy")).toEqual([100_100]);
  });

  test("when every reconcile is slow, concurrency stops growing", async () => {
    const { clock, controller, starts } = start(hangs, { concurrency: 2, patienceMs: 10 });
    for (const key of keys("dead", 500)) controller.enqueue(key);
    await clock.advance(9000);

    expect(starts).toHaveLength(2 + 2 * 16);
  });
});

test("under any schedule, no enqueue is lost, no key runs twice at once, and the limits hold", async () => {
  const enqueue = fc.record({
    key: fc.constantFrom(...keys("key", 6)),
    priority: fc.constantFrom("change", "resync"),
    gapMs: fc.nat(30),
  });
  const behaviour = fc.record({ ms: fc.nat(200), end: fc.constantFrom("done", "retry", "requeue", "throw") });
  const settings = fc.record({
    concurrency: fc.integer({ min: 1, max: 3 }),
    patienceMs: fc.constantFrom(undefined, 20),
    minIntervalMs: fc.constantFrom(0, 70),
  });
  const [enqueues, behaviours] = [fc.array(enqueue, { size: "medium" }), fc.array(behaviour, { size: "medium" })];

  const property = fc.asyncProperty(enqueues, behaviours, settings, async (steps, script, options) => {
    const [active, owed, faults] = [new Map<string, number>(), new Set<string>(), [] as string[]];
    const { clock, controller, startsOf } = start(async (key, wait) => {
      const now: number = clock.now();
      const working = [...active.values()].filter((at) => now - at < (options.patienceMs ?? Infinity)).length;
      if (active.has(key)) faults.push(`${key} runs twice at once`);
      if (options.patienceMs === undefined && working >= options.concurrency) faults.push("too many reconciles");
      if (now - (startsOf(key).at(-2) ?? -Infinity) < options.minIntervalMs - 0.001) faults.push(`${key} is early`);
      owed.delete(key);
      active.set(key, now);
      const { ms, end } = script.pop() ?? { ms: 0, end: "done" };
      await wait(ms);
      active.delete(key);
      if (end === "done") return undefined;
      owed.add(key);
      if (end === "throw") throw new ApiError({ code: 500 });
      return end === "retry" ? { retry: true } : { requeueAfterMs: ms };
    }, options);

    for (const { key, priority, gapMs } of steps) {
      owed.add(key);
      controller.enqueue(key, priority);
      await clock.advance(gapMs);
    }
    await clock.advance(1e8);

    expect([faults, [...owed], controller.isIdle, clock.pendingTimers]).toEqual([[], [], true, 0]);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
