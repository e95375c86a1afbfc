import { expect, onTestFinished, test } from "vitest";
import { configMaps, namespaces } from "../../../src/api/resources/builtin.ts";
import { KubeClient } from "../../../src/kube/client.ts";
import { parseKubeconfig } from "../../../src/kube/kubeconfig.ts";
import { EventRecorder, events } from "../../../src/runtime/events.ts";
import { Admin } from "../../support/admin.ts";
import { Logs } from "../../support/logs.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { management, startProxy } from "../../support/planes.ts";
import { uniqueName } from "../../support/unique-name.ts";

async function setUp(name = "settings") {
  const { server, token } = await management();
  const admin = new Admin(server.client, uniqueName("events"));
  await admin.createNamespace();
  const object = await server.client.create(configMaps, { metadata: { namespace: admin.namespace, name } });
  const proxy = await startProxy(server);
  const client = new KubeClient(await parseKubeconfig(proxy.kubeconfig(token), { trusted: false }));
  onTestFinished(() => client.close());
  const [clock, logs] = [new ManualClock(), new Logs()];
  const recorder = new EventRecorder({ client, clock, log: logs.logger, instance: "replica-1" });
  return { server, admin, object, proxy, clock, logs, recorder };
}

test("kubectl describe shows the Events of a namespaced object, and a cluster-scoped one's go to default", async () => {
  const { server, admin, object, recorder } = await setUp();

  recorder.record(object, "Warning", "ApplyFailed", "the webhook said no");
  recorder.record(await admin.get(namespaces, admin.namespace), "Normal", "Ready", "all is well");
  await recorder.flush();

  expect(await server.kubectl("describe", "configmap/settings", "-n", admin.namespace)).toMatch(
    /Warning +ApplyFailed .* fleetwright +the webhook said no/,
  );
  const fieldSelector = `involvedObject.name=${admin.namespace}`;
  expect((await server.client.list(events, { namespace: "default", fieldSelector })).items).toMatchObject([
    { message: "all is well", reportingInstance: "replica-1" },
  ]);
});

test("the longest name and a huge message still make an Event", async () => {
  const { admin, object, recorder } = await setUp(`${"a".repeat(199)}-${"b".repeat(53)}`);

  recorder.record(object, "Warning", "ApplyFailed", "x".repeat(100_000));
  await recorder.flush();

  expect((await admin.list(events)).map(({ message }) => message.length)).toEqual([1024]);
});

test("repeats become one Event with a count, written once a minute and on a flush", async () => {
  const { admin, object, proxy, clock, recorder } = await setUp();

  for (let second = 0; second < 90; second++) {
    recorder.record(object, "Warning", "ApplyFailed", "again");
    await clock.advance(1000);
  }
  await recorder.flush();

  expect(await admin.list(events)).toMatchObject([
    { count: 90, firstTimestamp: "2030-01-01T00:00:00Z", lastTimestamp: "2030-01-01T00:01:29Z" },
  ]);
  expect(proxy.writes().length).toBeLessThanOrEqual(3);
});

test("an Event that has expired is written again, with its whole count", async () => {
  const { admin, object, recorder } = await setUp();
  recorder.record(object, "Warning", "ApplyFailed", "again");
  await recorder.flush();
  for (const name of await admin.names(events)) await admin.delete(events, name);

  recorder.record(object, "Warning", "ApplyFailed", "again");
  await recorder.flush();

  expect(await admin.list(events)).toMatchObject([{ count: 2 }]);
});

test("a thousand objects cannot flood the server, nor can successes or one noisy object crowd out a warning", async () => {
  const { admin, object, proxy, recorder } = await setUp();
  const numbered = (index: number) => ({ ...object, metadata: { ...object.metadata, uid: `uid-${index}` } });

  for (let index = 0; index < 1000; index++) {
    recorder.record(numbered(index), "Normal", "Ready", "deployed");
    recorder.record(object, "Warning", "ApplyFailed", `attempt ${index}`);
  }
  recorder.record(numbered(999), "Warning", "ApplyFailed", "the one that matters");
  await recorder.flush();

  expect(proxy.writes()).toHaveLength(100 + 25 + 1);
  expect((await admin.list(events)).map(({ message }) => message)).toContain("the one that matters");
});

test("a server that refuses Events costs one line in the log, and later Events get through", async () => {
  const { admin, object, proxy, logs, recorder } = await setUp();
  proxy.fail({ resource: "events" }, 403, { times: 3 });

  for (const message of ["one", "two", "three", "four"]) recorder.record(object, "Normal", "Ready", message);
  await recorder.flush();

  expect(logs.at("warn")).toMatchObject([{ msg: "cannot write an Event", error: "injected 403" }]);
  expect(await admin.list(events)).toMatchObject([{ message: "four" }]);
});
