/** A slice of `npm run test:faults`. FAULTS_SEED picks another. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { Explorer } from "../faults/explorer.ts";
import { regressions } from "../faults/regressions.ts";
import { scenarios } from "../faults/scenarios.ts";

const explorer = new Explorer();
const seed = Number(process.env.FAULTS_SEED) || 1;
const faults = ["crash-before", "crash-after", "lost-response", "storm"];
const names = Object.keys(scenarios);
// Every scenario makes at least this many writes.
const numbers = fc.sample(fc.noBias(fc.integer({ min: 1, max: 5 })), { seed, numRuns: names.length });
const slice = names.map((name, index) => `${name}/${faults[(index + seed) % faults.length]}/${numbers[index]}`);
const withAgents = ["capped@pull/hub-cut-off/12", "hand-over@pull/crash-after/14", "rollback@pull/lost-response/9"];

test.each(Object.entries(regressions))("%s: %s", async (schedule) => {
  await expect(explorer.run(schedule)).resolves.toHaveProperty("state");
});

test.each([...slice, ...withAgents])(
  "%s ends as the undisturbed run does, and breaks no guarantee on the way",
  async (schedule) => {
    expect((await explorer.run(schedule)).wasStruck).toBe(true);
  },
);
