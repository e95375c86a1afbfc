/** What goes wrong. Each fault takes a number: the write that it strikes at, or a seed. */
import { eventually } from "../support/eventually.ts";
import type { ControllerOptions } from "../support/fleet/controller.ts";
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
      stage.atWrite(number, (write) => stage.strike(`crash before ${String(write)}`, crash(stage))),
  },
  "crash-after": {
    arm: (stage, number) =>
      stage.atWrite(number, (write, proxy) =>
        proxy.replies.add((observed) => {
          if (observed === write) stage.strike(`crash after ${String(write)}`, crash(stage));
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

async function crash({ fleet }: Stage): Promise<void> {
  await fleet.kill();
  if (!fleet.controller.isRunning) await fleet.start();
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
