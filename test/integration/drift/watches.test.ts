import { expect, onTestFinished, test } from "vitest";
import { configMaps } from "../../../src/api/resources/builtin.ts";
import { Watches } from "../../../src/cluster/watches.ts";
import { defaultBackoff } from "../../../src/runtime/backoff.ts";
import { eventually } from "../../support/eventually.ts";
import { JumpingClock } from "../../support/jumping-clock.ts";
import { startKube } from "../../support/kube.ts";

test("a cluster that sends no bookmarks is watched again, and nothing is read again for that", async () => {
  const { proxy, client, namespace, logs, put } = await startKube();
  const clock = new JumpingClock();
  // Each watch ends after a short silence, and seems to have lasted the usual one.
  const watch = client.watch.bind(client);
  client.watch = (type, onEvent, options) => {
    clock.jump(150_000);
    return watch(type, onEvent, { ...options, silenceMs: 50 });
  };
  proxy.dropBookmarks();
  const told: string[] = [];
  const watches = new Watches({ backoff: defaultBackoff, clock, log: logs.logger });
  const topic = { client, type: configMaps, namespace };
  onTestFinished(watches.subscribe(topic, (changed) => told.push(changed?.metadata.name ?? "everything")));

  await eventually(() => expect(proxy.requests({ verb: "watch" }).length).toBeGreaterThan(2));
  await put("a");

  await expect.poll(() => told).toEqual(["everything", "a"]);
});
