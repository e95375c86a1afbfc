/** Every free-text field of a profile is classified here, so a new one fails until someone has asked where it leads. */
import { expect, test } from "vitest";
import { definitions } from "../../../src/api/crd/definitions.ts";
import { openApiSchemaOf } from "../../../src/api/crd/generate.ts";
import { Sets } from "../../../src/cluster/sets.ts";
import { allPrerequisitesOf } from "../../../src/controllers/profile/dependencies.ts";
import { Profiles } from "../../../src/controllers/profile/profiles.ts";
import { contentSpecOf, resolveVersion, versionDigest, withCharts } from "../../../src/revision/profile-version.ts";
import { selectionOf } from "../../../src/rollout/selection.ts";
import { Logs } from "../../support/logs.ts";
import { cluster, newRenderer, source } from "./fixtures.ts";

const tenant = { kind: "Profile", namespace: "own", name: "web" };
const admin = { kind: "ClusterProfile", name: "web" };
const CHECKS = ["preDeployChecks", "validateHealths", "preDeleteChecks", "postDeleteChecks"];

const under = (prefix, names) => names.split(" ").map((name) => `${prefix}.${name}`);
const inChecks = (names) => CHECKS.flatMap((list) => under(`${list}[]`, names));
const chart = (fields) => ({
  helmCharts: [{ repositoryURL: "https://charts.invalid", chartName: "c", chartVersion: "1.0.0", ...fields }],
});
const url = (secretRef) => ({ remoteURL: { url: "https://content.invalid", secretRef } });
const values = (place) => [{ kind: "Secret", ...place }];

/** By the path of an object with `namespace` and `name`: a spec that points it at a place. */
const references = {
  "policyRefs[]": (place) => ({ policyRefs: values(place) }),
  "policyRefs[].remoteURL.secretRef": (place) => ({ policyRefs: [url(place)] }),
  "kustomizationRefs[]": (place) => ({ kustomizationRefs: [{ kind: "GitRepository", ...place }] }),
  "kustomizationRefs[].remoteURL.secretRef": (place) => ({ kustomizationRefs: [url(place)] }),
  "kustomizationRefs[].valuesFrom[]": (place) => ({ kustomizationRefs: [{ ...url(), valuesFrom: values(place) }] }),
  "helmCharts[].valuesFrom[]": (place) => chart({ valuesFrom: values(place) }),
  "helmCharts[].registryCredentialsConfig.credentials": (credentials) =>
    chart({ registryCredentialsConfig: { credentials } }),
  "helmCharts[].registryCredentialsConfig.ca": (ca) => chart({ registryCredentialsConfig: { ca } }),
  "helmCharts[].provenanceVerification.keyringSecretRef": (keyringSecretRef) =>
    chart({ provenanceVerification: { keyringSecretRef } }),
  "templateResourceRefs[].resource": (place) => ({
    templateResourceRefs: [{ identifier: "it", resource: { apiVersion: "v1", kind: "Secret", ...place } }],
  }),
  "helmCharts[].signatureVerification.secretRef": (secretRef) =>
    chart({ repositoryURL: "oci://charts.invalid", signatureVerification: { provider: "PublicKey", secretRef } }),
  ...Object.fromEntries(
    CHECKS.map((list) => [
      `${list}[].jobCheck.jobRef`,
      (place) => ({ [list]: [{ jobCheck: { jobRef: values(place)[0] } }] }),
    ]),
  ),
  "patchesFrom[]": (place) => ({ patchesFrom: values(place) }),
};

/** Fields that hold a namespace and a name in one string. */
const addresses = {
  "helmCharts[].repositoryURL": ({ namespace, name }) =>
    chart({ repositoryURL: `gitrepository://${namespace}/${name}/c` }),
};

const TARGET = "group version kind namespace name labelSelector annotationSelector";
const otherFields = {
  "has a test of its own below": [
    ...under("clusterSelector", "matchLabels matchExpressions[].key matchExpressions[].operator"),
    "clusterSelector.matchExpressions[].values[]",
    ...under("clusterRefs[]", "apiVersion kind namespace name"),
    ...under("templateResourceRefs[].resource", "apiVersion kind"),
    "setRefs[]",
    "dependsOn[]",
  ],
  "is looked up in the workload cluster, as the tenant": [
    ...under("helmCharts[]", "releaseName releaseNamespace"),
    ...inChecks("group version kind namespace labelFilters[].key labelFilters[].value"),
    ...inChecks("metricSource.secretRef.namespace metricSource.secretRef.name"),
  ],
  "selects or edits rendered objects, whose destination is checked afterwards": [
    ...["patches[].target", "driftExclusions[].target"].flatMap((path) => under(path, TARGET)),
    "patches[].patch",
    "driftExclusions[].paths[]",
    "kustomizationRefs[].targetNamespace",
    "extraLabels",
    "extraAnnotations",
  ],
  "is an address that is fetched without the controller's credentials": [
    "policyRefs[].remoteURL.url",
    "kustomizationRefs[].remoteURL.url",
    ...under("helmCharts[]", "repositoryName chartName chartVersion"),
    ...inChecks("metricSource.url metricSource.path"),
  ],
  "names a part of something that a confined reference found": [
    "policyRefs[].path",
    "helmCharts[].registryCredentialsConfig.key",
    "templateResourceRefs[].watchFields[]",
    ...under("kustomizationRefs[]", "path components[]"),
  ],
  "is a template or script, which sees only what it is handed": [
    "helmCharts[].values",
    "kustomizationRefs[].values",
    ...inChecks("script evaluateCEL[].rule metricQueries[].query"),
  ],
  "names no object": [
    ...["clusterRefs[]", "templateResourceRefs[].resource"].flatMap((path) =>
      under(path, "uid resourceVersion fieldPath"),
    ),
    "policyRefs[].remoteURL.interval",
    "kustomizationRefs[].remoteURL.interval",
    "templateResourceRefs[].identifier",
    "maxUpdate",
    ...under("helmCharts[].options", "timeout labels description"),
    ...inChecks("name evaluateCEL[].name metricQueries[].name jobCheck.timeout"),
    ...under("helmCharts[].signatureVerification.matchOIDCIdentity[]", "issuer subject"),
  ],
};

/** Booleans, numbers and enums cannot name anything. */
function textFieldsIn(schema, path = "") {
  if (schema.items) return textFieldsIn(schema.items, `${path}[]`);
  if (!schema.properties) return schema.enum || ["boolean", "integer"].includes(schema.type) ? [] : [path];
  return Object.entries(schema.properties).flatMap(([name, field]) =>
    textFieldsIn(field, path ? `${path}.${name}` : name),
  );
}

/** The namespaces that resolving the spec, for the rollout and then for a cluster, asks for anything in. */
async function namespacesRead(owner, spec) {
  const asked = [];
  const note = (request, observed) => {
    asked.push(request, request.secret, request.credentials, request.ca, request.keyring, request.signedBy?.key);
    return Promise.resolve(observed);
  };
  const read = { source: (id) => note(id, source({})), object: (ref) => note(ref, { metadata: {} }) };
  const chartStore = { pin: (request) => note(request, { digest: "v1-chart" }) };
  const version = await withCharts(await resolveVersion(owner, contentSpecOf(owner, spec), read), chartStore);
  const on = cluster("oslo", { namespace: "east", labels: { team: "other" } });
  const { charts } = await newRenderer().gather({ digest: versionDigest(version), version }, on, read);
  for (const { origin } of charts) if (origin.request) await chartStore.pin(origin.request);
  return [...new Set(asked.flatMap((each) => each?.namespace ?? []))];
}

const profileWith = (id, spec) => ({ kind: id.kind, metadata: { namespace: id.namespace, name: id.name }, spec });

/** Stands in for the API server's answer to a list, which is all that a cache needs in order to be read. */
async function filled(Cache, objects) {
  const stop = new AbortController();
  const client = {
    list: async ({ kind }) => ({ items: objects.filter((each) => each.kind === kind), resourceVersion: "1" }),
    watch: async () => stop.abort(),
  };
  const cache = new Cache(client, new Logs().logger);
  await Promise.all(cache.cachedClients.map((cachedClient) => cachedClient.run(stop.signal)));
  return cache;
}

const stored = (kind, namespace, name, fields) => ({
  kind,
  metadata: { namespace, name, uid: `${namespace}/${name}`, resourceVersion: "1" },
  ...fields,
});

test("every field of a profile that could name a namespace or an object is accounted for", () => {
  const { spec } = openApiSchemaOf(definitions.find(({ type }) => type.kind === "Profile")).properties;
  const fields = textFieldsIn(spec);
  const classified = [
    ...Object.keys(references).flatMap((path) => under(path, "namespace name")),
    ...Object.keys(addresses),
    ...Object.values(otherFields).flat(),
  ];

  expect(new Set(classified)).toEqual(new Set(fields));
});

test.each(Object.entries({ ...references, ...addresses }))(
  "%s of a Profile reads only its own namespace",
  async (_, specFor) => {
    const written = { other: "other", "{{ .Cluster.metadata.labels.team }}": "other", "": "east" };
    for (const [namespace, meant] of Object.entries(written)) {
      for (const name of ["it", "{{ .ClusterName }}"]) {
        const spec = specFor({ namespace, name });
        // Shows that the spec really does lead elsewhere when it may.
        expect(await namespacesRead(admin, spec)).toEqual([meant]);
        expect(await namespacesRead(tenant, spec)).toEqual(["own"]);
      }
    }
  },
);

test.each(Object.entries(references))("the name in %s cannot be a path to another namespace", async (_, specFor) => {
  for (const name of ["../other/it", "..%2Fother%2Fit", '{{ print ".." }}']) {
    await expect(namespacesRead(tenant, specFor({ name }))).rejects.toMatchObject({ reason: "InvalidSpec" });
  }
});

test("a Profile's templates are denied cluster-scoped kinds", async () => {
  const spec = {
    templateResourceRefs: [{ identifier: "it", resource: { apiVersion: "v1", kind: "Node", name: "a" } }],
  };
  const asked = [];
  const object = async (_, options) => {
    asked.push(options);
    return { metadata: {} };
  };

  await newRenderer().gather({ digest: "", version: { profile: tenant, spec, sources: {} } }, cluster(), { object });

  expect(asked).toEqual([{ namespacedOnly: true, confined: true }]);
});

test("clusterSelector, clusterRefs and setRefs of a Profile match only clusters in its namespace", async () => {
  const ref = (namespace, name) => ({ kind: "SveltosCluster", namespace, name });
  const picking = (...selectedClusterRefs) => ({ status: { selectedClusterRefs } });
  const sets = await filled(Sets, [
    stored("Set", "own", "mine", picking(ref("own", "picked"), ref("other", "forged"))),
    stored("Set", "other", "theirs", picking(ref("other", "a"))),
    stored("ClusterSet", undefined, "global", picking(ref("own", "b"))),
  ]);
  const spec = {
    clusterSelector: { matchLabels: { env: "prod" } },
    clusterRefs: [ref("other", "named")],
    setRefs: ["mine", "theirs", "other/theirs", "global"],
  };

  const selection = selectionOf(profileWith(tenant, spec), undefined, sets);

  expect(selection.named.map(({ namespace, name }) => `${namespace}/${name}`)).toEqual(["own/named", "own/picked"]);
  const matches = (namespace) => {
    const candidate = { type: "Sveltos", namespace, name: "oslo", labels: { env: "prod" } };
    return selection.includes(candidate, candidate);
  };
  expect(["own", "other"].filter(matches)).toEqual(["own"]);
});

test("dependsOn of a Profile finds only Profiles in its namespace", async () => {
  const profiles = await filled(Profiles, [
    stored("Profile", "own", "mine"),
    stored("Profile", "other", "theirs"),
    stored("ClusterProfile", undefined, "global"),
  ]);
  const profile = profileWith(tenant, { dependsOn: ["mine", "theirs", "other/theirs", "global"] });

  expect(allPrerequisitesOf(profile, profiles.peersOf(tenant)).map(({ metadata }) => metadata.name)).toEqual(["mine"]);
});
