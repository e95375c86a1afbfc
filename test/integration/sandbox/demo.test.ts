import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFile, mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { findBinaries } from "../../../src/sandbox/binaries.ts";
import { cli, MAIN } from "../../support/cli.ts";

const run = promisify(execFile);
const timeout = 240_000;
vi.setConfig({ testTimeout: timeout });

async function startDemo(...flags) {
  const temporary = await mkdtemp(join(tmpdir(), "demo-test-"));
  const demo = spawn(process.execPath, [MAIN, "demo", ...flags], {
    env: { ...process.env, TMPDIR: temporary },
  });
  onTestFinished(async () => {
    demo.kill("SIGKILL");
    await rm(temporary, { recursive: true, force: true, maxRetries: 5 });
  });
  let output = "";
  for (const stream of [demo.stdout, demo.stderr]) stream.setEncoding("utf8").on("data", (text) => (output += text));

  return {
    demo,
    temporary,
    output: () => output,
    exitCode: once(demo, "close").then(([code]) => code),
    printed: async (text) => {
      await vi.waitUntil(() => output.includes(text) || demo.exitCode !== null, { timeout });
      expect(output).toContain(text);
    },
    leftovers: async () => (await readdir(temporary)).filter((name) => name.startsWith("fleetwright")),
  };
}

test("the demo follows the selection, stops a bad edit at the canary, and exits 0 with nothing left behind", async () => {
  const { exitCode, output, leftovers } = await startDemo();

  expect(await exitCode, output()).toBe(0);

  const contents = "ConfigMap/settings, ResourceQuota/limits";
  const rowsOf = (cluster) =>
    [...output().matchAll(new RegExp(`^  ${cluster} +(?:production|staging|retired) +(.*)$`, "gm"))].map(
      ([, found]) => found,
    );
  expect(rowsOf("oslo")).toEqual([contents, contents, contents]);
  expect(rowsOf("pune")).toEqual(["nothing", contents, contents]);
  expect(rowsOf("lima")).toEqual([contents, contents, "nothing"]);
  expect(output()).toMatch(/Ready +True +Provisioned/);
  expect(output()).toMatch(/Ready +False\n.*\n +Stalled +True +RolledBack/);
  expect(output()).toMatch(/^ {2}oslo +info\n {2}lima +info\n {2}pune +info → loud → info$/m);
  expect(output()).not.toContain("\u001b[");
  expect(await leftovers()).toEqual([]);
});

const web = `
apiVersion: v1
kind: ConfigMap
metadata: { name: web, namespace: default }
data:
  web.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: { name: web, namespace: web }
    spec:
      selector: { matchLabels: { app: web } }
      template:
        metadata: { labels: { app: web } }
        spec: { containers: [{ name: web, image: nginx }] }
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: { name: web }
spec:
  clusterSelector: { matchLabels: { env: production } }
  policyRefs: [{ kind: ConfigMap, namespace: default, name: web }]
`;

test("with --keep, the fleet has no policy, passes check, can be registered and runs a Deployment until Ctrl-C", async () => {
  const { demo, temporary, exitCode, output, printed, leftovers } = await startDemo("--keep");
  await printed("Ctrl-C");
  const { kubectl } = await findBinaries();
  const kubeconfig = join(temporary, "kubeconfig");
  await copyFile(output().match(/KUBECONFIG='?([^'\n]+)/)[1], kubeconfig);
  const ask = async (...args) =>
    (await run(kubectl, [`--kubeconfig=${kubeconfig}`, `--cache-dir=${kubeconfig}-cache`, ...args])).stdout;

  expect(await ask("wait", "--for=condition=Ready", "clusterprofile/baseline")).toContain("condition met");
  expect(await ask("--context=pune", "--namespace=storefront", "get", "configmaps")).toContain("settings");
  expect(await leftovers()).not.toEqual([]);
  expect(output()).toContain("stand-in for the kubelet");
  expect(await ask("get", "rolloutpolicies", "--output=name")).toBe("");

  const registered = await cli(["register", "lima", "--from-context=lima", "-l", "env=production"], { kubeconfig });
  expect(registered.stdout, registered.stderr).toContain("The controller reaches lima");
  const PATH = output().match(/export PATH=(.*):"\$PATH"/)?.[1] ?? "";
  const checked = await cli(["check"], { kubeconfig, env: { PATH: `${PATH}:${process.env.PATH}` } });
  expect(checked.stdout.match(/^\w+/gm), checked.stdout).toEqual(Array(8).fill("ok"));

  await writeFile(join(temporary, "web.yaml"), web);
  await ask("apply", "-f", join(temporary, "web.yaml"));
  expect((await cli(["wait", "web"], { kubeconfig })).stdout).toContain("3 of 3 clusters ready");
  expect(await ask("--context=lima", "-n", "web", "rollout", "status", "deployment/web")).toContain("successfully");

  const [, origin, token] = output().match(/The dashboard is at (\S+)\/#token=(\S+)/);
  const headers = { origin, authorization: `Bearer ${token}` };
  expect((await fetch(`${origin}/auth/link`, { method: "POST", headers })).status).toBe(200);

  demo.kill("SIGINT");

  expect(await exitCode, output()).toBe(0);
  expect(output()).toContain("Stopped every server and removed its files");
  expect(await leftovers()).toEqual([]);
  for (const context of ["management", "oslo", "lima", "pune"]) {
    await expect(ask(`--context=${context}`, "get", "--raw=/readyz")).rejects.toThrow("refused");
  }
});
