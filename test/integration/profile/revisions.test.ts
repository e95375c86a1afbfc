import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { digestOf } from "../../../src/api/digest.ts";
import { annotations } from "../../../src/api/labels.ts";
import { BlobStore } from "../../../src/revision/blob-store.ts";
import { Collector, referencedDigests } from "../../../src/revision/collector.ts";
import { systemClock } from "../../../src/runtime/clock.ts";
import { startFleet } from "../../support/fleet.ts";

const asTemplate = { annotations: { [annotations.template]: "true" } };

async function storage() {
  const fleet = await startFleet({ start: false });
  const shared = { client: fleet.admin.client, namespace: fleet.namespace, clock: systemClock };
  return {
    fleet,
    archive: () => new BlobStore<object>({ ...shared, noun: "revision", digestOf, freshForMs: 0 }),
    collector: new Collector({
      ...shared,
      referenced: () => referencedDigests(shared.client),
      intervalMs: 1000,
      log: fleet.logs.logger,
    }),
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

test("what the clusters' revisions share is stored once, opens after a restart, and outlives the base's own use", async () => {
  const { fleet, archive, collector } = await storage();
  const shared = randomBytes(100_000).toString("base64");
  const values = ["cairo", "lima", "oslo", "paris"].map((name) => ({ text: `${name} ${shared} ${name}` }));
  const store = archive();
  await Promise.all(values.map((value) => store.save(digestOf(value), value, "web")));

  const sizes = (await fleet.admin.list("Secret")).map(({ data }) => data.part.length).sort((a, b) => a - b);
  expect(sizes.map((size) => size < 200)).toEqual([true, true, true, false]);

  await fleet.applyProfile("web", {}, { annotations: { revision: digestOf(values[3]) } });
  for (let scans = 0; scans < 4; scans++) await collector.scan();
  expect(await fleet.admin.names("Secret")).toHaveLength(2);
  expect(await archive().load(digestOf(values[3]))).toEqual(values[3]);
});

test("a deleted base is never taken for content, and the revisions that needed it are stored again", async () => {
  const fleet = await startFleet({ clusters: { lima: {}, oslo: {}, paris: {} } });
  const { namespace } = fleet.management;
  const shared = randomBytes(20_000).toString("hex");
  await fleet.putSource("web", fleet.configMap("settings", { shared, name: "{{ .ClusterName }}" }), asTemplate);
  await fleet.applyProfile("web", { policyRefs: [{ kind: "ConfigMap", namespace: fleet.namespace, name: "web" }] });
  await fleet.ready("web");
  await fleet.stop();
  const digests = await Promise.all(
    ["lima", "oslo", "paris"].map(async (name) => (await fleet.summary("web", name)).status.revision),
  );
  const stored = await Promise.all(
    digests.map((digest) => fleet.admin.get("Secret", `revision-${digest}-0`, namespace)),
  );
  const bases = stored.filter(({ metadata }) => !metadata.annotations["fleetwright.io/base"]);
  expect(bases).toHaveLength(1);
  await fleet.admin.delete("Secret", bases[0].metadata.name, namespace);
  for (const name of ["lima", "oslo", "paris"]) await fleet.cluster(name).delete("ConfigMap", "settings");
  await fleet.editProfile("web", { metadata: { annotations: { [annotations.retrigger]: "1" } } });

  await fleet.start();

  for (const name of ["lima", "oslo", "paris"]) {
    await fleet.cluster(name).appears("ConfigMap", "settings");
    expect((await fleet.cluster(name).get("ConfigMap", "settings")).data).toEqual({ shared, name });
  }
});
