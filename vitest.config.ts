import { defineConfig } from "vitest/config";

const withApiServers = {
  // A worker keeps its modules, and with them its control planes, from one file to the next.
  isolate: false,
  sequence: { groupOrder: 1 },
  // The API servers inherit this, and otherwise spend a good part of their time collecting garbage.
  env: { GOGC: "300" },
  // The first test to need a control plane waits for it, and on a new machine for its binaries.
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 30_000, interval: 75 } },
};

/** These run a second time, with an agent in every cluster. */
const MAIN_SCENARIOS = [
  "deploy/delivery",
  "deploy/job-checks",
  "deploy/prune",
  "deploy/readiness",
  "drift/unrepaired",
  "helm/lifecycle",
  "preview/report",
  "rollout/halt",
  "rollout/waves",
  "sharing/tiers",
];

/** These repeat one scenario under many faults, or walk through what other files test piece by piece. */
const LONG = [
  "cli/day",
  "deploy/like-kubectl",
  "faults",
  "rules/rule-5",
  "rules/rule-6",
  "samples",
  "sandbox/demo",
  "sharding",
];

const files = (names: string[]): string[] => names.map((name) => `test/integration/${name}.test.ts`);

export default defineConfig({
  test: {
    // Each integration worker runs up to four API servers.
    maxWorkers: 2,
    globalSetup: "test/support/build.ts",
    projects: [
      // The limit only ends a test that hangs. The default of 5 s would fail property tests on a busy machine.
      { test: { name: "unit", include: ["test/unit/**/*.test.ts"], testTimeout: 60_000 } },
      {
        test: {
          ...withApiServers,
          name: "integration",
          include: ["test/integration/**/*.test.ts"],
          exclude: files(LONG),
        },
      },
      { test: { ...withApiServers, name: "long", include: files(LONG) } },
      {
        test: {
          ...withApiServers,
          name: "pull",
          include: files(MAIN_SCENARIOS),
          env: { ...withApiServers.env, FLEET_MODE: "pull" },
        },
      },
      { test: { name: "faults", include: ["test/faults/*.test.ts"], testTimeout: 900_000, hookTimeout: 180_000 } },
      {
        test: {
          name: "pod",
          include: ["test/pod/*.test.ts"],
          // Each file starts a node, and all nodes have the same addresses.
          fileParallelism: false,
          sequence: { groupOrder: 2 },
          testTimeout: 600_000,
          hookTimeout: 600_000,
          expect: { poll: { timeout: 120_000, interval: 250 } },
        },
      },
    ],
  },
});
