import fc from "fast-check";
import { expect, test } from "vitest";
import { RenderBudget } from "../../../src/render/budget.ts";
import { ManifestCache } from "../../../src/render/manifest-cache.ts";
import { parseManifests } from "../../../src/render/manifests.ts";

const object = (name) => `apiVersion: v1\nkind: A\nmetadata: {name: ${name}}\n`;
const outcome = (parse) => {
  try {
    return parse();
  } catch ({ reason, message }) {
    return { reason, message };
  }
};

test("a file read document by document gives the objects, lines and errors of one read whole", () => {
  const cache = new ManifestCache();
  const json = JSON.stringify({ apiVersion: "v1", kind: "A", metadata: { name: "j" } });
  const marks = [
    "---\n",
    "---\r\n",
    "--- # note\n",
    "--- ",
    "...\n",
    "%YAML 1.1\n",
    "\uFEFF",
    "\n",
    "\r",
    "----\n",
    "---",
  ];
  const content = [
    "null\n",
    "# note\n",
    "a: |+\n  b\n\n",
    "a: |+\n\n",
    "a: &x b\n",
    "b: *x\n",
    'a: "b\n',
    '"\n',
    "a: [\n",
    "]\n",
    "[]\n",
  ];
  const piece = fc.oneof(
    fc.constantFrom(object("a"), `---\n${object("b")}`, `---\n${object("c")}`, `${json}\n`),
    fc.constantFrom(...marks, ...content),
  );

  fc.assert(
    fc.property(fc.array(piece, { maxLength: 7 }), (pieces) => {
      const text = pieces.join("");
      expect(outcome(() => cache.parse(text, "it", new RenderBudget()))).toEqual(
        outcome(() => parseManifests(text, "it")),
      );
    }),
    { seed: 1, numRuns: 5000 },
  );
});

test("an edit parses only the document that changed, and costs the budget as much as a first reading", () => {
  const cache = new ManifestCache();
  const [first, second] = [new RenderBudget(), new RenderBudget()];

  const before = cache.parse(["a", "b", "c"].map(object).join("---\n"), "it", first);
  const after = cache.parse(["a", "edited", "c"].map(object).join("---\n"), "it", second);

  expect(after.map(({ manifest }, index) => manifest === before[index].manifest)).toEqual([true, false, true]);
  expect(second.spent).toEqual(first.spent);
});
