import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { leases } from "../../../src/runtime/lease-lock.ts";
import { MAIN } from "../../support/cli.ts";
import { eventually } from "../../support/eventually.ts";
import type { LogLine } from "../../support/logs.ts";
import { privateManagement } from "../../support/planes.ts";

test("the controller serves probes and metrics, refuses a port in use, and steps down cleanly on SIGTERM", async () => {
  const { server, namespace, token } = await privateManagement();
  const directory = await mkdtemp(join(tmpdir(), "fleetwright-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  const kubeconfig = join(directory, "kubeconfig");
  await writeFile(kubeconfig, server.kubeconfig({ token }));
  const holders = async () =>
    (await server.client.list(leases, { namespace })).items.map(({ spec }) => spec?.holderIdentity);

  function launch(health: string, diagnostics: string) {
    const flags = [`--kubeconfig=${kubeconfig}`, `--health-addr=${health}`, `--diagnostics-address=${diagnostics}`];
    const child = spawn(process.execPath, [MAIN, "controller", ...flags], { env: {} });
    onTestFinished(() => void child.kill("SIGKILL"));
    const output = { lines: [] as LogLine[], stderr: "" };
    createInterface(child.stdout).on("line", (line) => output.lines.push(JSON.parse(line)));
    child.stderr.on("data", (chunk) => (output.stderr += chunk));
    return { child, output, exitCode: once(child, "close").then(([code]) => code) };
  }

  const { child, output, exitCode } = launch("127.0.0.1:0", "127.0.0.1:0");
  const { health, diagnostics } = await eventually(() => {
    const line = output.lines.find(({ msg }) => msg === "starting");
    expect(line, output.stderr).toMatchObject({ level: "info", namespace });
    return { health: String(line?.health), diagnostics: String(line?.diagnostics) };
  });
  expect((await fetch(`http://${health}/healthz`)).status).toBe(200);
  await expect.poll(async () => (await fetch(`http://${health}/readyz`)).status).toBe(200);
  await expect.poll(holders).toEqual([expect.stringMatching(/./)]);
  expect(await (await fetch(`http://${diagnostics}/metrics`)).text()).toContain("process_cpu_seconds_total");

  const second = launch(health, "0");
  expect(await second.exitCode).toBe(1);
  expect(second.output.stderr).toMatch(/^error: .* already in use; give --health-addr another address.*\n$/);

  child.kill("SIGTERM");
  expect([await exitCode, output.stderr, output.lines.at(-1)?.msg]).toEqual([0, "", "stopped"]);
  expect(await holders()).toEqual([""]);
});
