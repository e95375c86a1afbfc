import { expect, onTestFinished, test, vi } from "vitest";
import { configMaps } from "../../../src/api/resources/builtin.ts";
import { CachedClient } from "../../../src/kube/cached-client.ts";
import { ConnectionError } from "../../../src/kube/errors.ts";
import { connect, keepRunning, startKube } from "../../support/kube.ts";
import { type ApiServer, workloadServer } from "../../support/planes.ts";
import { TcpRelay } from "../../support/tcp-relay.ts";

const aVersion = /^v1\.\d+/;

function kubeconfig({ url, ca, token }: ApiServer, cluster: object): string {
  const trust = { server: url, "certificate-authority-data": Buffer.from(ca).toString("base64") };
  return JSON.stringify({
    clusters: [{ name: "test", cluster: { ...trust, ...cluster } }],
    users: [{ name: "test", user: { token } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    "current-context": "test",
  });
}

test("a watch and a burst of requests share one HTTP/2 connection", async () => {
  const { proxy, client, namespace, watching } = await startKube();
  await watching();

  await Promise.all(Array.from({ length: 30 }, (_, n) => client.find(configMaps, { namespace, name: `n${n}` })));

  expect(proxy.connections).toBe(1);
  expect(new Set(proxy.requests().map(({ httpVersion }) => httpVersion))).toEqual(new Set(["2.0"]));
});

test("an endpoint that speaks only HTTP/1.1 is watched and written to over kept-alive connections", async () => {
  const { proxy, client, namespace, watching } = await startKube({ proxy: { http1Only: true } });
  const cache = await watching();
  await client.version();
  const connections = proxy.connections;

  for (const name of ["a", "b", "c"]) await client.create(configMaps, { metadata: { namespace, name } });

  await expect.poll(() => cache.list()).toHaveLength(3);
  expect(proxy.connections).toBe(connections);
  expect(new Set(proxy.requests().map(({ httpVersion }) => httpVersion))).toEqual(new Set(["1.1"]));
});

test("a path prefix in the server's address is put before every request", async () => {
  const { client, watching, put } = await startKube({ proxy: { pathPrefix: "/k8s/clusters/oslo" } });
  const cache = await watching();

  await put("a");

  expect(await client.version()).toMatch(aVersion);
  await expect.poll(() => cache.list()).toHaveLength(1);
});

test("an HTTP proxy-url is asked for a tunnel, with its password", async () => {
  const server = await workloadServer();
  const relay = new TcpRelay(server.url);
  const client = await connect(kubeconfig(server, { "proxy-url": `http://ada:p%40ss@${await relay.httpConnect()}` }));

  expect(await client.version()).toMatch(aVersion);
  expect(relay.tunnels).toEqual([{ target: new URL(server.url).host, authorization: `Basic ${btoa("ada:p@ss")}` }]);
});

test("HTTPS_PROXY is asked for a tunnel", async () => {
  const server = await workloadServer();
  const relay = new TcpRelay(server.url);
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("HTTPS_PROXY", await relay.httpConnect()).stubEnv("NO_PROXY", "other.test");
  // The server's own port, in a spelling of loopback that is not exempt.
  const target = `[::ffff:7f00:1]:${new URL(server.url).port}`;
  const client = await connect(kubeconfig(server, { server: `https://${target}`, "tls-server-name": "kubernetes" }));

  expect(await client.version()).toMatch(aVersion);
  expect(relay.tunnels).toEqual([{ target }]);
});

test("a SOCKS proxy-url is asked for a tunnel", async () => {
  const server = await workloadServer();
  const relay = new TcpRelay(server.url);
  const client = await connect(kubeconfig(server, { "proxy-url": `socks5://${await relay.socks5()}` }));

  expect(await client.version()).toMatch(aVersion);
  expect(relay.tunnels).toEqual([{ target: new URL(server.url).host }]);
});

test("the certificate is checked against tls-server-name", async () => {
  const server = await workloadServer();
  const right = await connect(kubeconfig(server, { "tls-server-name": "kubernetes.default.svc" }));
  const wrong = await connect(kubeconfig(server, { "tls-server-name": "other.example" }));

  expect(await right.version()).toMatch(aVersion);
  await expect(wrong.version()).rejects.toThrow(/other\.example.*altnames/);
});

test("a server that the kubeconfig does not trust is sent no token", async () => {
  const { server, proxy } = await startKube();
  const client = await connect(kubeconfig(server, { server: proxy.url, "certificate-authority-data": undefined }));

  await expect(client.version()).rejects.toThrow(/certificate/);
  expect(proxy.requests()).toEqual([]);
});

test.each([
  { protocol: "HTTP/2", http1Only: false },
  { protocol: "HTTP/1.1", http1Only: true },
])("a client works again when its server comes back, over $protocol", async ({ http1Only }) => {
  const { proxy, client } = await startKube({ proxy: { http1Only } });
  await client.version();

  proxy.goDown();
  await expect(client.version()).rejects.toBeInstanceOf(ConnectionError);
  proxy.comeBack();

  expect(await client.version()).toMatch(aVersion);
});

test("a connection that dies silently is noticed, and the watch carries on over a new one", async () => {
  const { server, namespace, logs, put } = await startKube();
  const relay = new TcpRelay(server.url);
  const client = await connect(server.kubeconfig({ server: `https://${await relay.plain()}` }), {
    pingIntervalMs: 400,
  });
  const cache = keepRunning(new CachedClient(client, configMaps, { log: logs.logger, namespace }));
  await cache.whenSynced();
  await put("before");
  await expect.poll(() => cache.list()).toHaveLength(1);

  relay.freeze();
  await put("after");

  await expect.poll(() => cache.list()).toHaveLength(2);
  expect(logs.text()).toContain("the connection stopped answering");
});
