import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { diffObjects } from "../../../src/apply/preview/diff.ts";
import { dumpYaml } from "../../../src/render/yaml.ts";
import { Admin } from "../../support/admin.ts";
import { cliProcess } from "../../support/cli.ts";
import { configMap } from "../../support/manifests.ts";
import { privateServer, workloadServer } from "../../support/planes.ts";
import { uniqueName } from "../../support/unique-name.ts";

const documents = (...objects) => objects.map((object) => `---\n${dumpYaml(object)}`).join("");

test("an operator installs, registers, plans, applies, waits and undoes a bad edit, and each plan comes true", async () => {
  const [management, oslo, lima] = await Promise.all([privateServer(), workloadServer(0), workloadServer(1)]);
  const servers = { oslo, lima };
  const target = uniqueName("day");
  const directory = await mkdtemp(join(tmpdir(), "day-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  const file = join(directory, "web.yaml");

  const run = async (expected, ...args) => {
    const { code, stdout, stderr } = await cliProcess(args, { kubeconfig: management.kubeconfigPath });
    expect(code, `${args.join(" ")}\n${stdout}${stderr}`).toBe(expected);
    return { stdout, stderr };
  };
  const edit = (matchLabels, ...objects) =>
    writeFile(
      file,
      documents(configMap("web", { "web.yaml": documents(...objects) }, "default"), {
        apiVersion: "config.projectsveltos.io/v1beta1",
        kind: "ClusterProfile",
        metadata: { name: "web" },
        spec: {
          clusterSelector: { matchLabels },
          policyRefs: [{ kind: "ConfigMap", namespace: "default", name: "web" }],
        },
      }),
    );
  const deployed = async () => {
    const lists = Object.entries(servers).map(async ([cluster, { client }]) =>
      (await new Admin(client, target).list("ConfigMap")).map((each) => [
        `default/${cluster} ${each.metadata.name}`,
        each,
      ]),
    );
    return Object.fromEntries((await Promise.all(lists)).flat());
  };
  /** Plans, applies and waits, and holds what happened in the clusters against the plan. */
  const rollOut = async () => {
    const before = await deployed();
    const [plan] = JSON.parse((await run(1, "plan", "-f", file, "-o", "json")).stdout).profiles;
    expect(await deployed()).toEqual(before);
    await management.kubectl("apply", "-f", file);
    await run(0, "wait", "web");
    const after = await deployed();
    const happened = Object.keys({ ...before, ...after }).flatMap((key) => {
      if (!after[key]) return [[key, ["Delete", undefined]]];
      const diff = diffObjects(before[key], after[key], []);
      return diff ? [[key, [before[key] ? "Update" : "Create", diff]]] : [];
    });
    const predicted = plan.changes.flatMap(({ action, object, diff, clusters }) =>
      clusters.map((cluster) => [`${cluster} ${object.name}`, [action, diff]]),
    );
    expect(Object.fromEntries(predicted)).toEqual(Object.fromEntries(happened));
    return { ...plan.clusters, changes: predicted.length };
  };

  await run(0, "install", "--image", "registry.example.com/fleetwright:1", "--no-wait");
  // No node can run the pod, so the controller is a process here, with the account that was installed for it.
  const token = (await management.kubectl("create", "token", "fleetwright", "-n", "fleetwright-system")).trim();
  const kubeconfig = join(directory, "controller.kubeconfig");
  await writeFile(kubeconfig, management.kubeconfig({ token }));
  const controller = cliProcess(["controller", "--health-addr", "0", "--diagnostics-address", "0"], { kubeconfig });
  onTestFinished(async () => {
    controller.interrupt();
    await controller;
  });
  await Promise.all(
    Object.entries(servers).map(([name, { kubeconfigPath }]) =>
      run(
        0,
        "register",
        name,
        "--from-kubeconfig",
        kubeconfigPath,
        "--no-service-account",
        "-l",
        `env=prod,site=${name}`,
      ),
    ),
  );

  const settings = (data) => configMap("settings", data, target);
  await edit({ env: "prod" }, settings({ colour: "red", size: "big" }), configMap("old", { a: "1" }, target));
  expect(await rollOut()).toMatchObject({ join: ["default/lima", "default/oslo"], changes: 4 });
  await edit({ site: "oslo" }, settings({ colour: "blue" }), configMap("new", { b: "2" }, target));
  expect(await rollOut()).toMatchObject({ leave: ["default/lima"], update: ["default/oslo"], changes: 5 });

  await edit({ site: "oslo" }, settings({ colour: "black" }), configMap("new", { "not a key": "2" }, target));
  expect((await run(2, "plan", "-f", file)).stdout).toMatch(/Error ConfigMap \S+\/new on default\/oslo: .*not a key/);
  await management.kubectl("apply", "-f", file);
  const admin = new Admin(management.client, "default");
  await expect.poll(async () => (await admin.get("ClusterProfile", "web")).status.clusters.failed).toBe(1);
  const status = await cliProcess(["status", "web"], { kubeconfig: management.kubeconfigPath });
  expect(status.stdout).toMatch(/ApplyFailed on 1 cluster: \S*oslo\n.*not a key/);
  expect((await deployed())["default/oslo settings"].data).toEqual({ colour: "black" });

  await run(0, "rollout", "undo", "web");
  await run(0, "rollout", "status", "web");
  expect((await deployed())["default/oslo settings"].data).toEqual({ colour: "blue" });
});
