import { expect, test } from "vitest";
import { annotations } from "../../../src/api/labels.ts";
import { compilePatches } from "../../../src/render/patches.ts";
import { withCharts } from "../../../src/revision/profile-version.ts";
import { profile, ref, revisionOf, source } from "./fixtures.ts";

const chart = (fields = {}) => ({
  repositoryURL: "https://charts.example.com",
  repositoryName: "example",
  chartName: "example/web",
  chartVersion: "1.0.0",
  releaseName: "web",
  releaseNamespace: "apps",
  ...fields,
});

test("values merge deeply in the order listed, and chart fields are templates", async () => {
  const entry = chart({
    releaseName: "web-{{ .Cluster.metadata.name }}",
    values: "a: {x: 1, w: 1, z: 1}\nlist: [1, 2]",
    valuesFrom: [ref("first"), ref("second", { kind: "Secret" }), ref("absent", { optional: true })],
  });

  const { releases, features } = await revisionOf(
    { helmCharts: [entry] },
    {
      "ConfigMap/shared/first": source(
        { v: "a: {x: 2, z: {{ .Cluster.metadata.name }} }" },
        { [annotations.template]: "" },
      ),
      "Secret/shared/second": source({ v: "a: {x: null}\nlist: [3]", empty: "" }),
    },
  );

  expect(features).toEqual(["Helm"]);
  expect(releases).toMatchObject([{ name: "web-oslo", chart: { name: "web", version: "1.0.0" }, sensitive: true }]);
  expect(releases[0].values).toEqual({ a: { x: null, w: 1, z: "oslo" }, list: [3] });
});

test.each([
  [[chart({ releaseName: "--post-renderer" })], "spec.helmCharts[0].releaseName"],
  [[chart(), chart()], "release apps/web is already spec.helmCharts[0]"],
  [[chart({ values: "- a" })], "spec.helmCharts[0].values, line 1: values must be a mapping"],
])("a mistake in an entry is named (%#)", async (helmCharts, message) => {
  await expect(revisionOf({ helmCharts }, {})).rejects.toThrow(message);
});

test("a new rollout keeps the last one's exact versions, resolves ranges again, and leaves templates to each cluster", async () => {
  const helmCharts = [chart(), chart({ chartVersion: "^1.0" }), chart({ chartVersion: "{{ .Version }}" })];
  const version = { profile, spec: { helmCharts }, sources: {} };
  const storeAt = (digest) => ({ pin: async (_, earlier) => earlier ?? { digest } });

  const { charts } = await withCharts(version, storeAt("new"), await withCharts(version, storeAt("old")));

  expect(Object.values(charts)).toEqual([{ digest: "old" }, { digest: "new" }]);
});

test("extra labels reach the objects of a chart", async () => {
  const { releases } = await revisionOf({ helmCharts: [chart()], extraLabels: { team: "web" } }, {});
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "a", labels: { app: "a" } } };

  expect(compilePatches(releases[0].patches)(pod)).toEqual({
    ...pod,
    metadata: { name: "a", labels: { app: "a", team: "web" } },
  });
});
