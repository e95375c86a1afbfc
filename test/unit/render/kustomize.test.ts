import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Kustomize } from "../../../src/render/kustomize.ts";
import { confine } from "../../../src/render/kustomize/confine.ts";
import { blobOf } from "../../support/content-server.ts";
import { treeOf } from "../../support/trees.ts";

const plugin = (kind, fields) => `{apiVersion: builtin, kind: ${kind}, metadata: {name: p}, ${fields}}`;
const plugins = [
  plugin("PatchTransformer", "path: REF"),
  plugin("PatchTransformer", "PATH: REF"),
  plugin("PatchJson6902Transformer", "path: REF"),
  plugin("PatchStrategicMergeTransformer", "paths: [REF]"),
  plugin("ReplacementTransformer", "replacements: [{path: REF}]"),
  plugin("ValueAddTransformer", "targetFilePath: REF"),
  plugin("ConfigMapGenerator", "files: [REF]"),
  plugin("SecretGenerator", "envs: [REF]"),
];
const lists = "resources Resources bases components crds configurations patchesStrategicMerge generators validators";
const places = [
  ...lists.split(" ").map((field) => `${field}: [REF]`),
  ...["patches", "patchesJson6902", "replacements"].map((field) => `${field}: [{path: REF}]`),
  ...["files: [REF]", "files: [key=REF]", "envs: [REF]", "env: REF"].map((field) => `secretGenerator: [{${field}}]`),
  "configMapGenerator: [{<<: {files: [REF]}}]",
  "openapi: {path: REF}",
  ...plugins.map((text) => `transformers: ["${text}"]`),
];

const check =
  (files, ...rest) =>
  () =>
    confine(treeOf(files), ...rest);

test.each(places)("a base cannot leave the archive or fetch through %s", (place) => {
  const through = (reference) =>
    check({ "kustomization.yaml": "resources: [base]", "base/Kustomization": place.replace("REF", reference) });

  for (const path of ["../../x", "/x", "a/../../../base/x"]) expect(through(path)).toThrow("leads outside the archive");
  expect(through("HTTPS://example.invalid/x")).toThrow("is remote");
});

test.each(["github.com/a/b", "git@example.invalid:a/b", "git::a/b", "file:///a", "ssh://example.invalid/a"])(
  "%s is remote even if the archive has a directory of that name",
  (base) => {
    const files = { "kustomization.yaml": `resources: ["${base}"]`, [`${base}/kustomization.yaml`]: "{}" };

    expect(check(files)).toThrow("kustomization.yaml: resources[0] is remote");
  },
);

test("a plugin's paths count from the kustomization that runs it, which is where Kustomize looks", () => {
  const files = { "kustomization.yaml": "transformers: [a]", "a/kustomization.yaml": "resources: [p.yaml]", x: "" };

  expect(check({ ...files, "a/p.yaml": plugin("PatchTransformer", "path: ../x") })).toThrow("leads outside");
  expect(check({ ...files, "a/kustomization.yaml": "patches: []" })).toThrow("patches cannot be used where plugin");
});

test.each([
  ["helmCharts: [{name: a}]", "inflates a Helm chart"],
  [`generators: ["${plugin("HelmChartInflationGenerator", "name: a")}"]`, "inflates a Helm chart"],
  ['transformers: ["{apiVersion: example.com/v1, kind: PatchTransformer}"]', "not built into Kustomize"],
  ['transformers: ["{apiVersion: builtin, kind: List, items: []}"]', "not built into Kustomize"],
  ["reſources: [x]", "is not a known field"],
  ["resources: x", "resources must be a list"],
  ["crds: [1]", "crds[0] must be a path"],
  ["resources: [gone]", "names gone, which is not in the archive"],
  ["a: 1\n---\nb: 2", "must hold one mapping"],
  ["resources: [", "kustomization.yaml, line"],
])("refuses %j", (kustomization, cause) => {
  expect(check({ "kustomization.yaml": kustomization })).toThrow(cause);
});

test("the profile's own path and components cannot leave the archive either", () => {
  const files = { "kustomization.yaml": "{}" };

  expect(check(files, "a/../..")).toThrow("path leads outside the archive");
  expect(check(files, "", ["../c"])).toThrow("components[0] leads outside the archive");
});

test("refuses a resource whose aliases would fill memory", () => {
  const levels = Array.from({ length: 30 }, (_, n) => `k${n + 1}: &a${n + 1} [*a${n}, *a${n}]`);

  expect(check({ "kustomization.yaml": "resources: [r]", r: ["k: &a0 x", ...levels].join("\n") })).toThrow("aliases");
});

test("only the files that a build reaches are written out, even when bases form a cycle", () => {
  const files = { "./a/kustomization.yaml": "resources: [../b/]", "b/kustomization.yml": "bases: [../a]", "../x": "" };

  expect([...check(files, "/a/")().files.keys()]).toEqual(["a/kustomization.yaml", "b/kustomization.yml"]);
});

/** A builder whose binary is a script that notes each start. */
async function scripted(script, limits) {
  const directory = await mkdtemp(join(tmpdir(), "kustomize-test-"));
  onTestFinished(() => rm(directory, { recursive: true, force: true }));
  const binary = join(directory, "kustomize");
  const install = (text) => writeFile(binary, `#!/bin/sh\necho >> "$0.starts"\n${text}`, { mode: 0o755 });
  if (script) await install(script);
  const kustomize = new Kustomize(binary, limits);
  const blob = blobOf({ "kustomization.yaml": "{}" });
  return {
    install,
    starts: async () => (await readFile(`${binary}.starts`)).length,
    build: (request) => kustomize.build({ digest: "d", origin: "one", blob, ...request }).catch((error) => error),
  };
}

test("builds each input once, however many ask, and one caller's broken source fails no other", async () => {
  const { build, starts } = await scripted("echo built");
  const broken = btoa("no archive");

  expect(await Promise.all([build({ blob: broken }), build(), build()])).toEqual([
    expect.objectContaining({ reason: "SourceInvalid" }),
    "built\n",
    "built\n",
  ]);
  expect(await build({ blob: broken })).toBe("built\n");
  expect(await starts()).toBe(1);
  await build({ digest: "other" });
  expect(await starts()).toBe(2);
});

test("remembers a failed build, tells each origin in its own name, and quotes nothing of a Secret", async () => {
  const { build, starts } = await scripted("echo 'Error: hunter2' >&2; exit 1");
  const blob = blobOf({ "secret.env": "password=hunter2" });

  expect(await build()).toMatchObject({ reason: "KustomizeFailed", message: "one: kustomize build failed: hunter2" });
  expect((await build({ origin: "two", sensitive: true, blob })).message).toBe("two: kustomize build failed: ***");
  expect(await starts()).toBe(1);
});

test("a missing binary, a crash and a timeout can be retried; too much output cannot", async () => {
  const { build, install } = await scripted(undefined, { outputBytes: 100 });
  const slow = await scripted("sleep 600", { timeoutMs: 50 });

  expect(await slow.build()).toMatchObject({ reason: "InternalError", message: expect.stringContaining("within") });
  expect(await build()).toMatchObject({ reason: "InternalError", message: expect.stringContaining("was not found") });
  await install("exit 2");
  expect(await build()).toMatchObject({ reason: "InternalError", message: expect.stringContaining("crashed") });
  await install("yes");
  expect(await build()).toMatchObject({ reason: "TooLarge", message: expect.stringContaining("100 bytes") });
});

test("a resource whose text is damaged is refused by name, and one in UTF-16 is not", () => {
  const withResource = (bytes) => () =>
    confine(
      new Map([
        ["kustomization.yaml", Buffer.from("resources: [a.yaml]")],
        ["a.yaml", bytes],
      ]),
      ".",
    );

  expect(withResource(Buffer.from("city: Zürich", "latin1"))).toThrow("a.yaml: line 1 is not valid UTF-8");
  expect(withResource(Buffer.from("\uFEFFcity: Zürich", "utf16le"))).not.toThrow();
});

test("resources that are too large together are refused before Kustomize starts", async () => {
  const { build, starts } = await scripted("echo built");
  const text = `a: ${"x".repeat(9e6)}`;
  const blob = blobOf({ "kustomization.yaml": "resources: [a.yaml, b.yaml]", "a.yaml": text, "b.yaml": text });

  expect(await build({ blob })).toMatchObject({
    reason: "TooLarge",
    message: expect.stringMatching(/^one: b.yaml: .*limit/),
  });
  await expect(starts()).rejects.toThrow("ENOENT");
});
