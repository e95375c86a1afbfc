import fc from "fast-check";
import { expect, test } from "vitest";
import { HASHED_SHARDS } from "../../../src/api/shard.ts";
import { shareOut } from "../../../src/runtime/shard-leases.ts";

const names = ["a", "b", "c", "d", "e", "f"];
const replicas = fc.shuffledSubarray(names, { minLength: 1 });
const holders = fc
  .array(fc.constantFrom(undefined, ...names), { minLength: 32, maxLength: 32 })
  .map((list) => new Map(HASHED_SHARDS.map((shard, index) => [shard, list[index]])));
const owners = (hands: Map<string, string[]>) =>
  new Map([...hands].flatMap(([replica, shards]) => shards.map((shard) => [shard, replica] as const)));

test("every shard goes to one live replica, and no replica has two more than another", () => {
  const property = fc.property(replicas, holders, (live, held) => {
    const hands = [...shareOut(HASHED_SHARDS, live, held).values()];
    const sizes = hands.map(({ length }) => length);
    expect(hands).toHaveLength(live.length);
    expect(hands.flat().toSorted()).toEqual(HASHED_SHARDS.toSorted());
    expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
  });
  fc.assert(property, { seed: 1 });
});

test("replicas agree, however far each has got with giving up and taking shards", () => {
  const steps = fc.array(fc.tuple(fc.constantFrom(...HASHED_SHARDS), fc.boolean()), { maxLength: 60 });
  const property = fc.property(replicas, holders, steps, (live, held, taken) => {
    const goal = owners(shareOut(HASHED_SHARDS, live, held));
    const later = new Map(held);
    for (const [shard, isClaimed] of taken) {
      if (later.get(shard) !== goal.get(shard)) later.set(shard, isClaimed ? goal.get(shard) : undefined);
    }
    expect(owners(shareOut(HASHED_SHARDS, live.toReversed(), later))).toEqual(goal);
  });
  fc.assert(property, { seed: 1 });
});

test("only a dead replica's shards move, and only a newcomer's share", () => {
  const three = owners(shareOut(HASHED_SHARDS, ["a", "b", "c"], new Map()));
  const moved = (live: string[]) =>
    [...owners(shareOut(HASHED_SHARDS, live, three))].filter(([shard, replica]) => three.get(shard) !== replica);

  expect(moved(["a", "c"]).map(([shard]) => three.get(shard))).toEqual(Array(11).fill("b"));
  expect(moved(["a", "b", "c", "d"]).map(([, replica]) => replica)).toEqual(Array(8).fill("d"));
});
