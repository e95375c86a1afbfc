import fc from "fast-check";
import { expect, test } from "vitest";
import { compilePatches, compileTarget, parsePatchDocument } from "../../../src/render/patches.ts";

const location = "spec.patches[0]";
const header = "kind: Service\nmetadata: {name: web}\n";

function frozen(value) {
  if (typeof value === "object" && value !== null) for (const item of Object.values(value)) frozen(item);
  return Object.freeze(value);
}

const service = frozen({
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "web", namespace: "shop" },
  spec: { type: "hunter2", externalIPs: ["a"], ports: [{ port: 80, protocol: "TCP" }] },
});

function apply(patch, target = {}) {
  const text = typeof patch === "string" ? patch : JSON.stringify(patch);
  return compilePatches([{ patch: text, target: target ?? undefined, location }])(service);
}

test("removing what is absent, and a patch that rendered to nothing, change nothing", () => {
  expect(apply(["/a", "/a/b", "/spec/ports/7", "/spec/type/x"].map((path) => ({ op: "remove", path })))).toEqual(
    service,
  );
  expect(apply("# not on this cluster\n")).toBe(service);
});

test("a patch without a target applies to the object that it names and to no other", () => {
  expect(apply(`${header}$patch: delete`, null)).toBeUndefined();
  for (const other of ["{name: we.}", "{name: web, namespace: other}", "{name: web}\napiVersion: knative.dev/v1"]) {
    expect(apply(`kind: Service\n$patch: delete\nmetadata: ${other}`, null)).toBe(service);
  }
});

test("a port is merged whether or not both sides spell out its protocol", () => {
  expect(apply(`${header}spec: {ports: [{port: 80, name: http}]}`).spec.ports).toEqual([
    { port: 80, protocol: "TCP", name: "http" },
  ]);
});

test("$patch: replace works on an item and on a list that has no merge key", () => {
  const spec = "{ports: [{port: 80, $patch: replace}], externalIPs: [{$patch: replace}, b]}";

  expect(apply(`${header}spec: ${spec}`).spec).toEqual({ type: "hunter2", ports: [{ port: 80 }], externalIPs: ["b"] });
});

test.each([
  ["- {op: add, path: /a, value: hunter2}", null, "a JSON patch needs a target"],
  ["- {op: hunter2, path: /a}", {}, "operation 1 needs an op"],
  ["- {op: add, path: /a}", {}, "needs a value"],
  ["- {op: remove, path: spec}", {}, "must be a JSON Pointer"],
  ["- {op: add, path: /a/b, value: hunter2}", {}, "applied to Service shop/web: operation 1 (add /a/b): the parent"],
  ["- {op: replace, path: /spec/ports/1, value: hunter2}", {}, "no such position"],
  ["- {op: test, path: /spec/type, value: hunter22}", {}, "holds something else"],
  ["- {op: move, from: /spec, path: /spec/x}", {}, "the parent"],
  ["- {op: remove, path: /metadata/name}", {}, "in the result, metadata.name is missing"],
  [Array.from({ length: 120 }, () => ({ op: "copy", from: "/spec", path: "/spec/x" })), {}, "nested too deeply"],
  ["kind: Service\nspec: {type: hunter2}", {}, "needs kind and metadata.name"],
  ['a: "hunter2', {}, "a quote is never closed"],
  ["hunter2", {}, "expected a strategic merge patch"],
  [`${header}---\n${header}`, {}, "several documents"],
  [`${header}spec: {$patch: hunter2}`, {}, "$patch in spec must be"],
  [`${header}spec: {$retainKeys: [hunter2]}`, {}, "$retainKeys is not supported"],
  [`${header}spec: {ports: hunter2}`, {}, "spec.ports is a list in the object, but a scalar"],
  [`${header}spec: {ports: [{name: hunter2}]}`, {}, "spec.ports[0] needs port"],
  [header, { name: "(" }, "target.name is not a valid regular expression"],
  [header, { labelSelector: "a b" }, "target.labelSelector is not a valid selector"],
])("bad patch %# is refused by its location and cause, without any value", (patch, target, cause) => {
  const failure = (message) => expect.objectContaining({ reason: "PatchInvalid", message });

  expect(() => apply(patch, target)).toThrow(failure(expect.stringContaining(cause)));
  expect(() => apply(patch, target)).toThrow(failure(expect.stringMatching(/^spec\.patches\[0\](?!.*hunter2)/)));
});

test("__proto__ and constructor are keys like any other", () => {
  for (const path of ["/__proto__/polluted", "/constructor/prototype/polluted"]) {
    expect(() => apply([{ op: "add", path, value: 1 }])).toThrow("does not exist");
  }
  const added = apply([{ op: "add", path: "/spec/__proto__", value: { polluted: 1 } }]);
  const merged = apply(`${header}spec: {__proto__: {polluted: 1}}`);

  expect(JSON.stringify([added, merged]).match(/"__proto__":\{"polluted":1\}/g)).toHaveLength(2);
  expect([{}.polluted, added.spec.polluted, merged.spec.polluted]).toEqual([undefined, undefined, undefined]);
});

test("any patch either applies to a frozen object or is PatchInvalid", () => {
  const token = fc.constantFrom("spec", "ports", "metadata", "name", "port", "0", "-", "-1", "__proto__", "$patch");
  const path = fc.array(token, { maxLength: 4 }).map((tokens) => tokens.map((each) => `/${each}`).join(""));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 80, "delete", "replace"),
      fc.array(tie("value"), { maxLength: 2 }),
      fc.dictionary(token, tie("value"), { maxKeys: 3 }),
    ),
  }));
  const op = fc.constantFrom("add", "remove", "replace", "move", "copy", "test");
  const patch = fc.oneof(
    fc.array(fc.record({ op, path, from: path, value }), { maxLength: 3 }),
    value.map((spec) => ({ kind: "Service", metadata: { name: "web" }, spec })),
  );
  const outcome = (each) => {
    try {
      return apply(each).kind;
    } catch (error) {
      return error.reason;
    }
  };

  fc.assert(
    fc.property(patch, (each) => {
      expect(["Service", "PatchInvalid"]).toContain(outcome(each));
    }),
    { seed: 4, numRuns: 1000 },
  );
});

test("a target's expressions match whole names", () => {
  const targets = [undefined, { name: "w.*", kind: "Pod|Service" }, { name: "we" }, { name: "w|b" }, { group: "apps" }];

  expect(targets.map((target) => compileTarget(target)(service))).toEqual([true, true, false, false, false]);
});

test("reads a patchesFrom key, and refuses one that is a bare patch or has a misspelt target", () => {
  const parse = (text) => () => parsePatchDocument(text, location);

  expect(parse("patch: |\n  []\ntarget: {kind: Pod}")()).toEqual({ patch: "[]\n", target: { kind: "Pod" }, location });
  expect(parse('{"patch": "x", "target": null}')()).toEqual({ patch: "x", location });
  expect(parse(header)).toThrow('under "patch: |"');
  expect(parse("patch: x\ntarget: {knd: Pod}")).toThrow("unknown field target.knd");
  expect(parse("patch: x\ntarget: Pod")).toThrow("target must be a mapping");
});

test("null removes a label, with a target too", () => {
  const patches = ["{a: b, c: d}", "{a: null}"].map((labels) => ({
    patch: `kind: Service\nmetadata: {name: any, labels: ${labels}}`,
    target: {},
    location,
  }));

  expect(compilePatches(patches)(service).metadata.labels).toEqual({ c: "d" });
});
