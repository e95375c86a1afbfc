import { expect, test } from "vitest";
import { directiveFor } from "../../../src/rollout/directive.ts";
import { behind, MINUTE, newcomer, NOW, policy, record, ring, touched } from "./fixtures.ts";

const careful = policy({ waves: [ring("canary", "10m")] });
const ask = (member, fields = {}, now = NOW) =>
  directiveFor(member, { record: record(fields), policy: careful, now, retryDelayMs: MINUTE });

const UPDATE = { type: "start", content: "current", purpose: "update", run: 2 };
const SOAKING = { soakUntil: new Date(NOW + 10 * MINUTE).toISOString(), waveName: "canary" };

test("a cluster starts when its wave does, and until then says which wave goes first", () => {
  const prod = behind("oslo", { wave: 1 });

  expect(ask(prod, { waveName: "canary" }).condition).toEqual({
    reason: "AwaitingWave",
    message: "wave canary goes first",
  });
  expect(ask(prod, SOAKING).condition.message).toContain(`soaks until ${SOAKING.soakUntil}`);
  expect(ask(prod, { wave: 1 })).toEqual(UPDATE);
});

test("a newer rollout goes to failing clusters at once, whatever their wave", () => {
  expect(ask(behind("oslo", { wave: 1, state: "failed" }))).toEqual(UPDATE);
  expect(ask(behind("oslo", { wave: 1, state: "busy" }))).toEqual(UPDATE);
});

test("repairing drift does not take a cluster ahead of the canary", () => {
  expect(ask(behind("oslo", { wave: 1, state: "busy", update: { hasSucceeded: true } })).type).toBe("wait");
});

test("a soaking cluster is checked again when the soak ends", () => {
  const canary = touched("lima", "healthy");

  expect(ask(canary, SOAKING)).toEqual({ type: "stay", until: NOW + 10 * MINUTE });
  expect(ask(canary, SOAKING, NOW + 10 * MINUTE)).toEqual({
    type: "start",
    content: "same",
    purpose: "verify",
    run: 2,
  });
});

test("a halt starts no more clusters, and does not retry the one that failed", () => {
  expect(ask(behind("oslo"), { phase: "Halted" }).condition.message).toBe("the rollout has halted");
  expect(ask(touched("lima", "failed"), { phase: "Halted" }, NOW + 999 * MINUTE)).toEqual({ type: "stay" });
});

test("a rollback returns touched clusters only, and says so where there is nothing to return to", () => {
  const rolling = { phase: "RollingBack" };
  const first = touched("kyiv", "failed", { terms: { fallback: undefined } });

  expect(ask(touched("lima", "healthy"), rolling)).toEqual({ type: "start", content: "fallback", purpose: "rollback" });
  expect(ask(behind("oslo"), rolling).type).toBe("wait");
  expect(ask(first, rolling).condition.message).toContain("no earlier good revision");
});

test.each([{ phase: "Halted" }, { phase: "RolledBack" }, SOAKING])(
  "a cluster that joins during %o gets the last good rollout, if there is one",
  (fields) => {
    expect(ask(newcomer("baku"), fields)).toEqual({ type: "start", content: "lastGood", purpose: "join" });
    expect(ask(newcomer("baku"), { ...fields, lastGood: undefined }).type).toBe("wait");
  },
);

test("a cluster that joins a complete rollout gets it at once, and cannot halt it", () => {
  expect(ask(newcomer("baku", { wave: 1 }), { phase: "Complete" })).toEqual({ ...UPDATE, run: undefined });
});

test("a tolerated failure rests before it is admitted again, unless a retry was asked for", () => {
  const failed = touched("lima", "failed");

  expect(ask(failed)).toEqual({ type: "stay", until: NOW + MINUTE });
  expect(ask(failed, {}, NOW + MINUTE)).toEqual(UPDATE);
  expect(ask(failed, { run: 3 })).toEqual({ ...UPDATE, run: 3 });
});

test("a failure that time cannot cure is not retried", () => {
  const tooLarge = touched("lima", "failed", { terms: { deadline: NOW + 10 * MINUTE } });

  expect(ask(tooLarge, {}, NOW + 999 * MINUTE).type).toBe("stay");
});
