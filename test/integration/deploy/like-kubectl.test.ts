/** Gives the same seeded edits to `kubectl apply`, to a profile's manifests and to a chart, and compares the objects. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { serveAnyChart } from "../../support/fleet/charts.ts";
import { kubectl } from "../../support/kubectl.ts";
import { startOslo } from "./oslo.ts";

const SEED = 1;
const ROUNDS = 4;
const COPIES = 3;

const pick = (...values) => fc.constantFrom(...values);
const some = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys, noNullPrototype: true });
const merged = (...parts) => fc.tuple(...parts).map((all) => Object.assign({}, ...all));
const named = (names, body) =>
  fc
    .shuffledSubarray(names, { minLength: 1 })
    .chain((chosen) => fc.tuple(...chosen.map((name) => merged(pick({ name }), body(name)))));
const map = some({ a: pick("1", "2"), b: pick("1", "2"), c: pick("1") }, ["c"]);
const port = (name) => pick(...(name === "http" ? [80, 8080] : [443, 8443]));

const probe = merged(
  pick(
    { httpGet: { port: 80 } },
    { httpGet: { port: 80, path: "/up" } },
    { tcpSocket: { port: 80 } },
    { exec: { command: ["true"] } },
  ),
  some({ periodSeconds: pick(5, 20) }),
);
const container = () =>
  some(
    {
      image: pick("app:1", "app:2"),
      args: fc.shuffledSubarray(["-a", "-b"], { minLength: 1 }),
      env: named(["A", "B", "C"], () =>
        pick({ value: "1" }, { value: "2" }, { valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }),
      ),
      ports: named(["http", "https"], (name) => fc.record({ containerPort: port(name) })),
      livenessProbe: probe,
      resources: pick({ limits: { cpu: "1000m" } }, { requests: { memory: "1Mi" } }),
    },
    ["image"],
  );
const pod = some(
  {
    containers: named(["app", "side"], container),
    volumes: named(["one", "two"], () =>
      pick({}, { emptyDir: {} }, { configMap: { name: "c" } }, { secret: { secretName: "s" } }),
    ),
    nodeSelector: map,
    tolerations: pick([{ operator: "Exists" }], [{ key: "a", value: "b" }]),
  },
  ["containers"],
);
const labels = { app: "web" };
const workload = (fields) =>
  merged(
    pod.map((spec) => ({ selector: { matchLabels: labels }, template: { metadata: { labels }, spec } })),
    some(fields),
  );
const rolling = { type: "RollingUpdate" };

const kinds = {
  "v1/ConfigMap": some({ data: map }),
  "v1/Secret": some({ data: pick({ a: "MQ==" }, { a: "Mg==", b: "MQ==" }) }),
  "v1/Service": fc.record({
    spec: some(
      {
        ports: named(["http", "https"], (name) => some({ port: port(name), targetPort: pick(81, "web") }, ["port"])),
        type: pick("ClusterIP", "NodePort"),
        sessionAffinity: pick("None", "ClientIP"),
        selector: map,
      },
      ["ports"],
    ),
  }),
  "apps/v1/Deployment": fc.record({
    spec: workload({
      replicas: pick(0, 2),
      strategy: pick({ type: "Recreate" }, rolling, { ...rolling, rollingUpdate: { maxSurge: 2 } }),
    }),
  }),
  "apps/v1/DaemonSet": fc.record({ spec: workload({ updateStrategy: pick({ type: "OnDelete" }, rolling) }) }),
  "apps/v1/StatefulSet": fc.record({ spec: workload({ updateStrategy: pick({ type: "OnDelete" }, rolling) }) }),
  "policy/v1/PodDisruptionBudget": fc.record({ spec: pick({ minAvailable: 1 }, { maxUnavailable: "10%" }) }),
  "rbac.authorization.k8s.io/v1/Role": some({
    rules: fc
      .shuffledSubarray(["get", "list"], { minLength: 1 })
      .map((verbs) => [{ apiGroups: [""], resources: ["pods"], verbs }]),
  }),
};

const revision = fc.tuple(
  ...Object.entries(kinds).flatMap(([type, body]) =>
    Array.from({ length: COPIES }, (_, copy) => {
      const [, apiVersion, kind] = /(.*)\/(.*)/.exec(type);
      const metadata = some({ name: pick(`copy-${copy}`), labels: map }, ["name"]);
      return merged(pick({ apiVersion, kind }), fc.record({ metadata }), body);
    }),
  ),
);

/** Without what the server allocates, and what says who applied it. */
function essence({ metadata, ...rest }) {
  const own = (all = {}) => Object.entries(all).filter(([key]) => !key.includes("/"));
  const object = {
    ...rest,
    status: undefined,
    name: metadata.name,
    labels: own(metadata.labels),
    annotations: own(metadata.annotations),
  };
  const isAllocated = (key) => ["clusterIP", "clusterIPs", "nodePort"].includes(key);
  return JSON.parse(JSON.stringify(object, (key, value) => (isAllocated(key) ? "allocated" : value)));
}

test("wherever kubectl apply can make an edit, manifests and charts reach the same object, and replace none", async () => {
  const { fleet, oslo } = await startOslo();
  const { release } = await serveAnyChart(fleet);
  const [reference, manifests, chart] = ["kubectl", "manifests", "chart"].map((name) => `${fleet.target}-${name}`);
  for (const namespace of [reference, manifests, chart]) await oslo.createNamespace(namespace);
  const options = { annotations: { "fleetwright.io/wait": "false" } };
  const read = async (namespace) =>
    (await Promise.all(Object.keys(kinds).map((kind) => oslo.list(kind, namespace))))
      .flat()
      .filter(({ metadata }) => metadata.name.startsWith("copy-"));
  const apply = (items) =>
    kubectl(
      oslo.server,
      ["apply", "--validate=false", "-f", "-"],
      JSON.stringify({ apiVersion: "v1", kind: "List", items }),
    );
  const uids = new Set();
  const missed = new Set();
  let compared = 0;

  for (const [index, objects] of fc.sample(revision, { seed: SEED, numRuns: ROUNDS + 1 }).entries()) {
    const round = String(index);
    const into = (namespace) =>
      objects.map((each) => ({ ...each, metadata: { ...each.metadata, namespace, annotations: { round } } }));
    if (index === 0) {
      // All but the first copy of each kind are taken over from kubectl.
      const earlier = [reference, manifests, chart].flatMap(into).filter(({ metadata }) => metadata.name !== "copy-0");
      await apply(earlier);
      continue;
    }
    const adopting = { releaseNamespace: chart, options: { installOptions: { takeOwnership: true } } };
    await Promise.all([
      // It goes on after an object that it cannot change, which then keeps its earlier round.
      apply(into(reference)).catch((error) => expect(error.message).toMatch(/is invalid/)),
      fleet.deploy("manifests", into(manifests), {}, options),
      fleet.applyProfile("chart", { helmCharts: [release("all", into(chart), adopting)] }, options),
    ]);
    await fleet.ready("chart");
    await eventually(async () =>
      expect((await read(manifests)).map(({ metadata }) => metadata.annotations?.round)).toEqual(
        objects.map(() => round),
      ),
    );

    const expected = await read(reference);
    // Some defaults depend on what came before, so an object that has missed an edit is no reference any more.
    for (const [at, { metadata }] of expected.entries()) if (metadata.annotations.round !== round) missed.add(at);
    const isApplied = (_, at) => !missed.has(at);
    for (const namespace of [manifests, chart]) {
      const actual = await read(namespace);
      expect(actual.filter(isApplied).map(essence), `round ${round} in ${namespace}`).toEqual(
        expected.filter(isApplied).map(essence),
      );
      for (const { metadata } of actual) uids.add(metadata.uid);
    }
    compared += expected.filter(isApplied).length;
  }

  const count = Object.keys(kinds).length * COPIES;
  expect(uids.size).toBe(2 * count);
  expect(compared).toBeGreaterThan(0.8 * ROUNDS * count);
});
