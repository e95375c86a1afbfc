import { expect, test } from "vitest";
import { queryMetrics } from "../../../src/apply/health/metrics.ts";
import { refusePrivate } from "../../../src/source/address.ts";
import { guardClusterSecrets } from "../../../src/source/cluster-secrets.ts";
import { sourceKey } from "../../../src/source/source.ts";
import { startContentServer, blobOf } from "../../support/content-server.ts";
import { failure, startReaders } from "./fixtures.ts";

const REFUSED = "--profile-allowed-hosts";
const confined = true;

test("a Profile is not served a chart from a private repository, although it is cached", async () => {
  const [{ charts }, server] = [startReaders(), await startContentServer()];
  server.addChart({ name: "web", version: "1.0.0" });
  const request = { repositoryURL: server.url, name: "web", version: "1.0.0" };
  await charts.fetch(request);

  expect(await failure(charts.fetch({ ...request, confined }))).toContain(REFUSED);
});

test("a host that a Profile may use cannot lead it on to one that it may not", async () => {
  const [open, closed] = await Promise.all([startContentServer(), startContentServer()]);
  const { host } = new URL(open.url);
  const { urls, charts } = startReaders({ allowedHosts: [host] });
  const needy = `{apiVersion: v2, name: needy, version: 1.0.0, dependencies: [{name: a, repository: "${closed.url}"}]}`;
  open.addChart({ name: "needy", version: "1.0.0", files: { "Chart.yaml": needy } });
  open.addChart({ name: "linked", version: "1.0.0" }, { link: `${closed.url}/linked.tgz` });
  open.put("/moved", (_, response) => response.writeHead(302, { location: closed.url }).end());
  open.put("/v2/app/manifests/latest", (_, response) =>
    response.writeHead(401, { "www-authenticate": `Bearer realm="${closed.url}/token"` }).end(),
  );
  const chart = (name) => ({ repositoryURL: open.url, name, version: "1.0.0", dependencyUpdate: true, confined });

  await urls.read({ kind: "URL", url: open.put("/a.yaml", "a"), confined });
  for (const attempt of [
    () => urls.read({ kind: "URL", url: `${open.url}/moved`, confined }),
    () => urls.read({ kind: "URL", url: closed.url.replace("127.0.0.1", "localhost"), confined }),
    () => urls.read({ kind: "URL", url: `oci://${host}/app`, plainHTTP: true, confined }),
    () => charts.fetch(chart("needy")),
    () => charts.fetch(chart("linked")),
    () => charts.fromArchive(blobOf({ "Chart.yaml": needy }), "", "it", { dependencyUpdate: true, confined }),
    () => {
      const check = { metricSource: { url: closed.url }, metricQueries: [{ name: "up", query: "up" }] };
      return queryMetrics(undefined, check, undefined, refusePrivate([host]));
    },
  ])
    expect(await failure(attempt())).toContain(REFUSED);
  expect(closed.requests).toEqual([]);
});

test("a Profile's sources keep their keys, so an upgrade starts no rollout", () => {
  const id = { kind: "URL", url: "https://content.invalid" };

  expect(sourceKey({ ...id, confined })).toBe(sourceKey(id));
});

test("no failure to fetch quotes the password or the query of its URL", async () => {
  const [{ urls, charts }, server] = [startReaders(), await startContentServer()];
  server.put("/empty", "");
  server.put("/bad/index.yaml", "{");
  const { host } = new URL(server.url);

  for (const place of [
    `http://bob:PASSW0RD@${host}`,
    `oci://bob:PASSW0RD@${host}`,
    "ftp://bob:PASSW0RD@[",
    "PASSW0RD@a",
  ]) {
    for (const path of ["missing", "empty", "bad"]) {
      const url = `${place}/${path}?token=TOK3N`;
      expect(await failure(urls.read({ kind: "URL", url }))).not.toMatch(/PASSW0RD|TOK3N|no failure/);
      const chart = charts.fetch({ repositoryURL: url, name: "a", version: "1.0.0" });
      expect(await failure(chart)).not.toMatch(/PASSW0RD|TOK3N|no failure/);
    }
  }
});

test.each([
  [{ name: "unregistered-sveltos-kubeconfig" }, true],
  [{ name: "custom" }, true],
  [{ name: "custom", namespace: "other" }, false],
  [{ name: "lima-kubeconfig" }, true],
  [{ name: "lima-ca" }, true],
  [{ name: "bootstrap", type: "cluster.x-k8s.io/secret" }, true],
  [{ name: "deployer", labels: { "projectsveltos.io/role-cluster": "oslo" } }, true],
  [{ name: "revision", type: "fleetwright.io/revision" }, true],
  [{ name: "webhook-ca" }, false],
  [{ name: "lima" }, false],
])("whether the Secret %j is kept from a Profile: %s", ({ type, ...metadata }, isKept) => {
  const guard = guardClusterSecrets({
    get: ({ name }) => (name === "lima" ? {} : undefined),
    sveltos: { list: () => [{ metadata: { namespace: "own" }, spec: { kubeconfigName: "custom" } }] },
  });
  const reading = expect(() => guard({ type, metadata: { namespace: "own", ...metadata } }));

  (isKept ? reading : reading.not).toThrow("only a ClusterProfile may read");
});
