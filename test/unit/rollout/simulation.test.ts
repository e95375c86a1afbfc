import fc from "fast-check";
import { expect, test } from "vitest";
import { isTouched } from "../../../src/rollout/member.ts";
import { calmRound, crash, disturb, edit, EVERYWHERE, fleets, picker, work } from "./simulation/schedule.ts";
import { createWorld } from "./simulation/world.ts";

const ENDS = ["Complete", "Halted", "RolledBack"];

function forAllFleets(numRuns, check) {
  const property = fc.property(fleets, fc.noBias(fc.nat()), (fleet, seed) => check(createWorld(fleet), picker(seed)));
  fc.assert(property, { seed: 1, numRuns });
}

/** Counts what the clusters are doing, not what the slots say. */
function checkCaps({ policy, profiles }) {
  const atMost = (cap, pairs, name) => {
    if (pairs.length > (cap ?? Infinity)) throw new Error(`${pairs.length} updates are in flight under ${name} ${cap}`);
  };
  const busyIn = ({ pairs }) => pairs.filter(({ summary }) => summary.latest.state === "busy");
  const busy = profiles.flatMap(busyIn);
  atMost(policy.maxConcurrent, busy, "maxConcurrent");
  for (const profile of profiles) atMost(profile.maxUpdate, busyIn(profile), "maxUpdate");
  for (const { cluster } of busy) {
    const neighbours = busy.filter((other) => other.cluster.topology === cluster.topology);
    atMost(policy.maxPerTopology?.max, neighbours, "maxPerTopology");
  }
}

function storm(world, pick) {
  for (let steps = pick([60, 200, 400]); steps > 0; steps--) {
    pick([...Array(15).fill(work), disturb])(world, pick);
    checkCaps(world);
  }
}

const recordsOf = ({ profiles }) => profiles.map(({ status }) => status.latest.record);

/** Until nothing but retries has happened for longer than any deadline or soak. */
function settle(world) {
  for (const cluster of world.clusters) cluster.isPaused = false;
  const snapshot = () =>
    JSON.stringify([recordsOf(world), world.profiles.map(({ pairs }) => pairs.map((p) => p.summary.latest.good))]);
  for (let quiet = 0, rounds = 0; quiet < 40; rounds++) {
    if (rounds > 1000) throw new Error("the fleet never settles");
    const before = snapshot();
    calmRound(world, checkCaps);
    quiet = snapshot() === before ? quiet + 1 : 0;
  }
}

test("no cap is exceeded through edits, pauses, stale reads, crashes and a second controller", () => {
  let reached = 0;
  forAllFleets(300, (world, pick) => {
    storm(world, pick);
    if (world.status.all.some(({ slots }) => slots.length === world.policy.maxConcurrent)) reached++;
  });

  // A cap that was never reached would prove nothing.
  expect(reached).toBeGreaterThan(50);
});

test("a change that fails everywhere gets no further than the first wave and the tightest cap allow", () =>
  forAllFleets(100, (world, pick) => {
    const { policy, profiles, clusters } = world;
    const [profile] = profiles;
    settle(world);
    const present = clusters.filter(({ isPresent }) => isPresent);
    const firstWave = Math.min(...present.map(({ wave }) => wave));

    edit(profile, EVERYWHERE);
    for (let step = 0; step < 300; step++) (step % 50 ? work : crash)(world, pick);
    settle(world);

    const reached = new Set(
      world.desiredStates.filter(({ after }) => after.revision === profile.id).map(({ pair }) => pair.cluster),
    );
    expect([...new Set([...reached].map(({ wave }) => wave))]).toEqual([firstWave]);
    expect(reached.size).toBeLessThanOrEqual(profile.maxUpdate ?? Infinity);
    expect(reached.size).toBeLessThanOrEqual((policy.maxConcurrent ?? Infinity) + policy.maxFailures);
    expect(profile.status.latest.record.phase).toBe(policy.onFailure === "Halt" ? "Halted" : "RolledBack");
  }));

test("once faults stop every rollout ends, with each cluster where that end promises, and stays put", () => {
  const ends = new Set();
  forAllFleets(200, (world, pick) => {
    storm(world, pick);
    settle(world);

    for (const profile of world.profiles) {
      const { record } = profile.status.latest;
      const summaries = profile.pairs.filter((p) => p.cluster.isPresent).map((p) => p.summary.latest);
      const none = (isWrong) => expect(summaries.filter(isWrong)).toEqual([]);
      ends.add(record.phase);
      expect(ENDS).toContain(record.phase);
      if (profile.failsOn[record.id] === 0) expect(record.phase).toBe("Complete");
      if (record.phase === "Complete") none(({ revision }) => revision !== record.id);
      if (record.phase === "RolledBack") none((summary) => isTouched(summary, record) && summary.terms.fallback);
      if (record.lastGood && record.lastGood !== record.id) none(({ state }) => state === "unassigned");
    }

    const records = recordsOf(world);
    world.desiredStates = [];
    for (let round = 0; round < 20; round++) calmRound(world, checkCaps);
    const isRetry = ({ before, after }) =>
      before.state === "failed" && after.revision === before.revision && after.terms.run === undefined;
    expect(world.desiredStates.filter((desired) => !isRetry(desired)).map(({ after }) => after)).toEqual([]);
    expect(recordsOf(world)).toEqual(records);
  });

  expect(ends).toEqual(new Set(ENDS));
});
