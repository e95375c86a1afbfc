import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { startContentServer, tarball } from "../../support/content-server.ts";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";

test("a URL is followed at its interval, and while it is down nothing is deleted, though it is optional", async () => {
  const [fleet, server] = await Promise.all([startFleet({ clusters: { oslo: {} } }), startContentServer()]);
  const publish = (name) =>
    server.put("/all.tgz", tarball({ "a.json": JSON.stringify(fleet.configMap(name)), README: "hello" }));
  await fleet.applyProfile("web", {
    policyRefs: [{ remoteURL: { url: publish("one"), interval: "1s" }, optional: true }],
  });
  await fleet.ready("web");

  server.put("/all.tgz", (_, response) => response.writeHead(503).end());
  expect((await fleet.reason("web", "SourceUnavailable")).message).toContain("503");
  expect(await fleet.cluster("oslo").names("ConfigMap")).toEqual(["one"]);

  publish("two");
  await eventually(async () => expect(await fleet.cluster("oslo").names("ConfigMap")).toEqual(["two"]));
});

test("a hanging chart server and an oversized archive each fail only their own profile, and delete nothing", async () => {
  const [fleet, server] = await Promise.all([
    startFleet({ clusters: { oslo: {} }, controller: { timings: { fetchTimeoutMs: 1000 } } }),
    startContentServer(),
  ]);
  for (const name of ["chart", "archive"]) await fleet.deploy(name, fleet.configMap(name));
  for (const name of ["chart", "archive"]) await fleet.ready(name);
  // Gzip members may follow one another, which makes half a gigabyte of zeros cheap to write.
  const bomb = Buffer.concat(Array(512).fill(gzipSync(Buffer.alloc(2 ** 20))));
  const binaryData = { "kustomize.tar.gz": bomb.toString("base64") };
  await fleet.admin.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "bomb" }, binaryData });
  server.hang();

  const chart = { repositoryURL: server.url, repositoryName: "r", chartName: "web", chartVersion: "1.0.0" };
  await fleet.applyProfile("chart", { helmCharts: [{ ...chart, releaseName: "web", releaseNamespace: fleet.target }] });
  await fleet.applyProfile("archive", { kustomizationRefs: [{ kind: "ConfigMap", name: "bomb" }] });
  await fleet.deploy("bystander", fleet.configMap("bystander"));

  await fleet.ready("bystander");
  expect((await fleet.reason("chart", "SourceUnavailable")).message).toMatch(/index\.yaml.*no full answer/);
  expect((await fleet.reason("archive", "TooLarge")).message).toContain("bomb");
  expect(await fleet.cluster("oslo").names("ConfigMap")).toEqual(["archive", "bystander", "chart"]);
});
