/** Lets the fixtures serve one test, or a whole `describe` whose tests only look at what was set up. */
import { afterAll, beforeAll, onTestFinished } from "vitest";

type Cleanup = () => unknown;

let suiteCleanups: Cleanup[] | undefined;

/** Runs when the test ends or, if called within `sharedSetup`, when the suite does. The last one added runs first. */
export function cleanUp(cleanup: Cleanup): void {
  if (suiteCleanups) suiteCleanups.unshift(cleanup);
  else onTestFinished(() => Promise.resolve(cleanup()).then(() => {}));
}

/** Like `beforeAll`, where fixtures such as `startFleet` may be used. `expect.poll` may not: use `eventually`. */
export function sharedSetup(setup: () => Promise<unknown>): void {
  const cleanups: Cleanup[] = [];
  beforeAll(async () => {
    suiteCleanups = cleanups;
    try {
      await setup();
    } finally {
      suiteCleanups = undefined;
    }
  });
  afterAll(async () => {
    const errors: unknown[] = [];
    for (const cleanup of cleanups)
      await Promise.resolve()
        .then(cleanup)
        .catch((error) => errors.push(error));
    if (errors.length > 0) throw errors[0];
  });
}
