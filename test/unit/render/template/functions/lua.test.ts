import { afterAll, expect, test } from "vitest";
import { sprigForLua } from "../../../../../src/render/template/functions/libraries.ts";
import { Scripts } from "../../../../../src/script/scripts.ts";

const scripts = new Scripts({}, { extension: sprigForLua });
afterAll(() => scripts.close());

function evaluate(expression) {
  return scripts.lua(`local sprig = require("sprig")\nfunction evaluate() return ${expression} end`, {});
}

test.each([
  ['sprig.kebabcase("FirstÉlan")', "first-élan"],
  ['sprig.b64enc(sprig.b64dec("/wA="))', "/wA="],
  ['sprig.quote({"a", 1, true})', '"a" "1" "true"'],
  ["sprig.seq({2, 4})", "2 3 4"],
  ['{sprig.all({1, ""}), sprig.any({0, "x"}), sprig.empty({}), sprig.empty(nil)}', [false, true, true, true]],
  ['sprig.cat("a", nil, 2)', "a 2"],
  ['sprig.coalesce(nil, "", {a = 1})', { a: 1 }],
  ['sprig.ternary("y", "n", false)', "n"],
  ['{sprig.substr(-1, 99, "abc"), sprig.substr(2, 1, "abc")}', ["abc", ""]],
  ['sprig.wrapWith(2, "abcd", "|")', "ab|cd"],
  ['{sprig.round(1.256, 2), sprig.randInt(3, 3), sprig.toDecimal("777")}', [1.26, 3, 511]],
  ["{sprig.duration(95), sprig.durationRound(7300)}", ["1m35s", "2h"]],
  ['sprig.urlJoin(sprig.urlParse("https://h/p?q"))', "https://h/p?q"],
  ['sprig.regexSplit(",", "a,b", -1)', ["a", "b"]],
  ['sprig.semverCompare("^1.2", "1.3.0")', true],
  ['select(2, sprig.regexMatch("(", ""))', "regexMatch: the regular expression is not valid RE2"],
  ['select(2, sprig.b64dec("!"))', "b64dec: the string is not base64"],
])("Lua's %s behaves as in Sveltos", async (expression, expected) => {
  expect(await evaluate(expression)).toEqual(expected);
});

test.each([
  ['sprig.indent(1e12, "x")', /^line 2: indent: .*more than/],
  ['sprig.trunc("x", "y")', /^line 2: bad argument #1/],
  ['sprig.trunc(1/0, "y")', /^line 2: expected a 64-bit integer/],
])("%s fails the script, with its line", async (expression, message) => {
  await expect(evaluate(expression)).rejects.toThrow(message);
});
