import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Throttle } from "../../../../src/apply/helm/throttle.ts";
import { ManualClock } from "../../../support/manual-clock.ts";

const MIB = 2 ** 20;

/** Processes that never end unless told to. A name is the profile's letter, followed by the cluster. */
function hanging({ ownMib = 200, eachMib = 50, ...limits } = {}) {
  const clock = new ManualClock();
  const gauge = { own: () => ownMib * MIB, of: () => eachMib * MIB };
  const throttle = new Throttle(clock, { busy: 4, patienceMs: 5000, memoryBytes: 1024 * MIB, ...limits }, gauge);
  const running = new Map();
  const start = (name, { signal = new AbortController().signal, ...fields } = {}) => {
    const ticket = { profile: name[0], cluster: name.slice(1), waits: false, isReadOnly: false, contentBytes: 2 * MIB };
    return throttle
      .run({ ...ticket, ...fields }, signal, ({ onStart }) => {
        onStart(1);
        return new Promise((end) => running.set(name, end));
      })
      .finally(() => running.delete(name));
  };
  const after = async (seconds) => {
    await turn();
    for (let i = 0; i < seconds; i++) await clock.advance(1000).then(() => turn());
    return [...running.keys()];
  };
  const fleet = (profile, fields) => {
    for (let cluster = 0; cluster < 20; cluster++) void start(`${profile}${cluster}`, fields);
  };
  return { running, start, after, fleet };
}

test("a process that hangs makes room for the next, and the smaller profile goes first", async () => {
  const { start, after } = hanging({ busy: 1 });
  for (const name of ["a1", "a2", "a3", "b1"]) void start(name);

  expect(await after(0)).toEqual(["a1"]);
  expect(await after(10)).toEqual(["a1", "b1", "a2"]);
});

test.each([
  { ownMib: 200, eachMib: 50 },
  { ownMib: 600, eachMib: 50 },
  { ownMib: 200, eachMib: 20 },
  { ownMib: 200, eachMib: 120 },
])("a controller of $ownMib MiB and processes of $eachMib MiB stay within the limit", async (sizes) => {
  const { fleet, after } = hanging(sizes);
  for (const profile of "abcdefghijklmnopqrstuvwxyz") fleet(profile, { waits: true });

  const total = sizes.ownMib + sizes.eachMib * (await after(90)).length;

  expect(total).toBeLessThanOrEqual(1024);
  expect(total).toBeGreaterThan(640);
});

test("fleets of releases that wait leave room for another that waits, and for one that does not", async () => {
  const { start, fleet, after } = hanging();
  for (const profile of "ab") fleet(profile, { waits: true });
  const waiting = await after(60);

  void start("c0", { waits: true });
  void start("d19");

  expect(await after(0)).toEqual([...waiting, "c0", "d19"]);
});

test("a profile goes first to the cluster where others wait, however many they are", async () => {
  const { running, start, fleet, after } = hanging({ eachMib: 20, busy: 1 });
  for (const profile of "abcdefgh") void start(`${profile}7`, { waits: true, contentBytes: 0 });
  fleet("n", { waits: true });

  const [first] = (await after(60)).filter((name) => name.startsWith("n"));

  expect(first).toBe("n7");
  expect(running.size).toBeGreaterThan(8);
});

test("one process runs whatever the memory, and so does one that renders a chart for it", async () => {
  const { running, start, after } = hanging({ ownMib: 1000 });
  for (const name of ["a1", "b1"]) void start(name, { contentBytes: 100 * MIB });
  for (const name of ["c1", "d1"]) void start(name, { isReadOnly: true });

  expect(await after(0)).toEqual(["a1"]);
  expect(await after(20)).toEqual(["a1", "c1"]);
  running.get("c1")();
  expect(await after(0)).toEqual(["a1", "d1"]);
});

test("work that is called off while in line never starts", async () => {
  const { start, after } = hanging({ busy: 1 });
  const abort = new AbortController();
  void start("a1");
  const queued = start("a2", { signal: abort.signal });

  abort.abort(new Error("stopping"));

  await expect(queued).rejects.toThrow("stopping");
  expect(await after(10)).toEqual(["a1"]);
});
