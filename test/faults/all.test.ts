/** The full run. `FAULTS=edit`, `FAULTS=edit@pull`, `FAULTS=/storm` and `FAULTS=edit/crash-after/3` each pick a part of it. */
import { afterAll, expect, test } from "vitest";
import { Explorer } from "./explorer.ts";
import { scenarios, variants } from "./scenarios.ts";

const STORMS = 8;
const AT_EVERY_WRITE = ["crash-before", "crash-after", "lost-response"];
const IN_TURN = [...AT_EVERY_WRITE, "hub-cut-off"];

const [onlyScenario, onlyFault, onlyNumber] = (process.env.FAULTS ?? "").split("/").map((part) => part || undefined);
const explorer = new Explorer();
const tally = new Map<string, number>();

/** Each scenario gets its own seeds, and its own writes for the faults that are too slow to try at all of them. */
function numbersFor(fault: string, index: number, isPull: boolean): number[] {
  if (onlyNumber) return [Number(onlyNumber)];
  // An agent's talk with the hub makes four times the writes. The faults share them out.
  if (isPull && IN_TURN.includes(fault))
    return Array.from({ length: 100 }, (_, n) => n * IN_TURN.length + IN_TURN.indexOf(fault) + 1);
  if (fault === "storm") return Array.from({ length: STORMS }, (_, n) => index * STORMS + n + 1);
  if (AT_EVERY_WRITE.includes(fault)) return Array.from({ length: 100 }, (_, n) => n + 1);
  return [2 + (index % 5)];
}

const names = Object.keys({ ...scenarios, ...variants });
for (const [index, scenario] of [...names, ...names.map((name) => `${name}@pull`)].entries()) {
  const [name = "", isPull] = scenario.split("@");
  const disturbances = name in scenarios || onlyScenario ? [...(isPull ? IN_TURN : AT_EVERY_WRITE), "storm"] : [];
  const slow = name in scenarios ? ["leader-change", "server-restart"] : [];
  for (const fault of ["undisturbed", ...disturbances, ...slow]) {
    if ((onlyScenario ?? scenario) !== scenario || (onlyFault ?? fault) !== fault) continue;
    test(`${scenario}/${fault} ends as it should and breaks no guarantee on the way`, async () => {
      let count = 0;
      for (const number of numbersFor(fault, index, Boolean(isPull))) {
        const { wasStruck } = await explorer.run(`${scenario}/${fault}/${number}`);
        if (wasStruck || fault === "undisturbed") count++;
        else if (IN_TURN.includes(fault)) break;
      }
      tally.set(fault, (tally.get(fault) ?? 0) + count);
      expect(count, "schedules in which the fault struck").toBeGreaterThan(0);
    });
  }
}

afterAll(() => {
  const total = [...tally.values()].reduce((sum, count) => sum + count, 0);
  const parts = [...tally].map(([fault, count]) => `${count} ${fault}`);
  process.stdout.write(`\n${total} schedules passed: ${parts.join(", ")}\n`);
});
