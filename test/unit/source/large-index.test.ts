import { expect, test } from "vitest";
import { chartArchive, startContentServer, tarball } from "../../support/content-server.ts";
import { failure, startReaders } from "./fixtures.ts";

async function serving(index) {
  const server = await startContentServer();
  server.put("/index.yaml", index);
  server.put("/web-1.0.7.tgz", chartArchive({ name: "web", version: "1.0.7" }));
  const { charts, clock } = startReaders();
  return { server, clock, fetch: () => charts.fetch({ repositoryURL: server.url, name: "web", version: "~1.0.7" }) };
}

test("a chart is found in an index of 25 MB", async () => {
  const entry = (name, version) =>
    `  - description: ${"Café — ".repeat(100)}\n    keywords:\n    - a\n    urls:\n    - ${name}-${version}.tgz\n    version: ${version}\n`;
  const versions = Array.from({ length: 200 }, (_, index) => `${index}.0.7`);
  const names = Array.from({ length: 125 }, (_, index) => (index === 100 ? "web" : `chart${index}`));
  const charts = names.map((name) => `  ${name}:\n${versions.map((version) => entry(name, version)).join("")}`);
  const index = Buffer.from(`apiVersion: v1\nentries:\n${charts.join("")}generated: now\n`);

  expect(index.length).toBeGreaterThan(25e6);
  expect((await (await serving(index)).fetch()).info).toEqual({ name: "web", version: "1.0.7" });
});

test.each([
  ["too long to parse", () => `[${"{},".repeat(12e6)}]`, "32 MiB"],
  ["under the chart's name", () => `entries:\n  web: [${"0,".repeat(3e6)}]`, "2,500,000 keys and values"],
])("junk that is %s is TooLarge, and is not downloaded again at once", async (_, index, limit) => {
  const { server, clock, fetch } = await serving(index());

  expect(await failure(fetch())).toMatch(new RegExp(`^TooLarge: .*index.yaml: .*${limit}`));
  await clock.advance(30_000);
  expect(await failure(fetch())).toMatch(/^TooLarge/);
  expect(server.count("/index.yaml")).toBe(1);
});

test("a chart whose Chart.yaml unpacks to megabytes is TooLarge", async () => {
  const { server, fetch } = await serving("entries:\n  web: [{version: 1.0.7, urls: [big.tgz]}]");
  server.put("/big.tgz", tarball({ "web/Chart.yaml": `[${"{},".repeat(1e6)}]` }));

  expect(await failure(fetch())).toMatch(/^TooLarge: .*Chart.yaml is larger than/);
});
