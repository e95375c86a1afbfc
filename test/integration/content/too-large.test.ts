import { expect, test } from "vitest";
import { annotations } from "../../../src/api/labels.ts";
import { startContentServer, tarball } from "../../support/content-server.ts";
import { startFleet } from "../../support/fleet.ts";

test("profiles that would exhaust the controller are TooLarge, also after a restart, while another deploys", async () => {
  const fleet = await startFleet({ clusters: { oslo: {}, lima: {} } });
  const server = await startContentServer();
  const keys = (count, make) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`k${n}.yaml`, make(n)]));
  const flood = (n) => fleet.configMap(`{{ .ClusterName }}-${n}`, { a: "{{ repeat 15000000 `x` }}" });
  const template = await fleet.putSource("template", keys(100, flood), { annotations: { [annotations.template]: "" } });
  const url = server.put("/a.tgz", tarball(keys(12, () => `[${"{},".repeat(900_000)}]`)));
  server.put("/index.yaml", `[${"{},".repeat(12e6)}]`);
  const chart = { repositoryURL: server.url, repositoryName: "r", chartName: "web", chartVersion: "1.0.0" };
  const copies = Array.from({ length: 17 }, (_, n) => ({ op: "copy", from: "/data", path: `/data/${n}` }));
  const messages = {
    template: /\/template, key "k1.yaml": .*limit of 16,777,216 characters/,
    archive: /a\.tgz: .*limit of 16 MiB/,
    index: /index\.yaml: .*limit of 32 MiB/,
    patch: /spec.patches\[0\].*limit is 100,000 keys and values/,
  };
  const expectRefusals = async () => {
    for (const [name, message] of Object.entries(messages))
      expect((await fleet.reason(name, "TooLarge")).message).toMatch(message);
  };

  await fleet.applyProfile("template", { policyRefs: [template] });
  await fleet.applyProfile("archive", { policyRefs: [{ remoteURL: { url } }] });
  await fleet.applyProfile("index", { helmCharts: [{ ...chart, releaseName: "web", releaseNamespace: fleet.target }] });
  await fleet.deploy("patch", fleet.configMap("patched", { a: "b" }), {
    patches: [{ patch: JSON.stringify(copies), target: { kind: "ConfigMap" } }],
  });
  await fleet.deploy("healthy", fleet.configMap("before"));
  await fleet.ready("healthy");
  await expectRefusals();

  await fleet.stop();
  // A new generation, so that only the new controller's answer counts.
  for (const name of Object.keys(messages)) await fleet.editProfile(name, { spec: { tier: 50 } });
  await fleet.deploy("healthy", fleet.configMap("after"), { tier: 50 });
  await fleet.start();

  await fleet.ready("healthy");
  await expectRefusals();
  expect(await fleet.cluster("oslo").names("ConfigMap")).toEqual(["after"]);
});
