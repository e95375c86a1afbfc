import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Throttle } from "../../../../src/apply/helm/throttle.ts";
import { ManualClock } from "../../../support/manual-clock.ts";

function hanging(limits) {
  const clock = new ManualClock();
  const roomy = { busy: 9, patienceMs: 100, total: 9, waiting: 9, perProfile: 9, perCluster: 9 };
  const throttle = new Throttle(clock, { ...roomy, ...limits });
  const started = [];
  const start = (name, { waits = false, signal = new AbortController().signal } = {}) =>
    throttle.run({ profile: name[0], cluster: name[1], waits }, signal, () => new Promise(() => started.push(name)));
  return { clock, started, start };
}

test("a process that hangs makes room for the next, up to the total, and the smaller profile goes first", async () => {
  const { clock, started, start } = hanging({ busy: 1, total: 3 });
  for (const name of ["a1", "a2", "a3", "b1"]) void start(name);
  await turn();
  expect(started).toEqual(["a1"]);

  for (let i = 0; i < 4; i++) {
    await clock.advance(100);
    await turn();
  }

  expect(started).toEqual(["a1", "b1", "a2"]);
});

test("no one profile, cluster or set of long waits takes every place", async () => {
  const { started, start } = hanging({ perProfile: 1, perCluster: 1, waiting: 1 });

  for (const name of ["a1", "a2", "b1"]) void start(name);
  for (const name of ["c3", "d4"]) void start(name, { waits: true });
  void start("e5");
  await turn();

  expect(started).toEqual(["a1", "c3", "e5"]);
});

test("work that is called off while in line never starts", async () => {
  const { clock, started, start } = hanging({ busy: 1 });
  const abort = new AbortController();
  void start("a1");
  const queued = start("a2", { signal: abort.signal });

  abort.abort(new Error("stopping"));

  await expect(queued).rejects.toThrow("stopping");
  await clock.advance(100);
  await turn();
  expect(started).toEqual(["a1"]);
});
