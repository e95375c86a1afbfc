/**
 * Runs a schedule, named `SCENARIO/FAULT/NUMBER`, and judges it against the undisturbed run of its scenario. With
 * `SCENARIO@pull` its clusters have agents, and it must end just as it does without them.
 */
import { expect } from "vitest";
import { eventually } from "../support/eventually.ts";
import { startFleet } from "../support/fleet.ts";
import { JumpingClock } from "../support/jumping-clock.ts";
import { type Fault, faults } from "./faults.ts";
import { FOREIGN, violationsIn } from "./invariants.ts";
import { Journal } from "./journal.ts";
import { type Scenario, scenarios, variants } from "./scenarios.ts";
import { isWrite, Stage } from "./stage.ts";
import { deployedIn, type State, stateOf } from "./state.ts";

export interface Result {
  readonly state: State;
  /** False if the run ended before the write that the fault was waiting for. */
  readonly wasStruck: boolean;
}

export class Explorer {
  readonly #undisturbed = new Map<string, State>();

  async run(schedule: string): Promise<Result> {
    const [first = "", faultName = "", number = "0"] = schedule.split("/");
    const name = first.replace(/@pull$/, "");
    const pull = name !== first;
    const [scenario, fault] = [scenarios[name] ?? variants[name], faults[faultName]];
    if (!scenario || !fault) throw new Error(`"${schedule}" is not SCENARIO/FAULT/NUMBER with known names`);
    const isReference = fault === faults.undisturbed && !pull;
    if (!isReference && !this.#undisturbed.has(name)) await this.run(`${name}/undisturbed`);
    const result = await play(scenario, fault, Number(number), pull, this.#undisturbed.get(name)).catch(
      (error: Error) => {
        error.message = `schedule ${schedule} failed: ${error.message}`;
        throw error;
      },
    );
    if (isReference) this.#undisturbed.set(name, result.state);
    return result;
  }
}

async function play(
  scenario: Scenario,
  fault: Fault,
  number: number,
  pull: boolean,
  reference?: State,
): Promise<Result> {
  const clock = new JumpingClock();
  const fleet = await startFleet({
    clusters: scenario.clusters,
    pull,
    controller: { ...fault.controller, clock },
    allowErrorLogs: fault.isDrastic,
    allowForbidden: fault.isDrastic,
  });
  const names = Object.keys(scenario.clusters);
  const journal = new Journal();
  journal.follow(fleet.proxy);
  for (const name of names) journal.follow(fleet.cluster(name).proxy, name);
  const workloads = names.map((name) => fleet.cluster(name).proxy);
  const stage = new Stage(fleet, clock, workloads, (proxy) => journal.follow(proxy));
  try {
    await Promise.all(names.map((name) => fleet.cluster(name).apply(fleet.configMap(FOREIGN, { version: "0" }))));
    await scenario.arrange(fleet);
    await fleet.settled();
    const before = await deployedIn(fleet, names);
    const arrived = (): Promise<State> =>
      eventually(async () => {
        const state = await stateOf(fleet, before);
        expectOutcome(state, scenario);
        if (reference) expect(state).toEqual(reference);
        return state;
      }, Number(process.env.FAULTS_PATIENCE_MS) || undefined);

    fault.arm(stage, number);
    for (const step of scenario.steps) await eventually(() => step(fleet));
    // Reading the whole state is dear, so it is not tried while the controller is plainly at work.
    await fleet.settled();
    await arrived();
    await stage.end();
    // Each jump brings on the retries and probes that were waiting for their time.
    clock.jump(1000);
    await arrived();
    await fleet.settled();

    fleet.forget();
    const settledFrom = journal.entries.length;
    clock.jump(5000);
    await fleet.settled();
    const state = await arrived();
    const late = [...stage.proxies.flatMap((proxy) => proxy.requests(isWrite)), ...journal.entries.slice(settledFrom)];
    expect(
      late.map((each) => String("write" in each ? each.write : each)),
      "writes after settling",
    ).toEqual([]);
    expect(violationsIn(journal, scenario), "violations").toEqual([]);
    return { state, wasStruck: stage.struck.length > 0 };
  } catch (error) {
    const story = [...stage.struck, ...violationsIn(journal, scenario), fleet.logs.text(8)];
    if (error instanceof Error) error.message += `\n${story.join("\n")}`;
    throw error;
  } finally {
    await stage.end().finally(() => fleet.close());
  }
}

/** Without this, a scenario that always ended wrongly would pass. */
function expectOutcome({ clusters, profiles, generated }: State, scenario: Scenario): void {
  const { content, reasons } = scenario;
  expect(generated).toEqual(scenario.generated ?? []);
  expect(mapValues(profiles, ({ reason }) => reason)).toEqual(reasons);
  const versions = mapValues(clusters, (objects) => mapValues(objects, ({ version }) => version));
  expect(versions).toEqual(mapValues(content, (objects) => ({ ...objects, [FOREIGN]: "0" })));
  const objects = Object.values(clusters).flatMap((each) => Object.values(each));
  expect(objects.filter(({ hasNewPassword }) => hasNewPassword)).toEqual([]);
}

function mapValues<T, R>(record: Readonly<Record<string, T>>, change: (value: T) => R): Record<string, R> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));
}
