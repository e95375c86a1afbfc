import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { sha256 } from "../../../src/api/digest.ts";
import { basicAuth, chartArchive, startContentServer } from "../../support/content-server.ts";
import { failure, startReaders, times } from "./fixtures.ts";

const login = { username: "user", password: "hunter2" };

/** A registry that holds the chart `web`. With a `challenge`, it wants the token that its token service gives. */
async function startRegistry(challenge?: (realm: string) => string) {
  const [server, tokens] = await times(2, startContentServer);
  const asked = [];
  const answer = async (request, response) => {
    const { method, url, headers } = request;
    const query = new URL(url, tokens.url).searchParams;
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    asked.push({ method, authorization: headers.authorization, scopes: query.getAll("scope"), form });
    if (headers.authorization || form.refresh_token) response.end('{"access_token":"t"}');
    else response.writeHead(401).end();
  };
  const realm = tokens.put("/token", (request, response) => void answer(request, response));
  const serve = (path, body) =>
    server.put(`/v2/web/${path}`, ({ headers }, response) =>
      !challenge || headers.authorization === "Bearer t"
        ? response.end(body)
        : response.writeHead(401, { "www-authenticate": challenge(realm) }).end(),
    );
  const push = (tag, version = tag) => {
    const archive = chartArchive({ name: "web", version });
    const digest = `sha256:${sha256(archive)}`;
    const layer = { mediaType: "application/vnd.cncf.helm.chart.content.v1.tar+gzip", digest, size: archive.length };
    serve(`manifests/${tag}`, JSON.stringify({ layers: [layer] }));
    serve(`blobs/${digest}`, archive);
  };
  push("1.0.0");
  const readers = startReaders();
  const url = server.url.replace("http", "oci");
  const versionOf = async (version, more) =>
    (await readers.charts.fetch({ repositoryURL: url, name: "web", version, plainHTTP: true, ...more })).info.version;
  const docker = (entry) => readers.putSecret("docker", { config: JSON.stringify({ auths: { [url]: entry } }) });
  return { ...readers, url, tokens, asked, push, versionOf, docker };
}

test("an index's oci:// link without a tag gives the version that it is listed under", async () => {
  const [{ url, push, versionOf }, index] = [await startRegistry(), await startContentServer()];
  push("latest", "2.0.0");
  push("1.1.0_b.7", "1.1.0+b.7");
  push("1.2.0_b.8", "1.2.0+b.8");
  const links = { "1.0.0": "", "1.1.0+b.7": "", "1.2.0+b.8": ":1.2.0+b.8", "1.3.0": ":latest" };
  for (const [version, tag] of Object.entries(links)) {
    index.addChart({ name: "web", version }, { link: `${url}/web${tag}` });
  }
  const listed = (version) => versionOf(version, { repositoryURL: index.url });

  expect(await Promise.all(["1.0.0", "~1.1", "~1.2"].map(listed))).toEqual(["1.0.0", "1.1.0+b.7", "1.2.0+b.8"]);
  expect(await failure(listed("1.3.0"))).toMatch(/version 1.3.0 of .* leads to a package of version 2.0.0/);
});

test("a tag that holds another version of the chart is refused", async () => {
  const { push, versionOf } = await startRegistry();
  push("1.0.0", "2.0.0");

  expect(await failure(versionOf("1.0.0"))).toMatch(/^SourceInvalid.*leads to a package of version 2.0.0/);
});

test.each([
  [(realm) => `Bearer realm="${realm}"`, []],
  [(realm) => `Bearer realm="${realm}",scope="repository:web:pull"`, []],
  [
    (realm) => `Bearer realm="${realm}",scope="repository:mirror/web:pull,push b"`,
    ["repository:mirror/web:pull,push", "b"],
  ],
  [(realm) => `Basic realm="a, bearer b", bearer Realm="${realm}", scope=aws, Other scope=c`, ["aws"]],
])("the token service is asked for the scopes that challenge %# names", async (challenge, scopes) => {
  const { asked, versionOf, docker } = await startRegistry(challenge);

  expect(await versionOf("1.0.0", { credentials: docker(login) })).toBe("1.0.0");
  expect(asked[0]).toMatchObject({ method: "GET", scopes: [...scopes, "repository:web:pull"] });
});

test.each([
  ["beside an empty password", { auth: btoa("00000000-0000-0000-0000-000000000000:") }],
  ["beside a password", login],
  ["alone", {}],
])("a Docker config's identitytoken is exchanged for an access token when it is %s", async (_how, entry) => {
  const { asked, versionOf, docker } = await startRegistry((realm) => `Bearer realm="${realm}",service="s",scope="a"`);

  expect(await versionOf("1.0.0", { credentials: docker({ ...entry, identitytoken: "r&t" }) })).toBe("1.0.0");
  const grant = { grant_type: "refresh_token", refresh_token: "r&t", client_id: "fleetwright" };
  expect(asked[0]).toEqual({
    method: "POST",
    scopes: [],
    form: { ...grant, service: "s", scope: "a repository:web:pull" },
  });
});

test("an identitytoken does not follow a redirect to another server", async () => {
  const { tokens, versionOf, docker } = await startRegistry((realm) => `Bearer realm="${realm}"`);
  const away = await startContentServer();
  tokens.put("/token", (_, response) => response.writeHead(307, { location: away.url }).end());

  expect(await failure(versionOf("1.0.0", { credentials: docker({ identitytoken: "r" }) }))).toMatch(
    /redirects a login/,
  );
  expect(away.requests).toEqual([]);
});

test("a token service in another domain gets the credentials only once their Secret names it", async () => {
  const elsewhere = (url) => url.replace("127.0.0.1", "localhost");
  const registry = await startRegistry((realm) => `Bearer realm="${elsewhere(realm)}"`);
  const { url, urls, tokens, asked, putSecret, versionOf, docker } = registry;
  const { host } = new URL(elsewhere(tokens.url));
  const read = (more) =>
    urls.read({ kind: "URL", url: `${url}/web:1.0.0`, plainHTTP: true, secret: putSecret("a", { ...login, ...more }) });

  expect(await failure(read({}))).toMatch(new RegExp(`token service ${host}.*under the key tokenService`));
  expect(await failure(read({ tokenService: "localhost" }))).toMatch(/were not sent/);
  expect(await failure(read({ tokenService: "a b" }))).toMatch(/^SourceInvalid.*must have a host/);
  expect(await failure(versionOf("1.0.0", { credentials: docker({ identitytoken: "r" }) }))).toMatch(/were not sent/);
  expect(asked.map(({ authorization, form }) => [authorization, form])).toEqual(Array(3).fill([undefined, {}]));

  await read({ tokenService: `${host}\n` });
  expect(asked.at(-1).authorization).toBe(basicAuth(login));
  expect(await versionOf("1.0.0", { credentials: putSecret("b", { ...login, tokenService: host }) })).toBe("1.0.0");
});
