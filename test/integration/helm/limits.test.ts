import { expect, test } from "vitest";
import { chartArchive, startContentServer } from "../../support/content-server.ts";
import { chart, startStage } from "./stage.ts";

test("with no memory to spare, releases are installed one after another", async () => {
  const { fleet, oslo, entry } = await startStage();
  await fleet.restart({ memoryLimitBytes: 128 * 2 ** 20 });

  await Promise.all(
    ["a", "b", "c"].map((name) => fleet.applyProfile(name, { helmCharts: [entry({ releaseName: name })] })),
  );
  for (const name of ["a", "b", "c"]) await fleet.ready(name);

  // Helm asks for a schema as it starts, and updates its record as it ends.
  const marks = oslo.proxy.requests(({ path, verb }) => path === "/openapi/v3" || verb === "update");
  expect(marks.map(({ verb }) => verb[0]).join("")).toMatch(/^(g+u){3}$/);
});

test("a Profile's chart gets its schemas only from where the Profile may fetch", async () => {
  const [{ fleet, server, entry, data }, inner] = await Promise.all([startStage(), startContentServer()]);
  await fleet.restart({ profileAllowedHosts: [new URL(server.url).host] });
  const closed = inner.put("/closed.json", "{}");
  const refer = ($ref) => ({
    "values.schema.json": JSON.stringify({ $schema: "http://json-schema.org/draft-07/schema#", $ref }),
  });
  const install = (version, files, values) => {
    server.addChart(chart(version, files));
    const helmCharts = [entry({ chartVersion: version, releaseName: `web${version[0]}`, values })];
    return fleet.applyProfile(`web${version[0]}`, { helmCharts }, { kind: "Profile" });
  };
  const failure = async (...args) => (await fleet.reason(await install(...args), "HelmFailed")).message;
  const open = server.put(
    "/schemas/values.json",
    '{"properties": {"colour": {"$ref": "/colour.json#/definitions/name"}}}',
  );
  server.put("/colour.json", '{"definitions": {"name": {"enum": ["grey"]}}}');
  const subchart = chartArchive({ name: "sub", version: "1.0.0", files: refer(closed) });

  const [direct, packed, indirect, invalid] = await Promise.all([
    failure("3.0.0", refer(closed)),
    failure("4.0.0", { "charts/sub-1.0.0.tgz": subchart }),
    failure("5.0.0", refer(server.put("/onward.json", JSON.stringify({ $ref: closed })))),
    failure("6.0.0", refer(open), "colour: red"),
  ]);
  await fleet.ready(await install("7.0.0", refer(open)));

  for (const message of [direct, packed, indirect]) expect(message).toMatch(/closed\.json.*--profile-allowed-hosts/);
  expect(inner.requests).toEqual([]);
  expect(invalid).toMatch(/colour.*grey/);
  expect((await data("web7")).colour).toBe("grey");
});
