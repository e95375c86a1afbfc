import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { Header } from "tar";
import { expect, test } from "vitest";
import { ReconcileError } from "../../../src/api/failure.ts";
import { blobSource } from "../../../src/source/source.ts";
import { archiveLimits, writeArchive } from "../../../src/source/tar.ts";
import { manifestFiles, unpack } from "../../../src/source/tree.ts";
import { tarball, treeOf } from "../../support/content-server.ts";
import { failure } from "./fixtures.ts";

const sourceOf = (bytes) => blobSource(Buffer.from(bytes).toString("base64"));
const open = async (bytes) =>
  Object.fromEntries([...(await unpack(sourceOf(bytes), "it"))].map(([path, content]) => [path, String(content)]));
const file = (path, content = "x") => writeArchive(treeOf({ [path]: content })).subarray(0, -1024);
const tar = (...entries) => Buffer.concat([...entries, Buffer.alloc(1024)]);

function link(path, linkpath, type = "SymbolicLink") {
  const block = Buffer.alloc(512);
  new Header({ path, linkpath, type, size: 0, mode: 0o644, mtime: new Date(0) }).encode(block);
  return block;
}

test("files come back as they were packed, whatever their names and sizes", async () => {
  const name = fc.string({ unit: fc.constantFrom("a", "é", " ", "-"), minLength: 1, maxLength: 150, size: "max" });
  const files = fc.dictionary(
    name.map((each) => `d/${each}`),
    fc.string({ maxLength: 1100, size: "max" }),
    { minKeys: 1, noNullPrototype: true },
  );
  await fc.assert(
    fc.asyncProperty(files, async (each) => {
      expect(await open(tarball(each))).toEqual(each);
    }),
    { seed: 1, numRuns: 50 },
  );
});

test("links inside the archive become copies", async () => {
  const archive = tar(
    file("./base/a"),
    link("env/base", "../base"),
    link("b", "env/base/a"),
    link("env/c", "base/a", "Link"),
  );

  expect(await open(archive)).toEqual({ "base/a": "x", "env/base/a": "x", b: "x", "env/c": "x" });
});

test.each([
  ["a path that climbs out", tar(file("a/../../b")), /^SourceInvalid.*leads outside/],
  ["an absolute path", tar(file("/b")), /^SourceInvalid.*leads outside/],
  ["a link that climbs out", tar(file("a"), link("l", "../a")), /^SourceInvalid.*"l" leads to nothing/],
  ["an absolute link", tar(file("a"), link("l", "/a")), /^SourceInvalid.*"l" leads to nothing/],
  ["a file behind a link", tar(link("l", "."), file("l/a")), /^SourceInvalid.*clashes/],
  ["links in a ring", tar(link("a", "b"), link("b", "a")), /^SourceInvalid.*loop/],
  ["a link to its own directory", tar(link("d/l", ".")), /^SourceInvalid.*loop/],
  ["a named pipe", tar(link("p", "", "FIFO")), /^SourceInvalid.*not a file/],
  ["a file cut short", file("a", "x".repeat(2000)).subarray(0, 1024), /^SourceInvalid.*damaged/],
  ["gzip inside gzip", gzipSync(tarball({ a: "x" })), /^SourceInvalid.*not a tar/],
  ["too many levels", tar(file(`${"d/".repeat(archiveLimits.depth)}a`)), /^TooLarge.*levels/],
  ["too many entries", Buffer.concat(Array(archiveLimits.entries + 1).fill(file("a", ""))), /^TooLarge.*entries/],
  ["too many bytes", Buffer.concat(Array(101).fill(gzipSync(Buffer.alloc(2 ** 20)))), /^TooLarge.*bytes/],
  [
    "links that multiply",
    tar(file("d0/a"), ...Array.from({ length: 40 }, (_, n) => link(`d${(n >> 1) + 1}/l${n}`, `../d${n >> 1}`))),
    /^TooLarge.*entries/,
  ],
])("an archive with %s is refused", async (_, archive, expected) => {
  expect(await failure(open(archive))).toMatch(expected);
});

test("a damaged archive gives files or a clean error", async () => {
  const archive = tar(file("a/b"), link("c", "a"), file("n".repeat(200)));
  const edits = fc.array(fc.tuple(fc.nat(archive.length - 1), fc.nat(255)), { maxLength: 4 });
  const property = fc.asyncProperty(edits, fc.nat(archive.length), async (changes, cut) => {
    const damaged = Buffer.from(archive);
    for (const [at, byte] of changes) damaged[at] = byte;
    const outcome = await unpack(sourceOf(damaged.subarray(0, archive.length - cut)), "it").catch((error) => error);
    expect(outcome instanceof Map || outcome instanceof ReconcileError).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a URL's body may be plain, gzipped or an archive, of which only manifests count", async () => {
  const files = (bytes) => manifestFiles({ kind: "URL", url: "https://host.test/app.yaml?token=t" }, sourceOf(bytes));

  expect([await files("a: 1"), await files(gzipSync("a: 1"))]).toEqual([
    { "app.yaml": "a: 1" },
    { "app.yaml": "a: 1" },
  ]);
  expect(await files(tarball({ "a.yml": "1", "d/b.json": "2", "._a.yml": "\0", "README.md": "3" }))).toEqual({
    "a.yml": "1",
    "d/b.json": "2",
  });
  expect(await failure(files(tarball({ "README.md": "3" })))).toBe(
    "SourceInvalid: URL https://host.test/app.yaml: the archive has no .yaml, .yml or .json file",
  );
});

test("a Flux source's documents and images are passed over, and never count as an empty folder", async () => {
  const others = { "README.md": "Hello", LICENSE: "Free", "docs/.gitkeep": "", "docs/logo.png": "\xff" };
  const source = sourceOf(tarball({ ...others, "a.yaml": "1", "b.txt": "2" }));
  const files = (path) => manifestFiles({ kind: "GitRepository", namespace: "n", name: "g" }, source, path);

  expect(await files("")).toEqual({ "a.yaml": "1", "b.txt": "2" });
  expect(await failure(files("docs"))).toBe('SourceNotFound: GitRepository n/g has no manifests at path "docs"');
});

test("a Flux source gives every file under the path, and a path that is not there is an error", async () => {
  const source = sourceOf(tarball({ "app/a.yaml": "1", "app/d/b": "2", "apple/c.yaml": "3" }));
  const files = (path) => manifestFiles({ kind: "GitRepository", namespace: "n", name: "g" }, source, path);

  expect(await files("./app/")).toEqual({ "app/a.yaml": "1", "app/d/b": "2" });
  expect(await files("/apple/c.yaml")).toEqual({ "apple/c.yaml": "3" });
  expect(await failure(files("ap"))).toBe('SourceNotFound: GitRepository n/g has no files at path "ap"');
  expect(await failure(files("app/../.."))).toMatch(/^SourceInvalid.*leads outside/);
});
