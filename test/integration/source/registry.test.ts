import { execFileSync } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { withScratch } from "../../../src/runtime/process.ts";
import { manifestFiles } from "../../../src/source/tree.ts";
import { tarball, blobOf } from "../../support/content-server.ts";
import { contentTools } from "../../support/planes.ts";
import { registryLogin, startRegistry } from "../../support/registry.ts";
import { failure, startReaders, times } from "../../unit/source/fixtures.ts";

test("charts and artifacts come from a real registry that asks for a login", async () => {
  const registry = await startRegistry({ requireLogin: true });
  const { charts, urls, putSecret } = startReaders();
  const credentials = putSecret("login", registryLogin);
  for (const version of ["1.0.0", "1.1.0+build.7"]) await registry.pushChart({ name: "web", version });
  const request = { repositoryURL: registry.url, name: "web", plainHTTP: true, credentials };
  const versionOf = async (version, more) => (await charts.fetch({ ...request, version, ...more })).info.version;

  expect(new Set(await times(50, () => versionOf("1.1.0+build.7")))).toEqual(new Set(["1.1.0+build.7"]));
  expect([await versionOf("^1"), await versionOf("v1.0.0")]).toEqual(["1.1.0+build.7", "1.0.0"]);
  await expect.poll(() => registry.downloads()).toBe(2);
  expect(await failure(versionOf("2.0.0"))).toMatch(/no version "2.0.0"; the newest is 1.1.0\+build.7/);
  expect(await failure(versionOf("1.0.0", { credentials: undefined }))).toMatch(/^SourceUnavailable.*HTTP 401/);

  const packed = await registry.pushArtifact("app", "packed", { app: tarball({ "a.yaml": "1", "notes.md": "2" }) });
  await registry.pushArtifact("app", "files", {
    "b.yaml": "3",
    "notes.md": "4",
    more: tarball({ "more/c.json": "5" }),
  });
  await registry.pushIndex("app", "latest", [packed]);
  const files = async (suffix) => {
    const id = { kind: "URL", url: `oci://${registry.host}/app${suffix}`, plainHTTP: true, secret: credentials };
    return manifestFiles(id, await urls.read(id));
  };
  for (const suffix of [":packed", `@${packed.digest}`, ""]) expect(await files(suffix)).toEqual({ "a.yaml": "1" });
  expect(await files(":files")).toEqual({ "b.yaml": "3", "more/c.json": "5" });
  expect(await failure(files(":absent"))).toMatch(/^SourceUnavailable.*HTTP 404/);
});

test("Helm reads a chart that was packed from a directory", async () => {
  const long = `templates/${"n".repeat(150)}.yaml`;
  const files = {
    "Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0",
    big: "x".repeat(200_000),
    [long]: 'size: {{ len (.Files.Get "big") }}',
  };
  const { archive } = await startReaders().charts.fromArchive(blobOf(files), ".", "it");
  const { helm } = await contentTools();

  const output = await withScratch(async (cwd) => {
    await writeFile(join(cwd, "web.tgz"), Buffer.from(archive, "base64"));
    return execFileSync(helm, ["template", "./web.tgz"], { cwd, env: { HOME: cwd }, encoding: "utf8" });
  });

  expect(output).toContain(`${long}\nsize: 200000`);
});
