import { expect, test } from "vitest";
import { sha256 } from "../../../src/api/digest.ts";
import { maxDownloadBytes } from "../../../src/source/download.ts";
import { failureMemoryMs } from "../../../src/source/memo.ts";
import { isOwnRealm } from "../../../src/source/registry.ts";
import { sourceKey } from "../../../src/source/source.ts";
import { basicAuth, startContentServer } from "../../support/content-server.ts";
import { failure, startReaders, times } from "./fixtures.ts";

const textOf = ({ blob }) => Buffer.from(blob, "base64").toString();
const login = { username: "user", password: "hunter2" };

test("a URL is fetched once per interval however many read it, and let go when nobody does", async () => {
  const [server, { urls, clock }, changes] = [await startContentServer(), startReaders(), []];
  const id = { kind: "URL", url: server.put("/a", "one"), interval: "1m" };
  urls.changes.add((key) => changes.push(key));

  await times(1000, () => urls.read(id));
  server.put("/a", "two");
  await clock.advance(59_000);
  expect([textOf(await urls.read(id)), changes]).toEqual(["one", []]);
  await clock.advance(1000);
  expect([textOf(await urls.read(id)), changes]).toEqual(["two", [sourceKey(id)]]);
  await clock.advance(600_000);

  expect([server.count("/a"), changes.length, clock.pendingTimers]).toEqual([2, 2, 0]);
});

test("a failure is remembered briefly, and never quotes a password or a query", async () => {
  const [server, { urls, clock }] = [await startContentServer(), startReaders()];
  const id = { kind: "URL", url: `${server.url.replace("//", "//user:hunter2@")}/a?token=hunter2` };

  const failures = [...(await times(100, () => failure(urls.read(id)))), await failure(urls.read(id))];
  server.put("/a", "late");
  await clock.advance(failureMemoryMs);

  expect(new Set(failures)).toEqual(new Set([`SourceUnavailable: ${server.url}/a answered HTTP 404`]));
  expect([textOf(await urls.read(id)), server.count("/a")]).toEqual(["late", 2]);
});

test("a Secret that appears or is corrected takes effect at once", async () => {
  const [server, { urls, putSecret }, changes] = [await startContentServer(), startReaders(), []];
  const id = { kind: "URL", url: server.put("/a", "private"), secret: { namespace: "default", name: "login" } };
  server.requireLogin(login);
  urls.changes.add((key) => changes.push(key));

  expect(await failure(urls.read(id))).toBe("SourceNotFound: Secret default/login does not exist");
  putSecret("login", login, "Opaque");
  expect(await failure(urls.read(id))).toMatch(/^SourceInvalid.*must have type/);
  putSecret("login", { token: "wrong\n" });
  expect(await failure(urls.read(id))).toMatch(/HTTP 401; check the credentials/);
  putSecret("login", login);

  expect([textOf(await urls.read(id)), changes]).toEqual(["private", Array(3).fill(sourceKey(id))]);
});

test.each([
  [{ username: " user\n", password: "hunter2 \r\n" }, basicAuth(login)],
  [{ token: " t\n" }, "Bearer t"],
])("the whitespace around %j is not sent", async (data, authorization) => {
  const [server, { urls, putSecret }] = [await startContentServer(), startReaders()];

  await urls.read({ kind: "URL", url: server.put("/a", "private"), secret: putSecret("login", data) });

  expect(server.requests).toEqual([{ path: "/a", authorization }]);
});

test("an empty, oversized, hanging or malformed URL is an error", async () => {
  const server = await startContentServer();
  const read = (url, options) => failure(startReaders(options).urls.read({ kind: "URL", url }));

  expect(await read(server.put("/empty", ""))).toMatch(/^SourceUnavailable.*is empty/);
  expect(await read(server.put("/big", Buffer.alloc(maxDownloadBytes + 1)))).toMatch(/^TooLarge/);
  expect(await read("example")).toMatch(/^InvalidSpec/);
  server.hang();
  expect(await read(`${server.url}/a`, { timeoutMs: 50 })).toMatch(/^SourceUnavailable.*no full answer/);
});

test("a registry's token service gets the password, its blob store gets nothing, and a swapped blob is refused", async () => {
  const [registry, tokens, store] = await times(3, startContentServer);
  const { urls, clock, putSecret } = startReaders();
  const digest = `sha256:${sha256("a: 1")}`;
  const challenge = {
    "www-authenticate": `Bearer realm="${tokens.put("/token", '{"access_token":"t"}')}",service="s"`,
  };
  tokens.requireLogin(login);
  registry.put("/v2/app/manifests/latest", ({ headers }, response) =>
    headers.authorization === "Bearer t"
      ? response.end(JSON.stringify({ layers: [{ digest, size: 4 }] }))
      : response.writeHead(401, challenge).end(),
  );
  const location = store.put("/blob", "a: 1");
  registry.put(`/v2/app/blobs/${digest}`, (_, response) => response.writeHead(307, { location }).end());
  const id = {
    kind: "URL",
    url: `${registry.url.replace("http", "oci")}/app`,
    plainHTTP: true,
    secret: putSecret("login", login),
  };

  expect(textOf(await urls.read(id))).toBe("a: 1");
  expect([tokens, store].map(({ requests }) => requests.map((each) => each.authorization))).toEqual([
    [basicAuth(login)],
    [undefined],
  ]);

  store.put("/blob", "a: 2");
  await clock.advance(300_000);
  expect(await failure(urls.read(id))).toMatch(/^SourceUnavailable.*the download has digest/);
});

test.each([
  ["https://registry.example.test", "https://auth.example.test", true],
  ["https://registry.example.test", "https://example.test", true],
  ["http://10.0.0.1:5000", "http://10.0.0.1:5001", true],
  ["https://registry.example.test", "http://registry.example.test", false],
  ["https://registry.example.test", "https://badexample.test", false],
  ["https://example.test", "https://other.test", false],
  ["https://10.0.0.1", "https://11.0.0.1", false],
])("whether the password for %s goes to a token service at %s: %s", (registry, realm, expected) => {
  expect(isOwnRealm(new URL(registry), new URL(realm))).toBe(expected);
});
