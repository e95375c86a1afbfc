import fc from "fast-check";
import { afterAll, describe, expect, test, vi } from "vitest";
import { ScriptError, Scripts } from "../../../src/script/scripts.ts";

vi.setConfig({ testTimeout: 120_000 });
const scripts = new Scripts({ timeMs: 60_000, memoryBytes: 8 * 2 ** 20, resultBytes: 2 ** 20 });
afterAll(() => scripts.close());

const modules = `local json, strings, runes = require("json"), require("strings"), require("runes")`;
const run = (body, ...args) => scripts.lua(`${modules} function evaluate(x, y) ${body} end`, { args });

describe("data", () => {
  test("a script sees its globals and arguments, and an object given both ways is one table", async () => {
    const obj = { ports: [80, 443] };
    const source = "function evaluate(o, none, n) return {o == obj, o.ports[2] + n + metrics.up, none == nil} end";

    const result = await scripts.lua(source, { globals: { obj, metrics: { up: 0.5 } }, args: [obj, null, 1] });

    expect(result).toEqual([true, 444.5, true]);
  });

  test("any JSON comes back as it went in, less the fields that are null", async () => {
    const withoutNulls = (value) =>
      JSON.stringify(value, function (_, item) {
        return item === null && !Array.isArray(this) ? undefined : item;
      });
    const tricky = [[], {}, [null, 1, null], "a\0é😀", 2 ** 53 - 1, JSON.parse('{"__proto__": {"1": []}}')];
    const property = fc.asyncProperty(fc.jsonValue({ stringUnit: "binary" }), async (value) => {
      const expected = JSON.parse(withoutNulls([value]));
      const results = [await run("return x", [value]), await run("return json.decode(json.encode(x))", [value])];
      for (const result of results) expect(JSON.parse(JSON.stringify(result))).toEqual(expected);
    });
    await fc.assert(property, { seed: 1, numRuns: 60, examples: [[tricky]] });
  });

  test("tables that a script builds become lists or objects", async () => {
    expect(await run("local t = {1} return {a = {}, b = t, c = t, d = {[5] = true}}")).toEqual({
      a: {},
      b: [1],
      c: [1],
      d: { 5: true },
    });
  });

  test.each([
    ["local t = {} t.t = t return t", "a table contains itself"],
    ["local t = {} for i = 1, 1000 do t = {t} end return t", "nested more than 200 levels"],
    ["local t = {} for i = 1, 60 do t = {t, t} end return t", "size limit of 1 MiB"],
    ["return ('x'):rep(2^20)", "size limit of 1 MiB"],
    ["return {evaluate}", "JSON cannot hold a function"],
    ["return 0/0", "JSON cannot hold NaN"],
    ["return {[true] = 1}", "JSON cannot hold a boolean as a key"],
  ])("the result of `%s` is refused", (body, message) => expect(run(body)).rejects.toThrow(message));
});

test.each([
  ["\nlocal = 1", /^line 2: syntax error: /],
  ["for i = 1, 2 do\n if i then goto continue end\n ::continue::\nend", /^line 2: syntax error: goto and its labels/],
  ["\r\n::again::\r\ngoto again", /^line 2: syntax error: goto and its labels/],
  ["local i = x\n::again:: goto again", /^line 2: syntax error: goto and its labels/],
  ["local goto = 'goto a'\nx y -- goto b", /^line 2: syntax error: '=' expected near 'y'$/],
  ["function evaluate(o)\n\n return o.status end", /^line 3: attempt to index local 'o'/],
  ["function evaluate()\n error({}) end", /^line 2: error raised with a table$/],
  ["\nlocal s = string.format('%d', {})", /^line 2: bad argument #2 to 'format'/],
  ["\nrequire('strings').Split()", /^line 2: bad argument #1 to 'Split'/],
  ["\nrequire('strings').Map(function() error('no') end, 'a')", /^line 2: no$/],
  ["local function f() return 1 + f() end f()", /^line 1: stack overflow/],
  ["('a'):rep(3e5):match(('a?'):rep(3e5))", /^line 1: .*stack/],
  ["error(('x'):rep(1e5))", /^line 1: x{992}$/],
  ["x = 1", /no global function evaluate/],
  ["\x1bLuaQ", /binary chunks are not allowed/],
  ["\nlocal sprig = require('sprig')", /^line 2: module "sprig" was not found/],
  ["require('io')", /module "io" was not found; the modules are json, runes, strings/],
  ["require('constructor')", /was not found/],
])("the error of %j names its cause and line", async (source, message) => {
  const error = await scripts.lua(source, {}).catch((thrown) => thrown);

  expect(error).toBeInstanceOf(ScriptError);
  expect(error.message).toMatch(message);
});

describe("isolation", () => {
  test("a script has these globals and no others", async () => {
    const names = (table) => run(`local n = {} for k in pairs(${table}) do n[#n+1] = k end table.sort(n) return n`);

    expect((await names("getfenv(require)")).join(" ")).toBe(
      "_G _VERSION assert base64Decode base64Encode collectgarbage coroutine error evaluate gcinfo getAnnotation " +
        "getLabel getResource getfenv getmetatable ipairs load loadstring math next os pairs pcall print rawequal " +
        "rawget rawset require select setfenv setmetatable string table tonumber tostring type unpack xpcall",
    );
    expect(await names("require('os')")).toEqual(["clock", "date", "difftime", "time"]);
  });

  test("nothing carries from one run to the next", async () => {
    const draw = () => run("local n = math.random(2^30) math.randomseed(1) return n");
    await run("leak = 1 string.leak = 1 json.encode = nil getmetatable('').leak = 1");

    expect(await run("return {leak, string.leak, getmetatable('').leak, e = type(json.encode)}")).toEqual({
      e: "function",
    });
    await draw();
    expect(await draw()).not.toBe(await draw());
  });

  test.each([
    "local t = {} while true do t[#t + 1] = {} end",
    "pcall(function() local s = 'x' while true do s = s .. s end end)",
    "coroutine.resume(coroutine.create(function() local s = ('x'):rep(2^30) end))",
    "strings.Repeat('x', 2^40)",
    "strings.Replace(('x'):rep(1e5), '', ('y'):rep(1e5), -1)",
    "strings.Split(('x'):rep(1e6), '')",
  ])("`%s` meets the memory limit, and the next script runs", async (body) => {
    await expect(run(body)).rejects.toThrow("line 1: exceeded the memory limit of 8 MiB");
    expect(await run("return 1")).toBe(1);
  });

  test("garbage does not count against the memory limit", async () => {
    expect(await run("for i = 1, 3000 do x = ('x'):rep(1e4) .. i end return #x")).toBe(10_004);
  });
});

test.each([
  ["loadstring('return 1')(), select(2, loadstring('\\27Lua'))", [1, "binary chunks are not allowed"]],
  ["load(('return 2'):gmatch('.'))(), select(2, load(('\\27L'):gmatch('.')))", [2, "binary chunks are not allowed"]],
  ["os.date('!%Y-%m-%d', 86400), type(os.time())", ["1970-01-02", "number"]],
  [
    "('%d %03d%% %s %v %.1f %d'):format(2^40, 7, nil, true, 0.25, -2^33 - 0.5)",
    ["1099511627776 007% nil true 0.2 -8589934592"],
  ],
  ["base64Encode('\\255\\0é'), base64Decode('/wDD\\nqQ==') == '\\255\\0é'", ["/wDDqQ==", true]],
  ["select(2, base64Decode('a!')), select(2, base64Encode(''))", ["the string is not base64", "the string is empty"]],
  ["getLabel({metadata = {labels = {a = 'b'}}}, 'a'), getLabel({}, 'a') == nil", ["b", true]],
  ["getAnnotation({metadata = {annotations = {a = 'c'}}}, 'a'), getResource({r = 1}, 'r')", ["c", 1]],
  ["json.encode({b = {}, a = {1, 'é'}}), select(2, json.decode('{secret'))", ['{"a":[1,"é"],"b":[]}', "invalid JSON"]],
  ["json.encode({1, a = 2}) == nil, json.encode({[2] = 1}) == nil, json.encode(print) == nil", [true, true, true]],
  ["json.toYAML({b = {1}, a = 'yes'})", ['a: "yes"\nb:\n- 1\n']],
  ["json.fromYAML('<<: {a: yes}\\nb: 2020-01-01\\nc: false')", [{ a: true, b: "2020-01-01", c: false }]],
  ["strings.Split('a,b,', ','), strings.Split('é😀', ''), strings.Split('', ',')", [["a", "b", ""], ["é", "😀"], [""]]],
  [
    "strings.SplitN('a,b,c', ',', 2), strings.SplitAfter('a,b', ',')",
    [
      ["a", "b,c"],
      ["a,", "b"],
    ],
  ],
  ["strings.SplitAfterN('a,b,c', ',', 2), strings.SplitN('a', ',', 0) == nil", [["a,", "b,c"], true]],
  [
    "strings.Fields(' a  é '), strings.FieldsFunc('a1b', runes.isdigit)",
    [
      ["a", "é"],
      ["a", "b"],
    ],
  ],
  ["strings.Index('éa', 'a'), strings.LastIndex('aa', 'a'), strings.IndexAny('éab', 'ba')", [2, 1, 2]],
  ["strings.IndexRune('aé', 233), strings.IndexByte('a', 98), strings.LastIndexByte('aa', 97)", [1, -1, 1]],
  ["strings.LastIndexAny('éaé', 'é'), strings.IndexFunc('a1', runes.isdigit)", [3, 1]],
  ["strings.Count('aaa', 'aa'), strings.Count('é', ''), strings.Compare('a', 'b')", [1, 2, -1]],
  ["strings.Contains('ab', 'b'), strings.HasPrefix('ab', 'b'), strings.HasSuffix('ab', 'b')", [true, false, true]],
  ["strings.ContainsAny('é', 'è'), strings.ContainsRune('é', 233), strings.EqualFold('É', 'é')", [false, true, true]],
  ["strings.Replace('aaa', 'a', '$&', 2), strings.Replace('é', '', '-', -1)", ["$&$&a", "-é-"]],
  ["strings.Join({'a', 'é'}, '-'), strings.Repeat('é', 2), strings.Map(runes.toupper, 'aé')", ["a-é", "éé", "AÉ"]],
  ["strings.Title('é b-c_d'), strings.ToUpper('ßé'), strings.ToLower('É')", ["É B-C_d", "ßÉ", "é"]],
  ["strings.Trim('éaé', 'é'), strings.TrimLeft('xax', 'x'), strings.TrimRight('xax', 'x')", ["a", "ax", "xa"]],
  ["strings.TrimSpace(' à\\n'), strings.TrimPrefix('v1', 'v'), strings.TrimSuffix('ab', '')", ["à", "1", "ab"]],
  ["runes.runecount('é\\255😀'), runes.reverserunes('a😀'), runes.runeslice('aé')", [3, "😀a", [97, 233]]],
  ["runes.runeat('éa', 3), runes.runeat('é', 2) == nil, runes.runeindex('éaa', 97, 3)", [97, true, 3]],
  ["runes.runerange('héllo', 2, 4), runes.runesplit('aéb', 233), runes.runestring(97, 233)", ["él", ["a", "b"], "aé"]],
  ["runes.stringtobytes('é'), runes.runetobytes({233}), runes.bytestorune({195, 169})", [[195, 169], [195, 169], 233]],
  ["runes.bytetostring({195, 169}), runes.isvalidutf8('\\255'), runes.runewidth(233)", ["é", false, 2]],
  ["runes.isletter(233), runes.isupper(233), runes.validrune(0xD800), runes.totitle(454)", [true, false, false, 453]],
])("the library answers `%s`", async (expressions, expected) => {
  expect(await run(`return {${expressions}}`)).toEqual(expected);
});
