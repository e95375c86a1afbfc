import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { digestOf, digestOfParts } from "../../../src/api/digest.ts";
import { annotations } from "../../../src/api/labels.ts";
import { inRevisionWorker } from "../../../src/revision/profile-jobs.ts";
import { revisionDigest } from "../../../src/revision/revision.ts";
import { blobOf } from "../../support/content-server.ts";
import { cluster, gather, newRenderer, ref, revisionOf, source } from "./fixtures.ts";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const keys = (count, make) => Object.fromEntries(times(count, (index) => [`k${index}`, make(index)]));
const object = (name, value = "a") =>
  `---\napiVersion: v1\nkind: A\nmetadata:\n  name: ${name}\ndata:\n  v: ${value}\n`;
const plain = (files, marks = {}) => ({ "ConfigMap/shared/a": source(files, marks) });
const template = (files) => plain(files, { [annotations.template]: "" });
const spec = { policyRefs: [ref("a")] };
const many = plain({ k: times(3000, (index) => object(`o${index}`)).join("") });
const patched = (...patches) => ({
  ...spec,
  patches: patches.map((each) => ({ patch: JSON.stringify(each, null, 1), target: { kind: "A" } })),
});
const doubling = (count) => times(count, (index) => ({ op: "copy", from: "/data", path: `/data/${index}` }));
const chart = (index, fields = {}) => ({
  repositoryURL: "https://charts.example",
  chartName: "c",
  chartVersion: "1.0.0",
  releaseName: `r${index}`,
  releaseNamespace: "n",
  ...fields,
});
const MEGABYTE = "x".repeat(1e6);
const TEXT = "16,777,216 characters of text";

test.each([
  [
    "keys that each print much",
    () => [spec, template(keys(100, (n) => object(`o${n}`, '{{ repeat 15000000 "x" }}')))],
    `key "k1": .*${TEXT}`,
  ],
  [
    "keys that each loop long",
    () => [spec, template(keys(100, () => "{{ range 900000 }}{{ end }}"))],
    "key .*5,000,000 template steps",
  ],
  [
    "one key that loops for ever",
    () => [spec, template({ k: "{{ range 999999999 }}{{ end }}" })],
    'key "k", line 1.*1000000 steps',
  ],
  ["a flood of actions", () => [spec, template({ k: "{{1}}".repeat(100_001) })], 'key "k": .*100,000 template actions'],
  [
    "many references",
    () => [{ policyRefs: times(20, () => ref("a")) }, plain({ k: object("o", MEGABYTE) })],
    `shared/a.*${TEXT}`,
  ],
  [
    "many values",
    () => [{ policyRefs: times(60, () => ref("a")) }, plain({ k: object("o", `[${"1,".repeat(20_000)}]`) })],
    "shared/a.*1,000,000 keys and values",
  ],
  [
    "the values of many charts",
    () => [{ helmCharts: times(20, (n) => chart(n, { valuesFrom: [ref("a")] })) }, plain({ k: `a: ${MEGABYTE}` })],
    `shared/a.*${TEXT}`,
  ],
  [
    "a patch on many charts",
    () => [{ ...patched([{ op: "add", path: "/a", value: MEGABYTE }]), helmCharts: times(30, chart) }, plain({})],
    "helmCharts\\[25\\]: .*characters when rendered",
  ],
  [
    "a patch that doubles 17 times",
    () => [patched(doubling(17)), many],
    "patches\\[0\\], applied to A o0: .*100,000 keys and values",
  ],
  [
    "17 patches that double once",
    () => [patched(...doubling(17).map((step) => [step])), many],
    "patches\\[\\d+\\].*copies too much",
  ],
  [
    "a patch that is small on one object",
    () => [patched(doubling(10)), many],
    "shared/a.*1,500,000 keys and values when rendered",
  ],
  [
    "a large value patched into every object",
    () => [patched([{ op: "add", path: "/a", value: MEGABYTE }]), many],
    "shared/a.*characters when rendered",
  ],
  [
    "a large annotation on every object",
    () => [{ ...spec, extraAnnotations: { a: MEGABYTE } }, many],
    "shared/a.*characters when rendered",
  ],
  [
    "many patches on many objects",
    () => [{ ...spec, patches: times(1000, () => ({ patch: "[]", target: { kind: "B" } })) }, many],
    "patches.*50,000,000 steps of patching",
  ],
  [
    "many files",
    () => [{ policyRefs: times(30, () => ref("a")) }, plain(keys(1000, () => ""))],
    "shared/a.*20,000 files",
  ],
  [
    "many template resources",
    () => [
      { templateResourceRefs: times(20, (n) => ({ identifier: `r${n}`, resource: ref("a") })) },
      { "ConfigMap/shared/a": { metadata: {}, data: { a: MEGABYTE } } },
    ],
    `templateResourceRefs\\[16\\]: .*${TEXT}`,
  ],
  [
    "a small archive",
    () => [
      { policyRefs: [ref("a", { kind: "Bucket" })] },
      { "Bucket/shared/a": { ...source({}), blob: blobOf(keys(20, () => MEGABYTE)) } },
    ],
    "Bucket shared/a: .*16 MiB",
  ],
  [
    "many sources",
    () => [
      { policyRefs: times(70, (n) => ref(`k${n}`)) },
      new Proxy({}, { get: () => ({ digest: "d", annotations: {}, files: { k: MEGABYTE } }) }),
    ],
    "shared/k67: .*characters of sources",
  ],
])("%s: TooLarge names the source and the limit", async (_, make, message) => {
  await expect(revisionOf(...make())).rejects.toMatchObject({
    reason: "TooLarge",
    message: expect.stringMatching(message),
  });
});

test("what scripts and Kustomize print counts towards the same limit, and so does the time of scripts", async () => {
  const scripts = plain(keys(20, String), { [annotations.lua]: "" });
  const printing = { lua: async () => ({ resources: MEGABYTE }) };
  const slow = { lua: async (_source, _input, meter) => (meter(1900), { resources: "" }) };
  const builds = { kustomizationRefs: times(20, () => ref("a")) };
  const renderer = newRenderer({ kustomize: { build: async () => MEGABYTE } });

  await expect(revisionOf(spec, scripts, { renderer: newRenderer({ scripts: printing }) })).rejects.toThrow(TEXT);
  await expect(revisionOf(spec, scripts, { renderer: newRenderer({ scripts: slow }) })).rejects.toThrow(
    "30 seconds of Lua",
  );
  await expect(revisionOf(builds, { "ConfigMap/shared/a/archive": source({}) }, { renderer })).rejects.toThrow(TEXT);
});

/** Renders for clusters side by side, and counts the jobs that this takes. */
function watched() {
  const worker = vi.fn(inRevisionWorker);
  const renderer = newRenderer({}, worker);
  const on = (content, things, clusters) =>
    Promise.all(
      clusters.map((each) =>
        revisionOf(content, things, { renderer, on: each }).then(
          () => "ok",
          ({ reason }) => reason,
        ),
      ),
    );
  return { on, worker, count: (job) => worker.mock.calls.filter(([name]) => name === job).length };
}

const fleet = times(30, (index) => cluster(`c${index}`));
const FLOOD = '{{ repeat 15000000 "x" }}';

test("a template that is too large is run once for the fleet, though it prints each cluster's name", async () => {
  const { on, worker, count } = watched();
  const things = template(keys(3, (n) => object(`{{ .Cluster.metadata.name | lower }}-${n}`, FLOOD)));

  expect(new Set(await on(spec, things, fleet))).toEqual(new Set(["TooLarge"]));
  expect(count("expandAll")).toBe(1);
  worker.mockClear();
  expect(new Set(await on(spec, things, fleet))).toEqual(new Set(["TooLarge"]));
  expect(worker).not.toHaveBeenCalled();
});

test("so is a patch that is too large, on objects that differ between clusters", async () => {
  const { on, count } = watched();
  const things = template({ k: object("{{ .ClusterName }}") });

  expect(new Set(await on(patched(doubling(17)), things, fleet))).toEqual(new Set(["TooLarge"]));
  expect(count("render")).toBe(1);
});

test.each([
  `{{ if eq .ClusterName "big" }}${FLOOD}${FLOOD}{{ end }}`,
  `{{ $c := .Cluster }}{{ if eq $c.metadata.name "big" }}${FLOOD}${FLOOD}{{ end }}`,
  `{{ define "a" }}{{ if eq .ClusterName "big" }}${FLOOD}${FLOOD}{{ end }}{{ end }}{{ template "a" . }}`,
  `{{ with 1 }}{{ if eq $.ClusterName "big" }}${FLOOD}${FLOOD}{{ end }}{{ end }}`,
  '{{ repeat (mul 200000 (len .Cluster.metadata.labels.note) | int) "x" }}',
  "{{ range 100000 }}{{ $.Cluster.metadata.labels.note }}{{ end }}",
])("%s is too large only for the cluster that makes it so", async (text) => {
  const clusters = [cluster("big", { labels: { note: "x".repeat(200) } }), cluster("lea", { labels: { note: "x" } })];

  expect(await watched().on(spec, template({ k: object("o", `a${text}`) }), clusters)).toEqual(["TooLarge", "ok"]);
});

test("a cluster's own source is too large for it alone", async () => {
  const things = {
    "ConfigMap/east/a": source({ k: object("o") }),
    "ConfigMap/west/a": source({ k: object("o", MEGABYTE) }),
  };
  const own = { ...patched(doubling(3)), policyRefs: [ref("a", { namespace: undefined })] };

  expect(await watched().on(own, things, [cluster("a", { namespace: "west" }), cluster("b")])).toEqual([
    "TooLarge",
    "ok",
  ]);
});

test("gathering needs no worker without templates, nor with them while the cluster stays as it is", async () => {
  const worker = vi.fn(inRevisionWorker);
  const renderer = newRenderer({}, worker);

  await gather(spec, plain({ k: object("o") }), { renderer });
  expect(worker).not.toHaveBeenCalled();
  for (let round = 0; round < 3; round++)
    await gather(spec, template(keys(5, () => "{{ .ClusterName }}")), { renderer });
  expect(worker).toHaveBeenCalledTimes(1);
});

test("clusters share the objects that are the same for them, even from one key", async () => {
  const renderer = newRenderer();
  const things = template({ k: object("same") + object("{{ .ClusterName }}") });

  const [one, other] = await Promise.all(fleet.slice(0, 2).map((on) => revisionOf(spec, things, { renderer, on })));

  expect(one.objects[0].manifest).toBe(other.objects[0].manifest);
  expect(other.objects[1]).toMatchObject({
    manifest: { metadata: { name: "c1" } },
    location: 'ConfigMap shared/a, key "k", line 9',
  });
});

test("the digest from the worker is the one that the stored revision is checked against", async () => {
  const renderer = newRenderer();
  const content = { ...patched(doubling(2)), helmCharts: [chart(0, { values: "b: [1, null]\n10: é\n9: -0.0" })] };
  const inputs = await gather(content, many, { renderer });

  const { digest, revision } = await renderer.render(inputs, { key: "" });

  expect(digest).toBe(revisionDigest(revision));
  fc.assert(
    fc.property(fc.jsonValue(), (value) => digestOfParts(value, new Map()) === digestOf(value)),
    { seed: 1 },
  );
});
