import { afterAll, expect, test, vi } from "vitest";
import { ScriptError, Scripts } from "../../../src/script/scripts.ts";

vi.setConfig({ testTimeout: 120_000 });
const scripts = new Scripts({ timeMs: 60_000, resultBytes: 10_000 });
afterAll(() => scripts.close());

const resource = { replicas: 3, ratio: 0.5, ports: [80, null], empty: {}, none: null, name: "é😀", $typeName: "x" };
const doubled = (seed, times) => `[${seed}]${".map(s, s + s)".repeat(times)}[0]`;

test.each([
  ["resource", resource],
  ["resource.replicas / 2 + resource.ports[0]", 81],
  ["resource.ratio * 2.0 == 1.0 && resource.ports[1] == null", true],
  ["has(resource.status) || has(resource.constructor) || has(resource.empty.toString)", false],
  ["size(resource.name + '!')", 3],
  ["[1u, 2u].map(n, n * 2u) + [b'a' + b'b']", [2, 4, "YWI="]],
  ["timestamp('2020-01-01T00:00:00Z') + duration('1h') > timestamp('2020-01-01T00:00:00Z')", true],
  [`'${"a".repeat(200)}!'.matches('^(a+)+$')`, false],
  ["[matches(resource.name, '^é'), matches('a', 'b'), 'a'.matches('a')]", [true, false, true]],
  [`matches('${"a".repeat(200)}!', '^(a+)+$')`, false],
  ["resource.replicas == 3 // all of them", true],
  ["// one\n// it's two\n[1, // three\n  // four\n 2] // five\n// six", [1, 2]],
  [String.raw`['http://a', "\"//b", r'\', '//c', """"//d"""] // '`, ["http://a", '"//b', "\\", "//c", '"//d']],
  ["[has(resource.none), 'none' in resource, has({'a': null}.a), 1 in {1: null}]", [true, true, true, true]],
  ["[has(resource.none.inner), 'other' in resource]", [false, false]],
])("evaluates %s", async (rule, expected) => {
  expect(await scripts.cel(rule, { resource })).toEqual(expected);
});

test.each([
  ["a syntax error", "true &&\n )", /^line \d: syntax error/],
  ["a missing field", "true &&\n resource.status.ready", /^line 2: .*status/],
  ["a mistake below comments", "// one\n// two\n1 / 0", /^line 3: .*zero/],
  ["a pattern that does not parse", "matches('a', '(')", /^line 1: .*missing closing/],
  ["a division by zero", "1 / 0", /^line 1: .*zero/],
  ["a name of the host", "process", /process|unresolved/],
  ["a result that is no JSON", "duration('1s')", /JSON cannot hold a google.protobuf.Duration/],
  ["a large result", doubled("'x'", 14), /size limit of 10000 bytes/],
  ["a huge string", `size(${doubled("'x'", 28)}) > 0 || true`, /memory limit of 32 MiB/],
  ["huge bytes", `size(${doubled("b'x'", 28)})`, /memory limit of 32 MiB/],
  [
    "many copies as bytes",
    `[${doubled("'x'", 22)}].all(s, ${doubled("[1]", 5)}.all(n, bytes(s) != b''))`,
    /memory limit/,
  ],
  ["a huge list", `size(${doubled("[1]", 28)})`, /memory limit of 32 MiB/],
])("reports %s, and runs the next rule", async (_, rule, message) => {
  const error = await scripts.cel(rule, { resource }).catch((thrown) => thrown);

  expect(error).toBeInstanceOf(ScriptError);
  expect(error.message).toMatch(message);
  expect(await scripts.cel("'a' + 'b'", {})).toBe("ab");
});
