/** What goes wrong. Each fault takes a number: the write that it strikes at, or a seed. */
import { eventually } from "../support/eventually.ts";
import type { ControllerOptions } from "../support/fleet/controller.ts";
import type { FaultProxy } from "../support/proxy.ts";
import type { Stage } from "./stage.ts";
import { storm } from "./storm.ts";

export interface Fault {
  readonly arm: (stage: Stage, number: number) => void;
  readonly controller?: ControllerOptions;
  /** Whether the controller has cause to log errors, or may meet a server that has yet to load its RBAC. */
  readonly isDrastic?: boolean;
}

export const faults: Readonly<Record<string, Fault>> = {
  undisturbed: { arm: () => {} },
  "crash-before": {
    arm: (stage, number) =>
      stage.atWrite(number, (write, proxy) => stage.strike(`crash before ${String(write)}`, crash(stage, proxy))),
  },
  "crash-after": {
    arm: (stage, number) =>
      stage.atWrite(number, (write, proxy) =>
        proxy.replies.add((observed) => {
          if (observed === write) stage.strike(`crash after ${String(write)}`, crash(stage, proxy));
        }),
      ),
  },
  "lost-response": {
    arm: (stage, number) =>
      stage.atWrite(number, (write, proxy) => {
        proxy.loseResponse((each) => each === write);
        stage.strike(`lost response to ${String(write)}`);
      }),
  },
  storm: { arm: storm },
  "hub-cut-off": {
    arm: (stage, number) =>
      stage.atWrite(number, (write) => stage.strike(`agents cut off at ${String(write)}`, cutOff(stage))),
  },
  "leader-change": {
    controller: { leaderElect: true },
    isDrastic: true,
    arm: (stage, number) =>
      stage.atWrite(number, (write) => stage.strike(`leader cut off at ${String(write)}`, depose(stage))),
  },
  "server-restart": {
    isDrastic: true,
    arm: (stage, number) =>
      stage.atWrite(number, (write, { server }) =>
        stage.strike(`server restart at ${String(write)}`, server.restart()),
      ),
  },
};

/** Of whoever uses that proxy. */
async function crash({ fleet }: Stage, proxy: FaultProxy): Promise<void> {
  const agent = fleet.agents.findLast((each) => each.proxy === proxy || each.own === proxy);
  if (agent) return agent.crash();
  await fleet.kill();
  if (!fleet.controller.isRunning) await fleet.start();
}

/** For long enough that the controller gives them up. */
async function cutOff({ fleet, clock }: Stage): Promise<void> {
  const proxies = fleet.agents.map(({ proxy }) => proxy);
  for (const proxy of proxies) proxy.goDown();
  const isCutOff = (name: string): boolean => proxies.includes(fleet.cluster(name).agent.proxy);
  await eventually(async () => {
    const healthy = (await fleet.admin.list("SveltosCluster")).filter(
      ({ metadata, status }) => status?.connectionStatus === "Healthy" && isCutOff(metadata.name),
    );
    if (healthy.length === 0) return;
    clock.jump(20_000);
    throw new Error("the controller has not missed the agents");
  });
  for (const proxy of proxies) proxy.comeBack();
}

/** The old leader still reaches the workload clusters, and has to stop by itself before the Lease runs out. */
async function depose({ fleet, clock, follow }: Stage): Promise<void> {
  fleet.proxy.goDown();
  const ended = fleet.controller.ended().catch(() => {});
  const { proxy } = await fleet.addController();
  follow(proxy);
  await eventually(() => {
    if (proxy.requests({ resource: "leases", verb: ["update", "patch"] }).length > 0) return;
    clock.jump(2000);
    throw new Error("the other replica has not taken the Lease");
  });
  await ended;
}
