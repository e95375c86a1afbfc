import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { ScriptError, Scripts } from "../../../src/script/scripts.ts";

vi.setConfig({ testTimeout: 120_000 });
const hasty = new Scripts({ timeMs: 400 });
afterAll(() => hasty.close());

const loopIfAsked = "function evaluate(loop) while loop do end return 'done' end";

test.each([
  "while true do end",
  "while true do pcall(function() while true do end end) end",
  "xpcall(error, function() while true do end end)",
  "coroutine.wrap(function() while true do end end)()",
  "string.find(('a'):rep(200), ('a*'):rep(30) .. 'b')",
])("`%s` meets the time limit, and the next script runs", async (body) => {
  await expect(hasty.lua(`local a = 1\n${body}`, {})).rejects.toThrow("line 2: exceeded the time limit of 400 ms");
  expect(await hasty.lua(loopIfAsked, {})).toBe("done");
});

test("a CEL rule meets the time limit, and the next rule runs", async () => {
  const n = Array.from({ length: 1000 }, (_, index) => index);

  await expect(hasty.cel("n.all(a, n.all(b, n.all(c, n.all(d, true))))", { n })).rejects.toThrow("time limit");
  expect(await hasty.cel("size(n)", { n })).toBe(1000);
});

test("a script that outlasts its trial still gets the whole time limit", async () => {
  const scripts = new Scripts({ timeMs: 60_000 });
  onTestFinished(() => scripts.close());
  const source = "function evaluate() local t = os.clock() while os.clock() < t + 0.3 do end return 1 end";

  expect(await scripts.lua(source, {})).toBe(1);
});

test("endless runs hold up neither other scripts nor other input, and end with close", async () => {
  // No endless run ends within this test, so whatever waits for one never returns.
  const scripts = new Scripts({ timeMs: 3_600_000 });
  const failure = (source, ...args) => scripts.lua(source, { args }).catch((error) => error);
  await scripts.lua(loopIfAsked, {});
  const endless = [failure(loopIfAsked, true), ...Array.from({ length: 5000 }, () => failure("while true do end"))];

  // A trial that a loaded machine cuts short would queue behind them, so one prompt answer of several is asked for.
  const some = (call) => Promise.any(Array.from({ length: 5 }, call));
  expect(await some(() => scripts.lua(loopIfAsked, { args: [false] }))).toBe("done");
  expect(await some(() => scripts.cel("1 + 1", {}))).toBe(2);

  await scripts.close();
  for (const error of [...(await Promise.all(endless)), await failure(loopIfAsked)]) {
    expect(error).not.toBeInstanceOf(ScriptError);
    expect(error.message).toBe("the worker thread has stopped");
  }
});

test("time spent in the queue does not count against a script", async () => {
  const endless = Array.from({ length: 5 }, (_, n) => hasty.lua(`while ${n} do end`, {}).catch(() => "stopped"));

  expect(await Promise.all([...endless, hasty.lua(loopIfAsked, {})])).toEqual([...Array(5).fill("stopped"), "done"]);
});

test("input that is not data fails only its own call", async () => {
  await expect(hasty.lua(loopIfAsked, { args: [() => 1] })).rejects.toThrow("could not be cloned");
  expect(await hasty.lua(loopIfAsked, {})).toBe("done");
});

test("a limit that is not a positive number is refused", () => {
  expect(() => new Scripts({ timeMs: 0 })).toThrow("timeMs must be a positive number");
});

test("no thread starts before the first call, and an idle one lets the process exit", async () => {
  const program = `
    const { Scripts } = await import(${JSON.stringify(new URL("../../../src/script/scripts.ts", import.meta.url))});
    let threads = 0;
    await new Promise(setImmediate);
    process.on("worker", () => threads++);
    const scripts = new Scripts();
    await new Promise(setImmediate);
    process.stdout.write(threads + " " + (await scripts.lua("function evaluate() print('x') return 'ran' end", {})));`;

  const { stdout } = await promisify(execFile)(process.execPath, [
    "--import=tsx",
    "--input-type=module",
    "-e",
    program,
  ]);

  expect(stdout).toBe("0 ran");
});
