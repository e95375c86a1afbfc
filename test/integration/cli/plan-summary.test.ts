import { expect, test } from "vitest";
import { laptop, text } from "../../support/laptop.ts";
import { uniqueName } from "../../support/unique-name.ts";
import { chart, startStage } from "../helm/stage.ts";

const profile = (fleet, name, spec) => ({
  apiVersion: "config.projectsveltos.io/v1beta1",
  kind: "ClusterProfile",
  metadata: { name },
  spec: { clusterSelector: { matchLabels: fleet.labels }, ...spec },
});

test("a first install of many charts fits a screen, and a resource whose CRD another profile brings is no error", async () => {
  const { fleet, server, entry } = await startStage();
  const { run } = await laptop(fleet);
  const group = `${uniqueName("plan")}.example.com`;
  const schema = { openAPIV3Schema: { type: "object" } };
  const crd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Widget", plural: "widgets" },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  };
  const widget = { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "first" } };
  const maps = text(
    ...Array.from({ length: 30 }, (_, at) => ({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: `{{ .Release.Name }}-${at}` },
    })),
  );
  server.addChart(chart("3.0.0", { "templates/many.yaml": maps }));
  server.addChart(chart("4.0.0", { "templates/crd.yaml": text(crd) }));
  server.addChart(chart("5.0.0", { "templates/widget.yaml": text(widget) }));
  const release = (releaseName, chartVersion) => entry({ releaseName, chartVersion });
  const profiles = [
    profile(fleet, "operator", { helmCharts: [release("operator", "4.0.0")] }),
    profile(fleet, "widget", { helmCharts: [release("widget", "5.0.0")], dependsOn: ["operator"] }),
    profile(fleet, "rest", { helmCharts: ["a", "b", "c"].map((name) => release(name, "3.0.0")) }),
  ];

  const { code, stdout } = await run(["plan"], profiles);

  expect(code, stdout).toBe(1);
  expect(stdout).toMatch(/Install Helm release \S+\/a 3\.0\.0 on \S+: 31 Create\n/);
  expect(stdout.split("\n").length).toBeLessThan(25);
  expect((await run(["plan", "--full"], profiles)).stdout).toContain("+  name: c-29\n");
});
