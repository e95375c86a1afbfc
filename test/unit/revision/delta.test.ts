import fc from "fast-check";
import { expect, test } from "vitest";
import { sha256 } from "../../../src/api/digest.ts";
import { DeltaBase } from "../../../src/revision/delta.ts";

const noise = (seed, blocks) => Array.from({ length: blocks }, (_, index) => sha256(`${seed}${index}`)).join("");

test("a delta gives the text back, also after a trip through JSON", async () => {
  const piece = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom(noise("a", 2), noise("b", 3), "😀".repeat(40)));
  const text = fc.array(piece, { maxLength: 30 }).map((pieces) => pieces.join(""));
  let deltas = 0;
  const property = fc.asyncProperty(text, text, async (first, second) => {
    const base = new DeltaBase(first);
    const delta = await base.deltaTo(second);
    if (!delta?.some(Array.isArray)) return;
    deltas++;
    expect(base.apply(JSON.parse(JSON.stringify(delta)), second.length)).toBe(second);
  });

  await fc.assert(property, { seed: 1, numRuns: 500 });
  expect(deltas).toBeGreaterThan(100);
});

test("values in several places of a long text cost little more than themselves", async () => {
  const textFor = (name) => [name, noise("a", 5000), name, noise("b", 5000), name].join(" ");

  const delta = await new DeltaBase(textFor("oslo")).deltaTo(textFor("buenos-aires"));

  expect(JSON.stringify(delta).length).toBeLessThan(100);
});

test("a text that is mostly new has no delta, and one that would grow past the limit is refused", async () => {
  const base = new DeltaBase(noise("a", 100));

  expect(await base.deltaTo(noise("a", 10) + noise("b", 90))).toBeUndefined();
  expect(() => base.apply(Array(3).fill([0, 6400]), 12_800)).toThrow("too long");
});
