import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Concurrency } from "../../../../src/kube/http/concurrency.ts";

const range = (length) => Array.from({ length }, (_, index) => index);
const answer = (concurrency, status) => concurrency.pace(() => turn({ status }), false);

/** A job whose tasks end only when told to. */
function job(concurrency, length) {
  const open = new Map();
  const result = concurrency.map(range(length), (item) =>
    new Promise((resolve, reject) => open.set(item, { resolve, reject })).finally(() => open.delete(item)),
  );
  const round = async () => {
    for (const [item, { resolve }] of open) resolve(item);
    await turn();
  };
  const finish = async () => {
    while (open.size > 0) await round();
    return result;
  };
  return { open, result, round, finish };
}

test("jobs come to share one limit equally, and a small one starts at once", async () => {
  const concurrency = new Concurrency();
  const [first, second] = [job(concurrency, 200), job(concurrency, 200)];
  expect([first.open.size, second.open.size]).toEqual([24, 8]);

  expect(await concurrency.map(["small"], async (item) => item)).toEqual(["small"]);
  await first.round();
  await second.round();

  expect([first.open.size, second.open.size]).toEqual([16, 16]);
  expect(await first.finish()).toEqual(range(200));
  await second.finish();
});

test("hundreds of servers at once get a task or two each", async () => {
  const jobs = range(200).map(() => job(new Concurrency(), 50));
  await Promise.all(jobs.map(({ round }) => round()));

  expect(Math.max(...jobs.map(({ open }) => open.size))).toBe(2);
  await Promise.all(jobs.map(({ finish }) => finish()));
});

test("after an error nothing starts, and the job ends with its last task and its earliest error", async () => {
  const { open, result, round } = job(new Concurrency(), 100);
  let ending;
  result.catch((error) => (ending = error));

  open.get(7).reject("seventh");
  await turn();
  open.get(2).reject("second");
  await turn();
  expect([open.size, ending]).toEqual([22, undefined]);

  await round();
  expect([open.size, ending]).toEqual([0, "second"]);
});

test("tasks that fill the limit can still run jobs of their own", async () => {
  const concurrency = new Concurrency();
  const inner = () => concurrency.map(range(40), (item) => turn(item));

  expect((await concurrency.map(range(40), inner)).flat()).toHaveLength(1600);
});

test("a burst of 429s halves the limit once, and successes restore it", async () => {
  const concurrency = new Concurrency();

  await Promise.all(range(20).map(() => answer(concurrency, 429)));
  expect(concurrency.limit).toBe(16);
  for (const _ of range(10)) await answer(concurrency, 429);
  expect(concurrency.limit).toBe(1);

  for (const _ of range(600)) await answer(concurrency, 200);
  expect(concurrency.limit).toBe(32);
});
