import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { sleep } from "../../../src/runtime/clock.ts";
import { Controller, type Result } from "../../../src/runtime/controller.ts";
import { Metrics } from "../../../src/runtime/metrics.ts";
import { Logs } from "../../support/logs.ts";
import { ManualClock } from "../../support/manual-clock.ts";

test("a scrape shows each controller's depth, latency, reconciles and errors beside the process's figures", async () => {
  const [clock, observer, log] = [new ManualClock(), new Metrics(), new Logs().logger];
  const reconcile = async (key: string): Promise<Result> => {
    if (key === "broken") throw new Error("no");
    if (key === "long") await sleep(clock, 1000);
    return key === "again" ? { retry: true } : undefined;
  };
  const backoff = { baseMs: 60_000, maxMs: 60_000 };
  const controller = new Controller({ name: "deploy", log, clock, concurrency: 1, reconcile, backoff, observer });
  for (const key of ["fine", "broken", "again", "long", "waits", "waits too"]) controller.enqueue(key);
  void controller.run(new AbortController().signal);
  await clock.advance(0);

  const scrape = async () => (await text((await observer.routes.get("/metrics")!()).body)).split("\n");

  expect(await scrape()).toEqual(
    expect.arrayContaining([
      'workqueue_depth{name="deploy"} 2',
      'controller_runtime_reconcile_total{controller="deploy",result="success"} 1',
      'controller_runtime_reconcile_total{controller="deploy",result="requeue"} 1',
      'controller_runtime_reconcile_total{controller="deploy",result="error"} 1',
      'controller_runtime_reconcile_errors_total{controller="deploy"} 1',
      expect.stringMatching(/^process_resident_memory_bytes \d+/),
    ]),
  );
  await clock.advance(1000);
  expect(await scrape()).toEqual(
    expect.arrayContaining([
      'workqueue_queue_duration_seconds_sum{name="deploy"} 2',
      'controller_runtime_reconcile_time_seconds_sum{controller="deploy"} 1',
    ]),
  );
});
