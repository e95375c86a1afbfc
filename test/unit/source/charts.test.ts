import { dump } from "js-yaml";
import { expect, test } from "vitest";
import { offersIn } from "../../../src/source/charts/index-file.ts";
import { openChart } from "../../../src/source/charts/package.ts";
import { rangeFreshnessMs } from "../../../src/source/charts/repositories.ts";
import { isSameVersion } from "../../../src/source/charts/versions.ts";
import { failureMemoryMs } from "../../../src/source/memo.ts";
import { basicAuth, chartArchive, startContentServer, blobOf } from "../../support/content-server.ts";
import { failure, startReaders, times } from "./fixtures.ts";

const login = { username: "user", password: "hunter2" };
const namesIn = async ({ archive }) => [...(await openChart(Buffer.from(archive, "base64"), "it")).keys()];
const chartYaml = (name, dependencies) => dump({ apiVersion: "v2", name, version: "1.0.0", dependencies });

async function startRepository(...versions: string[]) {
  const [server, readers] = [await startContentServer(), startReaders()];
  for (const version of versions) server.addChart({ name: "web", version });
  const fetch = (version, more) => readers.charts.fetch({ repositoryURL: server.url, name: "web", version, ...more });
  return { ...readers, server, fetch, versionOf: async (...args) => (await fetch(...args)).info.version };
}

test("a version is downloaded once, however it is asked for, and a miss refreshes the index", async () => {
  const { server, fetch, versionOf } = await startRepository("1.2.0", "1.10.0", "2.0.0-rc.1");

  await times(1000, () => fetch("1.10.0"));
  expect([await versionOf("v1.10.0"), await versionOf(">=1"), await versionOf("1.2")]).toEqual([
    "1.10.0",
    "1.10.0",
    "1.2.0",
  ]);
  expect([server.count("/index.yaml"), server.count("/web-1.10.0.tgz")]).toEqual([1, 1]);

  server.addChart({ name: "web", version: "3.0.0" });
  expect(await versionOf("3.0.0")).toBe("3.0.0");
  await times(100, () => failure(fetch("4.0.0")));
  expect(await failure(fetch("4.0.0"))).toMatch(
    /^SourceUnavailable: chart web in .* no version "4.0.0"; the newest is 3.0.0/,
  );
  expect(await failure(fetch("latest"))).toMatch(/^InvalidSpec.*neither a version nor a range/);
  expect(server.count("/index.yaml")).toBe(3);
});

test("a range sees a new version once the index is no longer fresh", async () => {
  const { server, clock, versionOf } = await startRepository("1.0.0");
  await versionOf("^1");
  server.addChart({ name: "web", version: "1.1.0" });

  expect(await versionOf("^1")).toBe("1.0.0");
  await clock.advance(rangeFreshnessMs);
  expect(await versionOf("^1")).toBe("1.1.0");
});

test("a chart that differs from its index is refused until the two agree", async () => {
  const { server, clock, fetch, versionOf } = await startRepository("1.0.0");
  const changed = { name: "web", version: "1.0.0", files: { extra: "x" } };
  server.put("/web-1.0.0.tgz", chartArchive(changed));

  expect(await failure(fetch("1.0.0"))).toMatch(/^SourceUnavailable.*the download has digest/);
  server.addChart(changed);
  await clock.advance(failureMemoryMs);
  expect(await versionOf("1.0.0")).toBe("1.0.0");
});

test("a package of another version than its index lists is refused until the index is corrected", async () => {
  const { server, clock, fetch, versionOf } = await startRepository("2.0.0");
  const archive = chartArchive({ name: "web", version: "2.0.0" });
  server.addChart({ name: "web", version: "1.0.0" }, { archive, link: "web-2.0.0.tgz" });

  expect(await failure(fetch("1.0.0"))).toMatch(/^SourceInvalid: version 1.0.0 of .* a package of version 2.0.0$/);
  server.addChart({ name: "web", version: "1.0.0" });
  await clock.advance(failureMemoryMs);
  expect(await versionOf("1.0.0")).toBe("1.0.0");
});

test.each([
  ["1.0.0", "v1.0.0", true],
  ["1.0", "1.0.0", true],
  ["1.0.0", "1.0.0+a", true],
  ["1.0.0+a", "1.0.0+b", false],
  ["1.0.0", "1.0.0-rc.1", false],
  ["1.0.0", "nightly", false],
])("whether a chart listed as %s may hold version %s: %s", (listed, held, expected) => {
  expect(isSameVersion(listed, held)).toBe(expected);
});

test("YAML tags, nulls and merges in an index, and tags in a Chart.yaml, are read as Helm reads them", async () => {
  const { server, versionOf } = await startRepository();
  const files = { "Chart.yaml": "name: web\nversion: !!str 1.10.0\ndeprecated: !!bool false" };
  server.put("/w.tgz", chartArchive({ name: "web", version: "1.10.0", files }));
  const index = `
entries:
  web:
  - <<: {urls: !!seq [w.tgz]}
    version: 1.10.0
    created: !!timestamp 2024-05-01T10:00:00Z
    digest: null
    annotations: !custom {a: !!int 1}
generated: !!timestamp "2024-05-01T10:00:00Z"`;
  server.put("/index.yaml", index);

  expect(await versionOf("1.10.0")).toBe("1.10.0");
});

test("a repository's login loses the newline of the file that it came from, and keeps its spaces", async () => {
  const { server, putSecret, versionOf } = await startRepository("1.0.0");
  server.requireLogin({ username: "user", password: "hunter2 " });
  const config = JSON.stringify({ auths: { [server.url]: { auth: btoa("user:hunter2 \n") } } });

  for (const data of [{ username: "user\n", password: "hunter2 \r\n" }, { config }]) {
    expect(await versionOf("1.0.0", { credentials: putSecret("login", data) })).toBe("1.0.0");
  }
});

test("a private chart is not served from the cache to someone without its credentials", async () => {
  const { server, putSecret, fetch, versionOf } = await startRepository("1.0.0");
  server.requireLogin(login);
  const config = JSON.stringify({ auths: { [`${server.url}/v1/`]: { auth: btoa("user:hunter2") } } });

  expect(await versionOf("1.0.0", { credentials: putSecret("plain", login, "Opaque") })).toBe("1.0.0");
  expect(await versionOf("1.0.0", { credentials: putSecret("docker", { ".dockerconfigjson": config }) })).toBe("1.0.0");
  expect(await failure(fetch("1.0.0"))).toMatch(/HTTP 401/);
  expect(await failure(fetch("1.0.0", { credentials: putSecret("bad", { "config.json": "hunter2" }) }))).toBe(
    'SourceInvalid: Secret default/bad has no Docker config under key "config.json"',
  );
});

test("credentials reach a chart on another host only with passCredentialsAll", async () => {
  const [{ server, putSecret, fetch }, away] = [await startRepository(), await startContentServer()];
  const chart = { name: "web", version: "1.0.0" };
  server.addChart(chart, { link: away.url + away.addChart(chart) });
  const credentials = putSecret("login", login);

  await fetch("1.0.0", { credentials });
  await fetch("1.0.0", { credentials, passCredentialsAll: true });

  expect(away.requests.map((each) => each.authorization)).toEqual([undefined, basicAuth(login)]);
});

test("an index is read in any layout, and only for the chart that is wanted", () => {
  const listed = (version) => [{ version, description: "web:\n- not a key", urls: ["w.tgz"] }, { version: "no URL" }];
  const index = {
    apiVersion: "v1",
    entries: { app: listed("1"), web: listed("1.10"), "web-2": listed("3") },
    generated: "now",
  };
  const shared = listed("1.10");
  const layouts = [
    dump(index),
    dump(index, { noArrayIndent: true }),
    dump(index, { indent: 4 }).replaceAll("\n", "\r\n"),
    JSON.stringify(index),
  ];

  for (const text of [...layouts, dump({ entries: { app: shared, web: shared } })]) {
    expect([offersIn(Buffer.from(text), "web", "it"), offersIn(Buffer.from(text), "db", "it")]).toEqual([
      [{ version: "1.10", location: "w.tgz" }],
      [],
    ]);
  }
  expect(offersIn(Buffer.from(dump(index).replace("  app:", "  app: [}")), "web", "it")).toHaveLength(1);
  expect(() => offersIn(Buffer.from("<html>"), "web", "it")).toThrow("it is not the index of a chart repository");
});

test("a directory is packed the same every time, without what .helmignore names", async () => {
  const { charts } = startReaders();
  const kept = [".helmignore", "Chart.yaml", "docs", "sub/top.txt", "templates/a.yaml"];
  const files = Object.fromEntries(
    [...kept, "a.bak", "sub/b.bak", "top.txt", "sub/docs/c", "templates/.swp"].map((path) => [`web/${path}`, path]),
  );
  Object.assign(files, { "web/Chart.yaml": chartYaml("web"), "web/.helmignore": "# c\n*.ba[jk]\n/top.txt\ndocs/\n" });

  const chart = await charts.fromArchive(blobOf(files), "./web/", "it");

  expect(await namesIn(chart)).toEqual(kept);
  expect(
    await charts.fromArchive(
      blobOf(Object.fromEntries(Object.entries({ ...files, other: "x" }).reverse())),
      "web",
      "it",
    ),
  ).toEqual(chart);
  expect(await charts.fromArchive(blobOf({ "w.tgz": Buffer.from(chart.archive, "base64") }), "w.tgz", "it")).toEqual(
    chart,
  );
  expect(await failure(charts.fromArchive(blobOf(files), "db", "it"))).toMatch(/^SourceNotFound/);
  expect(await failure(charts.fromArchive(blobOf(files), "web/sub", "it"))).toMatch(/Chart.yaml is missing/);
});

test("dependencyUpdate adds only what is missing, and never reads outside the source", async () => {
  const { server, charts, fetch } = await startRepository("1.0.0", "1.4.0");
  const remote = { name: "web", version: "^1", repository: server.url };
  const build = (...dependencies) => {
    const files = {
      "app/Chart.yaml": chartYaml("app", dependencies),
      "app/charts/db/Chart.yaml": chartYaml("db"),
      "lib/Chart.yaml": chartYaml("lib"),
    };
    return charts.fromArchive(blobOf(files), "app", "it", { dependencyUpdate: true });
  };
  server.addChart({ name: "top", version: "1.0.0", files: { "Chart.yaml": chartYaml("top", [remote]) } });

  const chart = await build(remote, { ...remote, name: "db" }, { name: "lib", repository: "file://../lib" });

  expect(await namesIn(chart)).toEqual([
    "Chart.yaml",
    "charts/db/Chart.yaml",
    "charts/lib-1.0.0.tgz",
    "charts/web-1.4.0.tgz",
  ]);
  expect(await namesIn(await fetch("1.0.0", { name: "top", dependencyUpdate: true }))).toEqual([
    "Chart.yaml",
    "charts/web-1.4.0.tgz",
  ]);
  expect(await failure(build({ name: "x", repository: "file://../../x" }))).toMatch(/leads outside the source/);
  expect(await failure(build({ name: "app", repository: "file://." }))).toMatch(/cycle/);
  expect(await failure(build({ name: "x", repository: "@stable" }))).toMatch(/has no http, https or oci repository/);
});
