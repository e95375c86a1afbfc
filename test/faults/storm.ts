/** A seeded mixture of the faults that a controller lives through. */
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import type { FaultProxy, Rule } from "../support/proxy.ts";
import { isWrite, type Stage } from "./stage.ts";

const watched = ["clustersummaries", "clusterprofiles", "clusterconfigurations", "sveltosclusters", "configmaps"];

const episode = fc.record({
  kind: fc.constantFrom("late", "missed", "410", "409", "429", "500", "hang"),
  /** 0 is before the operator acts. */
  write: fc.integer({ min: 0, max: 9 }),
  resources: fc.subarray([...watched, "secrets", "rolloutpolicies"], { minLength: 2 }),
  server: fc.nat(5),
  ms: fc.integer({ min: 50, max: 300 }),
  times: fc.integer({ min: 1, max: 2 }),
});

type Episode = typeof episode extends fc.Arbitrary<infer T> ? T : never;

export function storm(stage: Stage, seed: number): void {
  for (const each of fc.sample(fc.noBias(episode), { seed, numRuns: 5 })) {
    const begin = (): void => stage.strike(JSON.stringify(each), play(stage, each));
    if (each.write === 0) begin();
    else stage.atWrite(each.write, begin);
  }
}

async function play(stage: Stage, { kind, resources, server, ms, times }: Episode): Promise<void> {
  const { proxy: management } = stage.fleet;
  const workload = stage.workloads[server % stage.workloads.length]!;
  const agent = stage.fleet.agents[server % stage.workloads.length];
  const either: FaultProxy = server < 4 ? (server < 2 && agent ? agent.proxy : management) : workload;
  const watches = { resource: [...resources, ...(server % 2 ? ["clusteragents"] : [])] };
  const lasting = (rule: Rule): Promise<void> => sleep(ms).then(() => rule.release());
  switch (kind) {
    case "late":
      return lasting(management.holdEvents(watches));
    case "missed": {
      const rule = management.dropEvents(watches);
      await sleep(ms);
      // A real server never skips an event and goes on: it ends the watch, and the client lists again.
      management.expireWatches(watches);
      return rule.release();
    }
    case "410":
      return either.expireWatches();
    case "409":
      return void either.fail(isWrite, 409, { times });
    case "429":
    case "500":
      return void either.fail(({ resource }) => resource !== "events", Number(kind), { times });
    case "hang":
      return lasting(workload.hang());
  }
}
