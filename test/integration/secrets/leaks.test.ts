import { expect, test } from "vitest";
import { startContentServer } from "../../support/content-server.ts";
import { serveAnyChart } from "../../support/fleet/charts.ts";
import { laptop } from "../../support/laptop.ts";
import { startOslo } from "../deploy/oslo.ts";

const PASSWORD = "correct-horse-battery";

async function everythingSaid(fleet): Promise<string> {
  await fleet.settled();
  return JSON.stringify([
    (await fleet.profile("web")).status,
    await fleet.summaries(),
    await fleet.events(),
    fleet.logs.text(1000),
  ]);
}

test("a chart with a Secret among its values shows its errors and its changed image, and not the password", async () => {
  const { fleet } = await startOslo();
  const template = `{{ if .Values.broken }}{{ fail (printf "set a host for %s" .Values.password) }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {image: {{ .Values.image }}, url: "db://ann:{{ .Values.password }}@{{ .Values.image }}"}`;
  const { release } = await serveAnyChart(fleet, { "templates/web.yaml": template });
  const valuesFrom = [await fleet.putSource("password", `password: ${PASSWORD}`, { kind: "Secret" })];
  const specWith = (values) => ({ helmCharts: [release("web", [], { values, valuesFrom })] });
  const { apiVersion, kind, spec } = await fleet.applyProfile("web", specWith("image: nginx:1.26"));
  await fleet.ready("web");
  const { run } = await laptop(fleet);
  const edited = [{ apiVersion, kind, metadata: { name: "web" }, spec: { ...spec, ...specWith("image: nginx:1.27") } }];

  const { stdout } = await run(["plan"], edited);
  expect(stdout).toMatch(/-\s+image: nginx:1\.26\n[^]*\+\s+image: nginx:1\.27/);
  expect(stdout).not.toContain(PASSWORD);
  expect((await run(["plan", "--show-secrets"], edited)).stdout).toContain(PASSWORD);

  await fleet.applyProfile("web", specWith("broken: true"));
  expect((await fleet.reason("web", "HelmFailed")).message).toContain("set a host for ***");
  expect(await everythingSaid(fleet)).not.toContain(PASSWORD);
  expect((await run(["render", "web", "--cluster", "oslo", "--show-secrets"])).stderr).toContain(
    `set a host for ${PASSWORD}`,
  );
});

test("a script's error is shown without what it quotes of a Secret", async () => {
  const { fleet } = await startOslo();
  await fleet.putSource("password", { p: PASSWORD }, { kind: "Secret" });
  const script =
    'function evaluate(r) error("bad " .. r.k.data.p .. " or " .. require("sprig").b64dec(r.k.data.p)) end';
  await fleet.applyProfile("web", {
    policyRefs: [await fleet.putSource("web", script, { annotations: { "projectsveltos.io/lua": "true" } })],
    templateResourceRefs: [{ identifier: "k", resource: { apiVersion: "v1", kind: "Secret", name: "password" } }],
  });

  expect((await fleet.reason("web", "TemplateInvalid")).message).toContain("bad *** or ***");
  expect(await everythingSaid(fleet)).not.toMatch(new RegExp(`${PASSWORD}|${btoa(PASSWORD)}`));
});

test("a Profile's check may not query a private address", async () => {
  const { fleet } = await startOslo();
  const { url } = await startContentServer();
  const check = {
    name: "errors",
    featureID: "Resources",
    metricSource: { url },
    metricQueries: [{ name: "up", query: "up" }],
  };
  const profile = await fleet.deploy("web", fleet.configMap("a"), { preDeployChecks: [check] }, { kind: "Profile" });

  expect((await fleet.reason(profile, "CheckFailed")).message).toContain("--profile-allowed-hosts");
});
