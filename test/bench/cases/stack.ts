/** What a platform team runs: many add-ons of mixed kinds, some of them charts, on distant clusters. */
import type { Manifest } from "../../../src/api/object.ts";
import { namespaces } from "../../../src/api/resources/builtin.ts";
import type { Case } from "../case.ts";
import { packChart, withRepository } from "../chart-repository.ts";
import { putProfiles, putSource, sourceEdit } from "../content.ts";
import type { Controller } from "../controller-process.ts";
import { clockNote, measure, newProfiles, storage, withEachController, withFigures } from "../deployment.ts";
import type { Testbed } from "../testbed.ts";

/** One add-on in this many is a chart, and the edit reaches the first this many. */
const group = 5;
const [oldTag, newTag] = ["v1", "v2"];

interface AddOn {
  readonly name: string;
  readonly isChart: boolean;
  /** The tag is that of its first Deployment's image. */
  readonly objects: (tag: string) => Manifest[];
}

export const stack: Case = {
  name: "stack",
  description: "many profiles of mixed kinds are deployed to distant clusters, and then some are edited",
  sizes: { clusters: [2], profiles: [30], objects: [200], delay: [50] },
  notes: [
    clockNote,
    `Every cluster has a real API server of its own. One profile in ${group} is a Helm chart. Their namespaces exist.`,
    `The edit changes the image of one Deployment in each of the first ${group} profiles. No controller waits for workloads.`,
  ],

  run(settings) {
    const { clusters, profiles, objects } = settings.size;
    const addOns = Array.from({ length: profiles! }, (_, index): AddOn => {
      const name = `addon-${index}`;
      return { name, isChart: index % group === group - 1, objects: (tag) => objectsOf(name, objects!, tag) };
    });
    const charts = addOns.filter(({ isChart }) => isChart);
    const archives = new Map(
      charts.map((each) => [each.name, packChart(each.name, each.objects("{{ .Values.tag }}"))]),
    );
    return withRepository(archives, (locate) =>
      withEachController({ ...settings, servers: clusters }, (bed, controller) =>
        play(bed, controller, addOns, locate),
      ),
    );
  },
};

async function play(
  bed: Testbed,
  controller: Controller,
  addOns: readonly AddOn[],
  locate: (chart: string) => object,
): Promise<void> {
  const chartSpec = ({ name }: AddOn, tag: string): object => ({
    helmCharts: [{ ...locate(name), releaseName: name, releaseNamespace: name, values: `tag: ${tag}` }],
  });
  const specs: object[] = [];
  for (const addOn of addOns) {
    const { name, isChart, objects } = addOn;
    await Promise.all(bed.workloads.map(({ client }) => client.create(namespaces, { metadata: { name } })));
    if (isChart) specs.push(chartSpec(addOn, oldTag));
    else {
      const { policyRefs } = await putSource(bed, name, objects(oldTag));
      // Otherwise Sveltos looks for the namespace before every object.
      specs.push({ policyRefs: policyRefs.map((ref) => ({ ...ref, skipNamespaceCreation: true })) });
    }
  }
  const deployment = newProfiles(bed, specs, () => addOns.flatMap(({ objects }) => objects(oldTag)));
  const first = await measure(bed, controller, { ...deployment, step: "first deployment" });
  bed.settings.record(withFigures(first, await storage(bed)));
  if (first.unfinished) return;

  const edited = addOns.slice(0, group);
  const newSpecs = edited.map((addOn, index) => (addOn.isChart ? chartSpec(addOn, newTag) : specs[index]!));
  const writes = edited.flatMap(({ name, isChart, objects }) =>
    isChart ? [] : sourceEdit(bed, name, objects(newTag)),
  );
  const second = await measure(bed, controller, {
    step: "edit",
    make: () => Promise.all([putProfiles(bed, newSpecs), ...writes.map((write) => write())]),
    summaries: edited.length * bed.clusters.length,
    wanted: () => edited.flatMap(({ objects }) => objects(newTag)),
  });
  bed.settings.record(second);
}

function objectsOf(namespace: string, count: number, tag: string): Manifest[] {
  const objects: Manifest[] = [];
  for (let index = 0; objects.length < count; index++) {
    objects.push(...component(namespace, `${namespace}-part-${index}`, index === 0 ? tag : oldTag));
  }
  return objects.slice(0, count);
}

/** A Deployment, and the nine objects that usually come with one. */
function component(namespace: string, name: string, tag: string): Manifest[] {
  const labels = { "app.kubernetes.io/name": name, "app.kubernetes.io/part-of": namespace };
  const selector = { matchLabels: labels };
  const metadata = { namespace, name, labels };
  const rbac = "rbac.authorization.k8s.io";
  const reading = (resources: string[]): object[] => [{ apiGroups: [""], resources, verbs: ["get", "list", "watch"] }];
  const container = {
    name: "main",
    image: `registry.example.com/${name}:${tag}`,
    ports: [{ name: "http", containerPort: 8080, protocol: "TCP" }],
    envFrom: [{ configMapRef: { name } }, { secretRef: { name } }],
    resources: { requests: { cpu: "50m", memory: "64Mi" }, limits: { memory: "256Mi" } },
    readinessProbe: { httpGet: { path: "/readyz", port: "http" } },
    securityContext: { runAsNonRoot: true, allowPrivilegeEscalation: false },
  };
  const template = { metadata: { labels }, spec: { serviceAccountName: name, containers: [container] } };
  const settings = Object.fromEntries(Array.from({ length: 20 }, (_, at) => [`SETTING_${at}`, `${name}-value-${at}`]));
  const ports = [{ port: 8080, protocol: "TCP" }];
  return [
    { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { replicas: 2, selector, template } },
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    { apiVersion: "v1", kind: "ConfigMap", metadata, data: settings },
    { apiVersion: "v1", kind: "Secret", metadata, data: { TOKEN: Buffer.from(name).toString("base64") } },
    { apiVersion: "v1", kind: "Service", metadata, spec: { selector: labels, ports } },
    { apiVersion: `${rbac}/v1`, kind: "ClusterRole", metadata: { name, labels }, rules: reading(["nodes"]) },
    { apiVersion: `${rbac}/v1`, kind: "Role", metadata, rules: reading(["configmaps", "pods"]) },
    {
      apiVersion: `${rbac}/v1`,
      kind: "RoleBinding",
      metadata,
      roleRef: { apiGroup: rbac, kind: "Role", name },
      subjects: [{ kind: "ServiceAccount", namespace, name }],
    },
    {
      apiVersion: "networking.k8s.io/v1",
      kind: "NetworkPolicy",
      metadata,
      spec: { podSelector: selector, ingress: [{ ports }] },
    },
    { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec: { maxUnavailable: 1, selector } },
  ];
}
