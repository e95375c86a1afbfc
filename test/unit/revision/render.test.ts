import { expect, test } from "vitest";
import { annotations } from "../../../src/api/labels.ts";
import { MAX_OBJECTS } from "../../../src/revision/worker/render.ts";
import { revisionDigest, secrecyOf } from "../../../src/revision/revision.ts";
import { ref, revisionOf, source } from "./fixtures.ts";

const manifest = (kind, name, metadata = {}, apiVersion = "v1") =>
  `${JSON.stringify({ apiVersion, kind, metadata: { name, ...metadata } })}\n`;
const failure = (reason, message) => expect.objectContaining({ reason, message: expect.stringContaining(message) });

function render(files, { ownershipKeys, kind = "ConfigMap", ...fields } = {}) {
  return revisionOf(
    { policyRefs: [ref("a", { kind, ...fields })] },
    { [`${kind}/shared/a`]: source(files, ownershipKeys) },
  );
}

test("Namespaces and CRDs come first, and the rest by key and then as written", async () => {
  const { objects } = await render({
    z: manifest("Pod", "e") + manifest("CustomResourceDefinition", "b") + manifest("Namespace", "a"),
    y: manifest("Service", "c") + manifest("Pod", "d"),
  });

  expect(objects.map((each) => each.manifest.metadata.name)).toEqual(["a", "b", "c", "d", "e"]);
  expect(objects[0].location).toBe('ConfigMap shared/a, key "z", line 3');
});

test("an object may be repeated, but not defined in two ways", async () => {
  const pod = manifest("Pod", "a");

  expect((await render({ x: pod, y: pod, z: manifest("Pod", "a", {}, "example.com/v1") })).objects).toHaveLength(2);
  await expect(render({ x: pod, y: manifest("Pod", "a", { labels: { a: "b" } }) })).rejects.toThrow(
    failure("ManifestInvalid", 'key "y", line 1: Pod a is defined differently in ConfigMap shared/a, key "x"'),
  );
});

test("options on the reference, the source and the manifest reach the object", async () => {
  const options = {
    force: true,
    skipNamespaceCreation: true,
    ownershipKeys: { [annotations.subresources]: "status, scale" },
  };
  const forced = manifest("Pod", "a", { annotations: { [annotations.forceRecreate]: "" } });

  expect((await render({ x: manifest("Pod", "a") }, options)).objects).toMatchObject([
    { force: true, skipNamespaceCreation: true, subresources: ["status", "scale"] },
  ]);
  expect((await render({ x: forced + manifest("Pod", "b") })).objects.map(({ force }) => force)).toEqual([
    true,
    undefined,
  ]);
});

test("one broken key fails the whole revision", async () => {
  await expect(render({ x: manifest("Pod", "a"), y: "oops" })).rejects.toThrow(
    failure("ManifestInvalid", 'key "y", line 1'),
  );
});

test("more objects than a summary can list are refused", async () => {
  const pods = Array.from({ length: MAX_OBJECTS + 1 }, (_, index) => manifest("Pod", `p${index}`));

  await expect(render({ x: pods.join("") })).rejects.toThrow(failure("TooLarge", `the limit is ${MAX_OBJECTS}`));
});

test("a profile with references has the Resources feature even when they hold nothing", async () => {
  expect((await render({})).features).toEqual(["Resources"]);
  expect(await revisionOf({}, {})).toEqual({ features: [], objects: [] });
});

test("a revision's digest never changes with an upgrade, a comment or a change of format", async () => {
  const pinned = "v1-d301b11585646797e11c3881fb2b0d9a0f1581dd";

  expect(revisionDigest(await render({ x: manifest("Pod", "a") }))).toBe(pinned);
  expect(
    revisionDigest(await render({ y: "# note\nkind: Pod\napiVersion: v1\nmetadata: {name: a}" }, { force: false })),
  ).toBe(pinned);
  expect(revisionDigest(await render({ x: manifest("Pod", "b") }))).not.toBe(pinned);
});

test("Secrets, and anything that came from one, are sensitive", async () => {
  const files = { x: manifest("Secret", "a") + manifest("Pod", "a") };

  expect((await render(files)).objects.map(secrecyOf)).toEqual(["all", []]);
  expect((await render(files, { kind: "Secret" })).objects.map(secrecyOf)).toEqual(["all", "all"]);
});

test("patches apply in order, inline ones first, and extra labels come last", async () => {
  const label = (value) => `[{op: add, path: /metadata/labels, value: {a: ${value}, b: ${value}}}]`;
  const spec = {
    policyRefs: [ref("a")],
    patches: [{ patch: label("inline"), target: { kind: "Pod" } }, { patch: "{{ if false }}x{{ end }}" }],
    patchesFrom: [ref("p")],
    extraLabels: { b: "extra" },
  };
  const document = JSON.stringify({ patch: label("'{{ .Cluster.metadata.name }}'"), target: { name: "two" } });

  const { objects } = await revisionOf(spec, {
    "ConfigMap/shared/a": source({ x: manifest("Pod", "one") + manifest("Pod", "two") }),
    "ConfigMap/shared/p": source({ x: document }, { [annotations.template]: "" }),
  });

  expect(objects.map((each) => each.manifest.metadata.labels)).toEqual([
    { a: "inline", b: "extra" },
    { a: "oslo", b: "extra" },
  ]);
});

test("a key that held objects may be removed or commented out, but not left blank", async () => {
  const spec = { policyRefs: [ref("a")] };
  const after = async (files) => {
    const previous = await render({ x: manifest("Pod", "a"), spare: "" });
    return revisionOf(spec, { "ConfigMap/shared/a": source(files) }, { previous });
  };

  await expect(after({ x: " \r\n" })).rejects.toThrow(
    failure("SourceInvalid", 'key "x" held objects and is now blank'),
  );
  expect((await after({ x: "# nothing for now", spare: "" })).objects).toEqual([]);
  expect((await after({})).objects).toEqual([]);
});
