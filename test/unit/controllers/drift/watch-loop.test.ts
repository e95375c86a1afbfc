import pino from "pino";
import { expect, onTestFinished, test } from "vitest";
import { WatchLoop } from "../../../../src/controllers/shared/watch-loop.ts";
import { systemClock } from "../../../../src/runtime/clock.ts";
import { Listeners } from "../../../../src/runtime/listeners.ts";

test("a summary that goes while it is not looked after is dismissed once more, so that nothing is kept for it", async () => {
  const withdrawn = { metadata: { namespace: "fleet", name: "web" }, spec: {} };
  let stored = withdrawn;
  const changes = new Listeners();
  const deps = {
    summaries: { onChange: (listener) => changes.add(listener), list: () => [stored], get: () => stored },
    clusters: { changes: new Listeners() },
    connections: { replacements: new Listeners() },
    clock: systemClock,
    log: pino({ enabled: false }),
  };
  const dismissed = [];
  const dismiss = async () => void dismissed.push(stored);
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  void new WatchLoop(deps, { name: "drift", covers: () => true, dismiss }).run(stop.signal);
  await expect.poll(() => dismissed).toEqual([withdrawn]);

  stored = undefined;
  changes.notify(undefined, withdrawn);

  await expect.poll(() => dismissed).toEqual([withdrawn, undefined]);
});
