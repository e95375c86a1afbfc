import { inspect } from "node:util";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ReconcileError } from "../../../src/api/failure.ts";
import { parseManifests } from "../../../src/render/manifests.ts";

const object = (name, metadata = {}) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...metadata } });
const yaml = (name) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
const json = JSON.stringify;
const read = (text) => parseManifests(text, "file").map(({ manifest }) => manifest);
const failure = (reason, message) => expect.objectContaining({ reason, message: expect.stringMatching(message) });

describe("bundles", () => {
  const [a, b] = [object("a"), object("b")];
  const list = (items, kind = "List") => ({ apiVersion: "v1", kind, metadata: { resourceVersion: "" }, items });

  test.each([
    ["YAML documents", `---\n${yaml("a")}--- # next\n# only a note\n---\nnull\n---\n${yaml("b")}---\n`],
    ["files from Windows, joined", `\uFEFF${yaml("a")}---\n\uFEFF${yaml("b")}`.replaceAll("\n", "\r\n")],
    ["a JSON stream", `${json(a, null, "\t")}\n${json(b)}`],
    ["JSON and then YAML", `${json(a)}\n---\n${yaml("b")}`],
    ["a JSON array", json([a, b])],
    ["a YAML sequence", `- ${json(a)}\n- ${json(b)}`],
    ["nested Lists", json(list([a, list([list([]), b])]))],
    ["a typed list from the API server", json(list([{ metadata: a.metadata }, b], "ConfigMapList"))],
    ["a sequence of strings", json([yaml("a"), "", json(b)])],
  ])("reads %s", (_, text) => {
    expect(read(text)).toStrictEqual([a, b]);
  });

  test.each(["", "# note\n---\n---\n", "[]", json(list([])), json(list(null))])("%j holds no objects", (text) => {
    expect(read(text)).toEqual([]);
  });

  test("a named object whose kind ends in List is not taken apart", () => {
    const allowList = { ...object("a"), kind: "AllowList", items: ["10.0.0.0/8"] };

    expect(read(json(allowList))).toEqual([allowList]);
  });

  test("each object comes with its own line", () => {
    const text = `# note\n${yaml("a")}---\nkind: List\nitems:\n- ${json(b)}\n\n- ${json(b)}\n---\n- ${json(yaml("c"))}`;

    expect(parseManifests(text, "file").map(({ line }) => line)).toEqual([2, 9, 11, 13]);
  });

  test("strings share one budget for aliases", () => {
    const embedded = `${yaml("a")}x: &x [${"1,".repeat(200)}]\nz: [${"*x,".repeat(200)}]`;

    expect(read(json([embedded]))).toHaveLength(1);
    expect(() => read(json([embedded, embedded, embedded]))).toThrow(failure("TooLarge", "aliases expand"));
  });
});

describe("metadata", () => {
  const ownerReferences = [{ apiVersion: "v1", kind: "Pod", name: "p", uid: "u0" }];

  test("an exported object loses what its cluster set, and keeps the rest", () => {
    const kept = { namespace: "web", finalizers: ["example.com/keep"], annotations: { team: "a" } };
    const exported = object("a", {
      ...kept,
      annotations: { team: "a", "kubectl.kubernetes.io/last-applied-configuration": "{}" },
      uid: "u1",
      resourceVersion: "7",
      generation: 2,
      creationTimestamp: "2030-01-01T00:00:00Z",
      deletionTimestamp: "2030-01-02T00:00:00Z",
      deletionGracePeriodSeconds: 0,
      selfLink: "/api/v1",
      managedFields: [{ manager: "kubectl" }],
      ownerReferences,
    });

    expect(read(json({ ...exported, status: { ok: true } }))).toStrictEqual([
      { ...object("a", kept), status: { ok: true } },
    ]);
  });

  test("owners that someone wrote by hand are kept", () => {
    expect(read(json(object("a", { creationTimestamp: null, ownerReferences })))).toStrictEqual([
      object("a", { ownerReferences }),
    ]);
  });

  test("an empty namespace or map is none, and a label without a value is empty", () => {
    expect(read(`${yaml("a")}  namespace: ""\n  annotations:\n  labels:\n    tier:`)).toStrictEqual([
      object("a", { labels: { tier: "" } }),
    ]);
  });

  test.each(["", "~", "null"])("an annotation that says %j is empty, as with kubectl apply --server-side", (value) => {
    expect(read(`${yaml("a")}  annotations:\n    note: ${value}`)).toStrictEqual([
      object("a", { annotations: { note: "" } }),
    ]);
  });

  test("the last of two equal keys wins", () => {
    expect(read(`${yaml("a")}  name: b`)).toEqual([object("b")]);
  });

  test("a name may be anything that some kind allows, and other fields may hold braces", () => {
    const manifest = { ...object("system:Node reader"), data: { alert: "{{ $labels.pod }}" } };

    expect(read(json(manifest))).toEqual([manifest]);
  });
});

describe("errors", () => {
  test.each([
    ["404 page not found", "line 1: expected a Kubernetes object"],
    ["replicas: 3", "line 1: expected a Kubernetes object"],
    ["null", "line 1: expected a Kubernetes object"],
    ["{}", "line 1: expected a Kubernetes object"],
    [`- ${json(object("a"))}\n- 7`, "line 2: expected a Kubernetes object"],
    ["kind: List", "line 1: a List must have a list"],
    ["kind: List\nitems:\n- text", "line 3: expected a Kubernetes object"],
    ["kind: Pod", "line 1: apiVersion is missing"],
    ["apiVersion: v1", "line 1: kind is missing"],
    ["kind: Pod\napiVersion: a/b/v1", "line 2: apiVersion must be a version"],
    ["apiVersion: v1\nkind: Pod\nmetadata: web", "line 3: metadata must be a mapping"],
    ["apiVersion: v1\nkind: Pod\nmetadata:\nname: web", "line 3: metadata.name is missing"],
    ["apiVersion: v1\nkind: Pod\nmetadata:\n  generateName: web-", "line 4: metadata.generateName cannot be used"],
    [yaml("2030"), "line 4: metadata.name must be a string, but reads as a number"],
    [yaml(".."), "line 4: metadata.name cannot be"],
    [yaml("a/b"), "line 4: metadata.name cannot be"],
    [yaml("web-{{ .Cluster.metadata.name }}"), "line 4: metadata.name holds a .* template"],
    [`${yaml("a")}  namespace: Web`, "line 5: metadata.namespace must be at most 63"],
    [`${yaml("a")}  labels: [a]`, "line 5: metadata.labels must be a mapping"],
    [`${yaml("a")}  labels:\n    a: b\n    c: no`, "line 7: a value in metadata.labels .* boolean; put it in quotes"],
    [`${yaml("a")}  annotations:\n    a: {b: c}`, "line 6: a value in metadata.annotations .* not a mapping"],
    [`\n- ${json(yaml("7"))}`, "line 2: in this string, line 4: metadata.name must be a string"],
  ])("%j is refused with its line and cause", (text, message) => {
    expect(() => read(text)).toThrow(failure("ManifestInvalid", `^file, ${message}`));
  });

  test("any text gives manifests or a clean error that does not quote it", () => {
    const secret = "hunter2";
    const ownershipKeys = [
      ..."\n\n \t\0:-?,[]{}&*!|>'\"%#\\`".split(""),
      ": ",
      "- ",
      "\n  ",
      "!!",
      "!<",
      "<<: ",
      "\n---\n",
      "%TAG ",
      "{{",
    ];
    const noise = fc.string({ unit: fc.constantFrom(...ownershipKeys, ...Array(10).fill(secret)), maxLength: 8 });
    const base = fc.constantFrom("", `${yaml(secret)}  labels:\n    ${secret}: ${secret}`, json([object(secret)]));

    const isClean = (text, at, insert) => {
      const cut = at % (text.length + 1);
      try {
        for (const { metadata } of read(text.slice(0, cut) + insert + text.slice(cut))) {
          expect(metadata.name).toBeTypeOf("string");
        }
      } catch (error) {
        expect(error).toBeInstanceOf(ReconcileError);
        expect(error.message).toMatch(/^file, line \d+: /);
        expect(inspect(error, { depth: null })).not.toContain(secret);
      }
    };
    fc.assert(fc.property(base, fc.nat(), noise, isClean), { seed: 3, numRuns: 2000 });
  });
});
