import { expect, test } from "vitest";
import { sha256 } from "../../../../src/api/digest.ts";
import { parseLabels } from "../../../../src/cli/setup/arguments.ts";
import { judgeProbe } from "../../../../src/cli/setup/probe.ts";
import { isSameCluster } from "../../../../src/cli/setup/registration.ts";
import { cli } from "../../../support/cli.ts";

const server = "https://oslo.example.com";
const moved = "https://moved.example.com";

test.each([
  [["oslo"], "say which cluster"],
  [["Oslo", "--self"], "lower-case"],
  [["oslo", "--self", "-l", "env"], "key=value"],
  [["oslo", "--self", "-l", "env=two words"], "up to 63"],
  [["oslo", "--self", "--server", "10.0.0.5:6443"], "Use a URL"],
  [["oslo", "--self", "--from-context", "oslo"], "cannot be used with"],
  [["oslo", "--from-kubeconfig", "/no/such/file"], "no such file"],
])("register %j is refused before any cluster is asked", async (args, cause) => {
  expect(await cli(["register", ...args])).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
});

test("labels add up over commas and flags", () => {
  expect(parseLabels("example.com/tier=1, canary=", { env: "prod" })).toEqual({
    env: "prod",
    "example.com/tier": "1",
    canary: "",
  });
});

test("a cluster that moved is the same one, and one rebuilt at its address is not", () => {
  expect(isSameCluster({ server, uid: "a" }, { server: moved, uid: "a" }, moved)).toBe(true);
  expect(isSameCluster({ server, uid: "a" }, { server, uid: "b" }, server)).toBe(false);
});

test("a cluster that was registered by hand is known by its address", () => {
  expect(isSameCluster({ server }, { server: moved, uid: "a" }, server)).toBe(true);
  expect(isSameCluster({ server }, { server: moved, uid: "a" }, moved)).toBe(false);
});

test("a probe result from before the registration neither ends nor fails the wait", () => {
  const healthy = { connectionStatus: "Healthy", endpoint: sha256(server).slice(0, 12), version: "v1.34.1" } as const;
  const down = { connectionStatus: "Down", failureReason: "ClusterUnreachable", failureMessage: "refused" } as const;

  expect(judgeProbe(server, healthy)).toEqual({ done: "v1.34.1" });
  expect(judgeProbe(moved, healthy, healthy)).toHaveProperty("awaiting");
  expect(judgeProbe(moved, down, down)).toHaveProperty("awaiting");
  expect(() => judgeProbe(moved, down, healthy)).toThrow(/refused\nCheck that the management cluster has a route/);
});
