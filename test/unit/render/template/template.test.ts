import fc from "fast-check";
import { expect, test } from "vitest";
import { define, impure, Receiver, variadic } from "../../../../src/render/template/callable.ts";
import { parseTemplate } from "../../../../src/render/template/template.ts";
import { fromJson, toJson } from "../../../../src/render/template/values.ts";

class Span extends Receiver {
  typeName = "time.Duration";
  kind = "int64";
  toString = () => "5ns";
  toValue = () => 5n;
  override underlying = () => 5n;
  override field = (name) => (name === "Unit" ? "ns" : undefined);
  override method = (name) => (name === "Times" ? define(["int"], ([factor]) => factor * 5n) : undefined);
}

const functions = new Map(
  Object.entries({
    list: variadic([], "any", (items) => items),
    set: define(["map", "string", "any"], ([map, key, value]) => map.set(key, value)),
    half: define(["float"], ([value]) => value / 2),
    span: define([], () => new Span()),
    resource: define(["string"], ([identifier], { resources }) => resources.get(identifier) ?? null),
    decode: define(["string"], ([text]) => JSON.parse(text)),
    dice: impure(
      define([], () => 4n),
      define([], () => 0n),
    ),
  }),
);
const data = { password: "hunter2", count: 3, map: { a: 1 }, items: [1, "b", null] };
const run = (text, options = {}) =>
  parseTemplate(text, "ConfigMap a/b", functions).render({ data, now: 0, ...options });

function failureOf(text) {
  try {
    run(text);
    return undefined;
  } catch (error) {
    expect(error).toMatchObject({ reason: /\d (steps|MiB)/.test(error.message) ? "TooLarge" : "TemplateInvalid" });
    expect(error.cause).toBeUndefined();
    return error.message;
  }
}

test.each([
  ["é\n  {{ .map.b.c }}", 'line 2, column 10: map has no entry for key "b"'],
  ['{{ if false }}{{ env "HOME" }}{{ end }}', 'line 1, column 18: function "env" is not defined'],
  ["\n{{ range .items }}\n", "line 2, column 4: {{range}} has no {{end}}"],
  ["a {{ .count", "line 1, column 3: unclosed action"],
  ["{{ .map.k8s-version }}", 'line 1, column 12: a name cannot contain "-"; use index to read such a key'],
  ["{{ half .password }}", "line 1, column 4: half: expected float, got string"],
  ["{{ half .count }}", "line 1, column 4: half: expected float, got int"],
  ["{{ 1 | half 2 }}", "line 1, column 8: half: expected 1 argument, got 2"],
  ["{{ decode .password }}", "line 1, column 4: decode: invalid arguments"],
  ["{{ 1i }}", "line 1, column 4: complex numbers are not supported"],
  ['a{{ "\\xff" }}', "line 1, column 5: the output is not valid UTF-8; pass binary data through b64enc"],
])("says where and why %j fails, without quoting data", (text, message) => {
  expect(failureOf(text)).toBe(`ConfigMap a/b, ${message}`);
});

const shared = "{{ $l := list 1 }}{{ range 80 }}{{ $l = list $l $l }}{{ end }}";

test.each([
  ["an endless loop", "{{ range 9999999999999 }}{{ end }}", /steps/],
  ["endless recursion", '{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}', /nested/],
  ["a doubling string", '{{ $s := "a" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}', /steps/],
  ["a flood of text", `{{ range 99999 }}${"x".repeat(1000)}{{ end }}`, /output is larger/],
  ["wide padding", '{{ range 999 }}{{ $s := printf "%999999d" 1 }}{{ end }}', /MiB|steps/],
  ["a map that contains itself", '{{ set .map "a" .map }}', /contains itself/],
  ["printing a list with shared parts", `${shared}{{ $l }}`, /steps|MiB/],
  ["formatting a list with shared parts", `${shared}{{ printf "%d" $l }}`, /steps|MiB/],
  ["deep parentheses", `{{ ${"(".repeat(50_000)}`, /nested/],
  ["deep actions", "{{ if 1 }}".repeat(50_000), /nested/],
  [
    "deep parentheses in deep recursion",
    `{{ define "a" }}{{ ${"not (".repeat(495)}1${")".repeat(495)} }}{{ template "a" }}{{ end }}{{ template "a" }}`,
    /nested|steps/,
  ],
])("stops %s", (_name, text, cause) => {
  expect(failureOf(text)).toMatch(cause);
});

test("an edit is seen through both data and resources, and by no other run", () => {
  const object = { n: 1 };
  const template = parseTemplate('{{ .o.n }}{{ $_ := set (resource "o") "n" 2 }}{{ .o.n }}', "t", functions);
  const options = { data: { o: object }, resources: new Map([["o", object]]), now: 0 };

  expect([template.render(options).text, template.render(options).text]).toEqual(["12", "12"]);
});

test("a run is impure only if it calls an impure function, and a probe calls the stub", () => {
  expect(run("{{ dice }}")).toEqual({ text: "4", isImpure: true });
  expect(run("{{ dice }}", { probe: true })).toEqual({ text: "0", isImpure: true });
  expect(run("{{ or 1 dice }}")).toEqual({ text: "1", isImpure: false });
});

test("a literal number adapts to its parameter, and a named type has fields and methods", () => {
  const text = '{{ half 3 }} {{ span.Unit }} {{ span.Times 2.0 }} {{ 3 | span.Times }} {{ printf "%s %d" span span }}';

  expect(run(`${text} {{ gt span 4 }}`).text).toBe("1.5 ns 10 15 5ns 5 true");
});

test("HTML escaping touches what actions print and nothing else", () => {
  expect(run('a+{{ "<b+\'>" }}{{ index .map "z" }}', { escapeHtml: true }).text).toBe("a+&lt;b&#43;&#39;&gt;");
});

test("JSON survives conversion, whatever its keys are called", () => {
  const text = '{"__proto__":{"a":[1,1.5,null]},"é":"世"}';

  expect(JSON.stringify(toJson(fromJson(JSON.parse(text))))).toBe(text);
});

test("any text around an action is kept", () => {
  const text = fc.string({ unit: "grapheme" }).filter((candidate) => !candidate.includes("{"));
  const isKept = fc.property(text, text, (a, b) => run(`${a}{{ .b }}`, { data: { b } }).text === a + b);

  fc.assert(isKept, { seed: 1 });
});

test("any template either renders or fails with a position, and never quotes data", () => {
  const words = String.raw`if else end range with define block template break continue $ $x := = , | ( ) . .password
    .map .items .count .a "a" "\x" '1' 1 -1 1.5 0x nil true and or not len index slice print eq lt js list set span
    /* */ - " {{ }}`.split(/\s+/);
  const word = fc.oneof({ weight: 20, arbitrary: fc.constantFrom(...words) }, fc.string({ unit: "binary" }));
  const action = fc.array(word, { minLength: 1, maxLength: 4 }).map((parts) => `{{ ${parts.join(" ")} }}`);
  const isClean = fc.property(fc.array(action, { minLength: 1, maxLength: 3 }), (actions) => {
    const message = failureOf(`{{ $x := .password }}${actions.join("")}`);
    if (message === undefined) return;
    expect(message).toMatch(/^ConfigMap a\/b, line \d+, column \d+: \S/);
    expect(message).not.toMatch(/hunter2|invalid arguments/);
  });

  fc.assert(isClean, { seed: 1, numRuns: 5000 });
});

test("printf accepts any format", () => {
  const format = fc.string({ unit: fc.constantFrom(..."%%%%#0+- 12.*[]vdsqxfgeUcTé".split("")) });
  const isAccepted = fc.property(format, fc.array(fc.jsonValue(), { minLength: 2, maxLength: 2 }), (f, [a, b]) => {
    expect(run("{{ printf .f .a .b | len }}", { data: { f, a, b } }).text).toMatch(/^\d+$/);
  });

  fc.assert(isAccepted, { seed: 1, numRuns: 1000 });
});
