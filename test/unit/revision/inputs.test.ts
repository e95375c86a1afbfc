import { expect, test } from "vitest";
import { annotations } from "../../../src/api/labels.ts";
import { secrecyOf } from "../../../src/revision/revision.ts";
import { cluster, gather, newRenderer, profile, reader, ref, revisionOf, source } from "./fixtures.ts";

const settings = (value) => `{apiVersion: v1, kind: ConfigMap, metadata: {name: s}, data: {value: "${value}"}}`;
const template = (value) => ({
  "ConfigMap/shared/a": source({ key: settings(value) }, { [annotations.template]: "" }),
});
const valueIn = ({ objects }) => objects[0].manifest.data.value;
const spec = { policyRefs: [ref("a")] };

test("sources edited or created after a rollout began do not reach its clusters", async () => {
  const [before, after] = [source({ key: "before" }), source({ key: "after" })];
  const sources = { "ConfigMap/shared/a": before, "ConfigMap/shared/b": null };
  const version = { profile, spec: { policyRefs: [ref("a"), ref("b", { optional: true })] }, sources };
  const { read, reads } = reader({ "ConfigMap/shared/a": after, "ConfigMap/shared/b": after });

  const inputs = await newRenderer().gather({ digest: "", version }, cluster(), read);

  expect(inputs.manifests.map((each) => each.source)).toEqual([before]);
  expect(reads).toEqual([]);
});

test("a reference without a namespace, or with a templated name, is read for each cluster and fails for it alone", async () => {
  const local = { policyRefs: [ref("for-{{ .ClusterName }}", { namespace: undefined })] };
  const things = { "ConfigMap/east/for-oslo": source({ key: settings("mine") }) };

  expect(valueIn(await revisionOf(local, things))).toBe("mine");
  await expect(gather(local, things, { on: cluster("lima") })).rejects.toThrow(
    "ConfigMap east/for-lima does not exist",
  );
});

test("only what a template reads is an input, so clusters that agree on it share a rendering", async () => {
  const digestFor = async (on) => (await gather(spec, template("{{ .Cluster.metadata.labels.env }}"), { on })).digest;
  const prod = await digestFor(cluster("oslo", { labels: { env: "prod" } }));

  expect(await digestFor(cluster("lima", { labels: { env: "prod", x: "y" }, status: { beat: 2 } }))).toBe(prod);
  expect(await digestFor(cluster("oslo", { labels: { env: "test" } }))).not.toBe(prod);
  await expect(digestFor(cluster())).rejects.toThrow(/ConfigMap shared\/a, key "key", line 1, column \d+: .*env/);
});

test("a generated password is each cluster's own, and outlives a change to the profile", async () => {
  const things = template("{{ randAlphaNum 20 }}");
  const renderer = newRenderer();
  const previous = await revisionOf(spec, things, { renderer });

  expect(valueIn(await revisionOf(spec, things, { renderer, on: cluster("lima") }))).not.toBe(valueIn(previous));
  expect((await gather(spec, things)).digest).toBe((await gather(spec, things)).digest);
  expect(valueIn(await revisionOf({ ...spec, extraLabels: { a: "b" } }, things, { previous }))).toBe(valueIn(previous));
});

test("a password generated in Kustomize's output is each cluster's own too", async () => {
  const overlay = { kustomizationRefs: [ref("a", { values: { any: "value" } })] };
  const things = { "ConfigMap/shared/a/archive": source({}) };
  const kustomize = { build: async () => settings("{{ randAlphaNum 20 }}") };
  const valuesFor = (renderer, ...all) =>
    Promise.all(all.map(async (options) => valueIn(await revisionOf(overlay, things, { renderer, ...options }))));
  const lima = { on: cluster("lima") };
  const previous = await revisionOf(overlay, things, { ...lima, renderer: newRenderer({ kustomize }) });

  const [first, second, again] = await valuesFor(newRenderer({ kustomize }), {}, { ...lima, previous }, {});

  expect(second).toBe(valueIn(previous));
  expect(first).not.toBe(second);
  expect(again).toBe(first);
});

test.each(["{{ .missing }}", "{{ unclosed"])(
  "%s is blamed on its own source, though another holds it too",
  async (text) => {
    const renderer = newRenderer();
    const same = template(text)["ConfigMap/shared/a"];

    for (const name of ["a", "b"]) {
      await expect(
        gather({ policyRefs: [ref(name)] }, { [`ConfigMap/shared/${name}`]: same }, { renderer }),
      ).rejects.toThrow(`ConfigMap shared/${name}, key "key", line 1`);
    }
  },
);

test.each([
  [{}, "apiVersion data kind metadata status"],
  [{ ignoreStatusChanges: true }, "apiVersion data kind metadata"],
  [{ ignoreStatusChanges: true, watchFields: ["status.phase"] }, "apiVersion kind metadata status"],
])("a template resource with %j shows %s, and makes the result sensitive if it is a Secret", async (options, keys) => {
  const resource = { apiVersion: "v1", kind: "Secret", name: "s" };
  const things = {
    ...template("{{ keys .MgmtResources.r | sortAlpha | join ` ` }}"),
    "Secret/east/s": { apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, data: {}, status: { phase: "x" } },
  };

  const revision = await revisionOf(
    { ...spec, templateResourceRefs: [{ identifier: "r", resource, ...options }] },
    things,
  );

  expect(valueIn(revision)).toBe(keys);
  expect(revision.objects.map(secrecyOf)).toEqual([expect.arrayContaining([keys])]);
});

test("a missing template resource is an error unless it is optional", async () => {
  const entry = { identifier: "r", resource: { apiVersion: "v1", kind: "ConfigMap", name: "s" } };
  const things = template("{{ len .MgmtResources }}");

  await expect(gather({ ...spec, templateResourceRefs: [entry] }, things)).rejects.toThrow(
    "ConfigMap east/s does not exist",
  );
  expect(valueIn(await revisionOf({ ...spec, templateResourceRefs: [{ ...entry, optional: true }] }, things))).toBe(
    "0",
  );
});

test("a rendered name cannot lead into another namespace", async () => {
  const escaping = { policyRefs: [ref("{{ `../../other/configmaps/a` }}")] };

  await expect(gather(escaping, {})).rejects.toMatchObject({ reason: "InvalidSpec" });
});
