import { loadAll } from "js-yaml";
import { expect, test } from "vitest";
import type { Deployment } from "../../../../src/api/resources/builtin.ts";
import type { Pod } from "../../../../src/api/resources/builtin.ts";
import { startupObstacle } from "../../../../src/cli/setup/startup.ts";
import { packagePath, readKustomization } from "../../../../src/sandbox/shipped.ts";
import { cli } from "../../../support/cli.ts";

const metadata = { namespace: "ops", name: "fleetwright", uid: "1", resourceVersion: "1", generation: 2 };

function deployment(status: Deployment["status"] = {}): Deployment {
  return { apiVersion: "apps/v1", kind: "Deployment", metadata, status: { observedGeneration: 2, ...status } };
}

function pod(status: Pod["status"], image = "new"): Pod {
  return { apiVersion: "v1", kind: "Pod", metadata, spec: { containers: [{ image }] }, status };
}

test("install without an image says how to build one for both architectures", async () => {
  const { code, stderr } = await cli(["install"]);

  expect(code).toBe(1);
  expect(stderr).toMatch(/--image is required[^]*linux\/amd64,linux\/arm64[^]*kind load/);
});

test("--export needs no cluster, and changes nothing but the namespace and the image", async () => {
  const { code, stdout } = await cli([
    "install",
    "--export",
    "--allow-local",
    "-n",
    "ops",
    "--image",
    "example.com/fw:1",
  ]);
  const shipped = await Promise.all(
    ["config", "config/overlays/local"].map((path) => readKustomization(packagePath(path))),
  );
  const expected = JSON.parse(
    JSON.stringify(shipped.flat())
      .replaceAll("fleetwright-system", "ops")
      .replace('"image":"fleetwright"', '"image":"example.com/fw:1"'),
  );

  expect(code).toBe(0);
  expect(loadAll(stdout)).toHaveLength(expected.length);
  expect(loadAll(stdout)).toEqual(expect.arrayContaining(expected));
  expect(stdout).toContain("example.com/fw:1");
});

test("an upgrade is not done while the status is about the version before", () => {
  const available = { replicas: 1, updatedReplicas: 1, availableReplicas: 1 };

  expect(startupObstacle(deployment(available), [])).toBeUndefined();
  expect(startupObstacle(deployment({ ...available, observedGeneration: 1 }), [])).toMatchObject({ isFinal: false });
});

test("the crashing pod of the version before does not fail an upgrade", () => {
  const crashing = { containerStatuses: [{ name: "controller", state: { waiting: { reason: "CrashLoopBackOff" } } }] };

  expect(startupObstacle(deployment(), [pod(crashing, "old")], "new")?.isFinal).toBe(false);
  expect(startupObstacle(deployment(), [pod(crashing)], "new")?.isFinal).toBe(true);
});

test("an unschedulable pod is explained and waited for", () => {
  const conditions = [{ type: "PodScheduled", status: "False", message: "0/3 nodes: Insufficient memory" }];

  expect(startupObstacle(deployment(), [pod({ conditions })], "new")).toMatchObject({
    problem: "no node can take pod fleetwright: 0/3 nodes: Insufficient memory",
    isFinal: false,
  });
});

test("a Pod Security refusal ends the wait", () => {
  const message = 'pods "x" is forbidden: violates PodSecurity "restricted:latest": container "sidecar"';

  expect(
    startupObstacle(deployment({ conditions: [{ type: "ReplicaFailure", status: "True", message }] }), []),
  ).toMatchObject({
    problem: expect.stringContaining(message),
    advice: expect.stringContaining("sidecar injector"),
    isFinal: true,
  });
});
