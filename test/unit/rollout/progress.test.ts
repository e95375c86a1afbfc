import { describe, expect, test } from "vitest";
import { historyWith } from "../../../src/rollout/history.ts";
import { advance } from "../../../src/rollout/progress.ts";
import { behind, MINUTE, newcomer, NOW, policy, record, ring, touched } from "./fixtures.ts";

const next = (previous, members, spec = {}, situation = {}) =>
  advance(previous, { id: "v2", policy: policy(spec), members, expedited: false, now: NOW, ...situation });

const waves = [ring("canary")];
const prod = behind("oslo", { wave: 1 });
const healthy = touched("lima", "healthy");
const failed = touched("lima", "failed");

describe("waves", () => {
  test("the next begins only when every cluster of this one is healthy", () => {
    expect(next(record(), [healthy, touched("kyiv", "busy"), prod], { waves })).toMatchObject({ waveName: "canary" });
    expect(next(record(), [healthy, prod], { waves })).toMatchObject({ wave: 1, waveName: "remaining" });
  });

  test("one that selects nothing is skipped, but one whose clusters are all paused is not", () => {
    const paused = behind("kyiv", { position: "away" });

    expect(next(record(), [prod], { waves }).wave).toBe(1);
    expect(next(record(), [paused, prod], { waves }).wave).toBe(0);
    expect(next(record(), [paused, healthy, prod], { waves }).wave).toBe(1);
  });

  test("nothing is judged until every cluster has been looked at", () => {
    expect(next(record(), undefined, { waves })).toMatchObject({ phase: "Progressing", wave: 0 });
  });

  test("a rollout completes without its paused clusters, which catch up in a run of their own", () => {
    const complete = next(record(), [healthy, { ...prod, position: "away" }], { waves });

    expect(complete).toMatchObject({ phase: "Complete", lastGood: "v2" });
    expect(next(complete, [healthy, newcomer("kyiv")], { waves })).toEqual(complete);
    expect(next(complete, [healthy, prod], { waves })).toMatchObject({ phase: "Progressing", run: 3, firstRun: 3 });
  });
});

describe("a soak", () => {
  const spec = { waves: [ring("canary", "10m")] };
  const soaking = next(record(), [healthy, prod], spec);
  const verified = touched("lima", "healthy", { terms: { purpose: "verify" } });
  const later = { now: NOW + 11 * MINUTE };

  test("holds the next wave until its time is up and the checks have passed again", () => {
    expect(Date.parse(soaking.soakUntil)).toBeGreaterThanOrEqual(NOW + 10 * MINUTE);
    expect(next(soaking, [verified, prod], spec, { now: NOW + 9 * MINUTE }).wave).toBe(0);
    expect(next(soaking, [healthy, prod], spec, later).wave).toBe(0);
    expect(next(soaking, [verified, prod], spec, later)).toMatchObject({ wave: 1, soakUntil: undefined });
  });

  test("does not wait for clusters that joined or resumed during it", () => {
    expect(next(soaking, [verified, newcomer("kyiv"), touched("baku", "held"), prod], spec, later).wave).toBe(1);
  });

  test("starts over if the clusters that were soaking have left", () => {
    expect(next(soaking, [newcomer("kyiv"), prod], spec)).toMatchObject({ wave: 0, soakUntil: undefined });
  });

  test("is skipped by an expedited rollout, whose checks still count", () => {
    expect(next(soaking, [healthy, prod], spec, { expedited: true }).wave).toBe(1);
    expect(next(record(), [failed, prod], spec, { expedited: true }).phase).toBe("Halted");
  });
});

describe("a failure", () => {
  const halted = next(record(), [{ ...failed, sources: "s1" }, prod]);

  test("halts the rollout and is named as the cause", () => {
    expect(halted).toMatchObject({ phase: "Halted", lastGood: "v1" });
    expect(halted.cause).toMatch(/lima failed: check db fails/);
  });

  test("is tolerated up to maxFailures", () => {
    const members = [failed, touched("kyiv", "healthy")];

    expect(next(record(), members, { maxFailures: 1 }).phase).toBe("Complete");
    expect(next(record(), [...members, touched("baku", "failed")], { maxFailures: 1 }).phase).toBe("Halted");
  });

  test("is not tolerated where it leaves no slot, or no cluster of its wave, to go on with", () => {
    expect(next(record(), [failed, prod], { maxFailures: 5 }, { maxUpdate: 2 }).phase).toBe("Progressing");
    expect(next(record(), [failed, prod], { maxFailures: 5 }, { maxUpdate: 1 }).phase).toBe("Halted");
    expect(next(record(), [failed, prod], { maxFailures: 5, waves }).phase).toBe("Halted");
    expect(next(record(), [failed], { maxFailures: 5 }).phase).toBe("Halted");
  });

  test("halts nothing if it is a joiner's or an earlier rollout's", () => {
    const joiner = behind("kyiv", { state: "failed", terms: { purpose: "join", run: undefined } });

    expect(next(record(), [joiner, behind("lima", { state: "failed" })]).phase).toBe("Progressing");
  });

  test("under Rollback ends once each touched cluster that has somewhere to return to is back", () => {
    const spec = { onFailure: "Rollback" };
    const returning = (state) => behind("lima", { state, terms: { purpose: "rollback", run: undefined } });
    const first = touched("kyiv", "failed", { terms: { fallback: undefined } });
    const rolling = next(record(), [failed, first], spec);

    expect(next(rolling, [failed, first], spec).phase).toBe("RollingBack");
    expect(next(rolling, [returning("busy"), first], spec).phase).toBe("RollingBack");
    expect(next(rolling, [returning("healthy"), first], spec).phase).toBe("RolledBack");
  });

  test("is not cleared by time, or by relabelling the cluster", () => {
    expect(next(halted, [prod], {}, { now: NOW + 999 * MINUTE })).toEqual(halted);
    expect(next(halted, [{ ...failed, sources: "s1", wave: 1 }, prod])).toEqual(halted);
  });

  test("is retried once for each value of the annotation, and a later rollback still undoes both runs", () => {
    const retried = next(halted, [failed, prod], {}, { retry: "1" });
    const failedAgain = [touched("lima", "failed", { terms: { run: 3 } }), prod];
    const haltedAgain = next(retried, failedAgain, {}, { retry: "1" });

    expect(retried).toMatchObject({ phase: "Progressing", run: 3, firstRun: 2 });
    expect(next(haltedAgain, failedAgain, {}, { retry: "1" })).toMatchObject({ phase: "Halted", run: 3 });
  });

  test("is superseded by a change to the spec, or to a source that the failed cluster reads", () => {
    expect(next(halted, [failed], {}, { id: "v3" })).toMatchObject({ id: "v3", phase: "Progressing", lastGood: "v1" });
    expect(next(halted, [{ ...failed, sources: "s2" }]).phase).toBe("Progressing");
  });
});

describe("history", () => {
  test("has one entry for a rollout, which says when and how it ended", () => {
    const begun = historyWith(undefined, record(), 7, "t1");
    const ended = historyWith(begun, record({ phase: "Halted" }), 8, "t2");

    expect(ended).toEqual([{ id: "v2", generation: 7, phase: "Halted", startTime: "t1", endTime: "t2" }]);
    expect(historyWith(ended, record({ phase: "Halted" }), 9, "t3")).toEqual(ended);
  });

  test("keeps the newest ten", () => {
    const ids = "abcdefghijkl".split("");
    const history = ids.reduce((past, id) => historyWith(past, record({ id }), 1, "t"), []);

    expect(history.map(({ id }) => id).join("")).toBe("lkjihgfedc");
  });
});
