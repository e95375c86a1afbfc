import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { deepFreeze } from "../../../src/kube/snapshot.ts";

test("a frozen object says what it said before, at every depth", () => {
  const text = `{"__proto__":"a key like any other","list":["same","same",{"long":"${"x".repeat(300)}"}],"none":null}`;
  const [first, second] = [deepFreeze(JSON.parse(text)), deepFreeze(JSON.parse(text))];
  expect([JSON.stringify(first), JSON.stringify(second)]).toEqual([text, text]);
  expect([second, second.list, second.list[2]].map(Object.isFrozen)).toEqual([true, true, true]);
});

test("text that many objects repeat is held once", () => {
  const script = `
    const { deepFreeze } = await import(${JSON.stringify(new URL("../../../dist/kube/snapshot.js", import.meta.url))});
    const heap = () => (gc(), process.memoryUsage().heapUsed);
    const [text, before] = [JSON.stringify({ digest: "x".repeat(250) }), heap()];
    const objects = Array.from({ length: 50_000 }, () => deepFreeze(JSON.parse(text)));
    console.log(String((heap() - before) / objects.length));`;
  const printed = execFileSync(process.execPath, ["--expose-gc", "--input-type=module", "--eval", script]);
  expect(Number.parseFloat(String(printed))).toBeLessThan(100);
});
