/** `npm run bench -- CASE...`. Results go to stdout and progress to stderr. */
import { writeFileSync } from "node:fs";
import { availableParallelism, cpus, totalmem } from "node:os";
import { Argument, Command, InvalidArgumentError } from "commander";
import { messageOf } from "../../src/api/failure.ts";
import type { Case, Peer, Settings } from "./case.ts";
import { idleAgent, idleAgents } from "./cases/agents.ts";
import { chart } from "./cases/chart.ts";
import { churn } from "./cases/churn.ts";
import { dashboard } from "./cases/dashboard.ts";
import { drift } from "./cases/drift.ts";
import { events } from "./cases/events.ts";
import { firstDeploy, manyProfiles, templated } from "./cases/first-deploy.ts";
import { health } from "./cases/health.ts";
import { hanging } from "./cases/hanging.ts";
import { largeTemplate } from "./cases/large-template.ts";
import { distant, edit, hubWrites } from "./cases/many-objects.ts";
import { rolloutGap } from "./cases/rollout-gap.ts";
import { runningFleet } from "./cases/running-fleet.ts";
import { stack } from "./cases/stack.ts";
import { describeRun, describeSize, table } from "./report.ts";
import type { Results, Size } from "./results.ts";

const cases: readonly Case[] = [
  stack,
  distant,
  edit,
  hubWrites,
  firstDeploy,
  templated,
  manyProfiles,
  largeTemplate,
  chart,
  runningFleet,
  hanging,
  rolloutGap,
  drift,
  health,
  events,
  churn,
  idleAgent,
  idleAgents,
  dashboard,
];
const dimensions = ["clusters", "profiles", "objects", "delay"] as const;

interface Flags extends Omit<Settings, "size" | "peers" | "progress" | "record">, Partial<Case["sizes"]> {
  readonly runs: number;
  readonly peer: Peer[];
  readonly json?: string;
}

async function bench(names: string[], flags: Flags): Promise<void> {
  if (process.platform !== "linux") throw new Error("the benchmark reads CPU and memory from /proc, so it needs Linux");
  const plan = names
    .map((name) => cases.find((each) => each.name === name)!)
    .map((each) => [each, sizesOf(each, flags)] as const);
  const memory = (totalmem() / 2 ** 30).toFixed(0);
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory} GiB, Node ${process.version}`;
  const results: Results = { machine, runs: [] };
  const save = (): void => {
    if (flags.json) writeFileSync(flags.json, `${JSON.stringify(results, null, 2)}\n`);
  };
  const progress = (message: string): void => console.error(`  ${message}`);
  save();
  for (const [chosen, sizes] of plan) {
    for (const size of sizes) {
      const record: Settings["record"] = (observation) => {
        console.log(`- ${chosen.name} ${describeSize(size)}: ${describeRun(observation)}`);
        results.runs.push({ case: chosen.name, size, ...observation });
        save();
      };
      try {
        // Each run has every contender in turn, so that a slow spell of the machine does not fall on one of them.
        for (let run = 1; run <= flags.runs; run++) {
          progress(`${chosen.name} ${describeSize(size)}, run ${run} of ${flags.runs}`);
          await chosen.run({ ...flags, size, peers: flags.peer, progress, record });
        }
      } catch (error) {
        console.error(`${chosen.name} ${describeSize(size)} failed: ${messageOf(error)}`);
        process.exitCode = 1;
      }
    }
    const runs = results.runs.filter((run) => run.case === chosen.name);
    const notes = [`Medians, with the range in brackets. ${machine}.`, ...chosen.notes].join("\n");
    if (runs.length > 0) console.log(`\n## ${chosen.name}: ${chosen.description}\n\n${table(runs)}\n\n${notes}\n`);
  }
}

/** Every combination of the values given. */
function sizesOf({ name, sizes }: Case, flags: Flags): Size[] {
  let all: Partial<Size>[] = [{}];
  for (const dimension of dimensions) {
    if (flags[dimension] && !sizes[dimension]) throw new Error(`${name} takes no --${dimension}`);
    const values = flags[dimension] ?? sizes[dimension];
    if (values) all = all.flatMap((size) => values.map((value) => ({ ...size, [dimension]: value })));
  }
  return all as Size[];
}

function addPeer(text: string, earlier: readonly Peer[]): Peer[] {
  const [, label, line] = /^([^=]+)=\s*(\S.*)$/s.exec(text) ?? [];
  if (!label || !line) throw new InvalidArgumentError("Give a label, an equals sign and a command line.");
  const [command, ...args] = line.trim().split(/\s+/);
  return [...earlier, { label, command: command!, args }];
}

function positive(text: string): number {
  if (!(Number.isFinite(Number(text)) && Number(text) > 0)) throw new InvalidArgumentError("Give a number above zero.");
  return Number(text);
}

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number above zero.");
  return Number(text);
}

function counts(text: string): number[] {
  return text.split(",").map(count);
}

function delays(text: string): number[] {
  return text.split(",").map((each) => (each === "0" ? 0 : count(each)));
}

await new Command("npm run bench --")
  .addArgument(new Argument("<case...>", "the cases to run").choices(cases.map(({ name }) => name)))
  .option("--runs <count>", "how often to measure each size", count, 3)
  .option("--clusters <counts>", "fleet sizes, such as 60,1000", counts)
  .option("--profiles <counts>", "numbers of profiles", counts)
  .option("--objects <counts>", "numbers of objects in a profile", counts)
  .option("--delay <milliseconds>", "round-trip times to the clusters, such as 0,50", delays)
  .option("--servers <count>", "real API servers behind the clusters, at most", count, 3)
  .option("--no-controller", "leave our controller out of comparisons")
  .option("--no-floor", "leave the floor and kubectl out of comparisons")
  .option("--peer <label=command>", "another controller to compare with, split at spaces; repeatable", addPeer, [])
  .option("--peer-crds <directory>", "CRDs that peers need; repeatable", (path, all: string[]) => [...all, path], [])
  .option("--peer-namespace <name>", "the namespace that peers run in", "projectsveltos")
  .option("--time-limit <seconds>", "how long a controller gets for one change", count, 1800)
  .option("--minutes <count>", "how long churn lasts", positive, 15)
  .option("--json <file>", "save the results there too")
  .option("--logs <directory>", "keep the controllers' logs there")
  .option("--cpu-prof <directory>", "save CPU profiles of our controller there")
  .action(bench)
  .parseAsync()
  // A measurement whose controller died may still be watching.
  .then(() => process.exit())
  .catch((error: unknown) => {
    console.error(messageOf(error));
    process.exit(1);
  });
