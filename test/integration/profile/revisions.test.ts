import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { digestOf } from "../../../src/api/digest.ts";
import { annotations } from "../../../src/api/labels.ts";
import { BlobStore } from "../../../src/revision/blob-store.ts";
import { Collector } from "../../../src/revision/collector.ts";
import { systemClock } from "../../../src/runtime/clock.ts";
import { startFleet } from "../../support/fleet.ts";

async function storage() {
  const fleet = await startFleet({ start: false });
  const shared = { client: fleet.admin.client, namespace: fleet.namespace, clock: systemClock };
  return {
    fleet,
    archive: () => new BlobStore<object>({ ...shared, noun: "revision", digestOf, freshForMs: 0 }),
    collector: new Collector({ ...shared, intervalMs: 1000, log: fleet.logs.logger }),
  };
}

test("a deleted revision is rendered again, and never taken for empty content", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const oslo = fleet.cluster("oslo");
  const { namespace } = fleet.management;
  await fleet.deploy("web", fleet.configMap("settings"));
  await fleet.ready("web");
  await fleet.stop();
  const name = `revision-${(await fleet.summary("web", "oslo"))?.status?.revision}-0`;
  await fleet.admin.delete("Secret", name, namespace);
  await oslo.delete("ConfigMap", "settings");
  await fleet.editProfile("web", { metadata: { annotations: { [annotations.retrigger]: "1" } } });

  await fleet.start();

  await fleet.admin.appears("Secret", name, namespace);
  await oslo.appears("ConfigMap", "settings");
  expect(oslo.proxy.writes({ verb: "delete" })).toEqual([]);
});

test("a large revision is split, counts as missing without one part, and is mended by a save", async () => {
  const { fleet, archive } = await storage();
  const value = { noise: randomBytes(1_200_000).toString("base64") };
  const digest = digestOf(value);
  await archive().save(digest, value);
  expect(await fleet.admin.names("Secret")).toEqual([`revision-${digest}-0`, `revision-${digest}-1`]);

  await fleet.admin.delete("Secret", `revision-${digest}-1`);
  await expect(archive().load(digest)).rejects.toMatchObject({ reason: "RevisionMissing" });

  await archive().save(digest, value);
  expect(digestOf(await archive().load(digest))).toBe(digest);
});

test("the collector deletes only what two scans in a row found unused and untouched", async () => {
  const { fleet, archive, collector } = await storage();
  const save = (name: string) => archive().save(digestOf({ name }), { name });
  const names = ["unused", "reused", "referenced"];
  const left = async () => {
    const values = await Promise.all(names.map((name) => archive().find(digestOf({ name }))));
    return names.filter((_, index) => values[index]);
  };
  await Promise.all(names.map(save));
  await fleet.applyProfile("web", {}, { annotations: { revision: digestOf({ name: "referenced" }) } });

  await collector.scan();
  expect(await left()).toEqual(names);
  await save("reused");
  await collector.scan();
  expect(await left()).toEqual(["reused", "referenced"]);
  await collector.scan();
  expect(await left()).toEqual(["referenced"]);
});
