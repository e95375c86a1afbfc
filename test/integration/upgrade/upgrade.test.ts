/** Each JSON file here is all that a release stored for one small fleet. docs/development.md says how to add one. */
import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { sha256 } from "../../../src/api/digest.ts";
import { groupVersionKindOf } from "../../../src/api/object.ts";
import { Discovery } from "../../../src/kube/discovery.ts";
import { startFleet } from "../../support/fleet.ts";

const NAMESPACE = "released";

/** The server picks new UIDs and the cluster has a new address, so what refers to the old ones is brought in line. */
async function load(client, objects, replacements = new Map<string, string>()): Promise<void> {
  const discovery = new Discovery(client);
  for (const stored of objects) {
    const text = [...replacements].reduce((all, [from, to]) => all.replaceAll(from, to), JSON.stringify(stored));
    const { status, ...object } = JSON.parse(text);
    const type = await discovery.resolve(groupVersionKindOf(object));
    const { metadata } = await client.create(type, { ...object, metadata: { ...object.metadata, uid: undefined } });
    replacements.set(stored.metadata.uid, metadata.uid);
    if (status && type.group !== "") await client.updateStatus(type, { ...object, metadata, status });
  }
}

test.each(["v1"])(
  "what %s stored is taken up without a write to the cluster, and can then be edited",
  async (format) => {
    const { management, workload } = JSON.parse(await readFile(new URL(`${format}.json`, import.meta.url), "utf8"));
    const fleet = await startFleet({ start: false });
    await fleet.admin.createNamespace(NAMESPACE);
    const oslo = await fleet.addCluster("oslo", {}, { namespace: NAMESPACE });
    await fleet.admin.delete("SveltosCluster", "oslo", NAMESPACE);
    const { endpoint } = management.find(({ kind }) => kind === "SveltosCluster").status;
    await load(oslo.client, workload);
    await load(fleet.admin.client, management, new Map([[endpoint, sha256(oslo.proxy.url).slice(0, 12)]]));
    const generated = async () => [
      (await oslo.get("Secret", "db", NAMESPACE)).data.password,
      (await oslo.get("Secret", "chart", NAMESPACE)).data.token,
    ];
    const before = await generated();

    await fleet.start();
    await expect.poll(async () => (await oslo.registration()).status.clusterID).toBeDefined();
    await fleet.settled();
    for (const name of ["manifests", "chart"]) await fleet.ready(name);
    expect(oslo.proxy.writes().map(String)).toEqual([]);

    const { plain, secret } = (await fleet.admin.get("ConfigMap", "manifests", NAMESPACE)).data;
    const data = { plain: plain.slice(0, plain.lastIndexOf("---")), secret: secret.replace("first", "second") };
    await fleet.admin.patch("ConfigMap", "manifests", { data }, NAMESPACE);
    await oslo.gone("ConfigMap", "dropped", NAMESPACE);
    const [release] = (await fleet.profile("chart")).spec.helmCharts;
    await fleet.editProfile("chart", { spec: { helmCharts: [{ ...release, values: `${release.values}\nmore: 1` }] } });
    await fleet.ready("chart");

    expect(await oslo.has("Secret", "sh.helm.release.v1.web.v2", NAMESPACE)).toBe(true);
    expect(atob((await oslo.get("Secret", "db", NAMESPACE)).data.host)).toBe("second");
    expect(await generated()).toEqual(before);
  },
);
