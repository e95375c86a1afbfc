import { randomBytes } from "node:crypto";
import { setImmediate as turn } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ReconcileError } from "../../../src/api/failure.ts";
import { MAX_CALLS } from "../../../src/api/resources/cluster-agent.ts";
import { Channel } from "../../../src/pull/channel.ts";
import { Recipient, seal } from "../../../src/pull/seal.ts";
import { systemClock } from "../../../src/runtime/clock.ts";

/** Two sides and the object between them. Each step is one side reading it, or writing its half. */
function connect(handle) {
  const sides = [0, 1].map(() => new Channel({ handle, onChange: () => {}, clock: systemClock }));
  const halves = [{}, {}];
  const step = (number) => {
    const own = number % 2;
    if (number % 4 < 2) sides[own].receive(halves[1 - own], halves[own]);
    else halves[own] = sides[own].outgoing(halves[own]);
  };
  const exchange = async (work, steps = []) => {
    const state = { isDone: false };
    const result = work.finally(() => (state.isDone = true));
    result.catch(() => {});
    for (let index = 0; !state.isDone; index++) {
      step(steps[index] ?? index);
      expect(JSON.stringify(halves).length).toBeLessThan(1.4 * 2 ** 20);
      for (const { calls = [], replies = [] } of halves)
        expect(Math.max(calls.length, replies.length)).toBeLessThanOrEqual(MAX_CALLS);
      await turn();
    }
    return result;
  };
  return { sides, exchange };
}

test("every call is handled once and gets its own answer, in any order of reads and writes", async () => {
  const calls = fc.array(fc.record({ side: fc.nat(1), size: fc.constantFrom(1, 1, 1, 1, 100_000) }), { maxLength: 40 });
  const property = fc.asyncProperty(calls, fc.array(fc.nat(3), { maxLength: 200 }), async (given, steps) => {
    const handled = [];
    const { sides, exchange } = connect(async (method, args) => (handled.push(method), args));
    const texts = given.map(({ size }) => ({ text: randomBytes(size).toString("base64") }));
    const asked = given.map(({ side }, index) => sides[side].call(String(index), texts[index], 60_000));
    expect(await exchange(Promise.all(asked), steps)).toEqual(texts);
    expect(handled).toHaveLength(given.length);
  });
  await fc.assert(property, { seed: 1, numRuns: 8, size: "max" });
});

test("an error keeps its reason, and a message that cannot fit is refused at once", async () => {
  const { sides, exchange } = connect(() => Promise.reject(new ReconcileError("RevisionMissing", "gone")));
  await expect(exchange(sides[0].call("any", {}, 60_000))).rejects.toMatchObject({ reason: "RevisionMissing" });
  const text = randomBytes(400_000).toString("base64");
  await expect(sides[0].call("any", { text }, 60_000)).rejects.toMatchObject({ reason: "TooLarge" });
});

test("only its recipient opens a sealed value", () => {
  const recipient = new Recipient();
  const sealed = seal(recipient.publicKey, { password: "hunter2" });
  expect(recipient.open(sealed)).toEqual({ password: "hunter2" });
  expect(Buffer.from(sealed.data, "base64").toString()).not.toContain("hunter2");
  expect(() => new Recipient().open(sealed)).toThrow("authenticate");
});
