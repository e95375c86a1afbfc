/** The order in which objects are applied. It is worked out when applying, so it is no part of a revision's digest. */
import { apiVersionOf, groupVersionKindOf, type Manifest } from "../api/object.ts";
import { type InventoryEntry, isRelease } from "../api/resources/cluster-summary.ts";
import { isBuiltInGroup } from "./inventory.ts";

/** An object may need those of an earlier stage, but none of its own. */
const APPLY_STAGES = [
  "namespaces",
  "definitions",
  "accounts",
  "configuration",
  "workloads",
  "instances",
  "extensions",
  "aggregated",
] as const;

export type Stage = (typeof APPLY_STAGES)[number];

const RBAC = "rbac.authorization.k8s.io";
const ADMISSION = "admissionregistration.k8s.io";
const API_SERVICE = "apiregistration.k8s.io/APIService";

const KINDS: Partial<Record<Stage, readonly string[]>> = {
  namespaces: ["/Namespace"],
  definitions: ["apiextensions.k8s.io/CustomResourceDefinition"],
  // With them go the classes and limits that admission looks up when a claim, Service or Pod is created.
  accounts: [
    "/ServiceAccount",
    `${RBAC}/ClusterRole`,
    `${RBAC}/Role`,
    "/LimitRange",
    "/ResourceQuota",
    "networking.k8s.io/IngressClass",
    "node.k8s.io/RuntimeClass",
    "scheduling.k8s.io/PriorityClass",
    "storage.k8s.io/CSIDriver",
    "storage.k8s.io/StorageClass",
  ],
  // A binding is checked against its role, and a token Secret is deleted unless its account exists.
  configuration: [
    `${RBAC}/ClusterRoleBinding`,
    `${RBAC}/RoleBinding`,
    "/ConfigMap",
    "/Secret",
    "/PersistentVolume",
    "/PersistentVolumeClaim",
    "/Service",
    "networking.k8s.io/NetworkPolicy",
  ],
  // Each makes requests fail until the workload or the parameters behind it are there.
  extensions: [
    `${ADMISSION}/MutatingAdmissionPolicyBinding`,
    `${ADMISSION}/MutatingWebhookConfiguration`,
    `${ADMISSION}/ValidatingAdmissionPolicyBinding`,
    `${ADMISSION}/ValidatingWebhookConfiguration`,
    API_SERVICE,
  ],
};

const STAGE_OF_KIND = new Map(APPLY_STAGES.flatMap((stage) => (KINDS[stage] ?? []).map((kind) => [kind, stage])));

/** The stages that have any items, in order. Within each, the items keep the order given. */
export function inStages<T>(items: readonly T[], manifestOf: (item: T) => Manifest): { stage: Stage; items: T[] }[] {
  // An APIService is named VERSION.GROUP.
  const services = items.map(manifestOf).filter((manifest) => kindOf(manifest) === API_SERVICE);
  const aggregated = new Set(services.map(({ metadata }) => metadata.name));
  const stageOf = (manifest: Manifest): Stage => {
    const { group, version } = groupVersionKindOf(manifest);
    if (aggregated.has(`${version}.${group}`)) return "aggregated";
    return STAGE_OF_KIND.get(kindOf(manifest)) ?? (isBuiltInGroup(group) ? "workloads" : "instances");
  };
  const stages = items.map((item) => stageOf(manifestOf(item)));
  return APPLY_STAGES.map((stage) => ({ stage, items: items.filter((_, index) => stages[index] === stage) })).filter(
    (each) => each.items.length > 0,
  );
}

/** What may be removed side by side: the stages backwards, and releases one by one in the order given. */
export function inRemovalGroups<T extends InventoryEntry>(entries: readonly T[]): T[][] {
  const objects = inStages(
    entries.filter((entry) => !isRelease(entry)),
    (entry) => ({ apiVersion: apiVersionOf(entry), kind: entry.kind, metadata: { name: entry.name } }),
  );
  return [...entries.filter(isRelease).map((entry) => [entry]), ...objects.reverse().map(({ items }) => items)];
}

function kindOf(manifest: Manifest): string {
  return `${groupVersionKindOf(manifest).group}/${manifest.kind}`;
}
