/** What deleting a Namespace or a CRD would take with it. It writes nothing. */
import {
  groupVersionKindOf,
  isTerminating,
  type KubeObject,
  type OwnerReference,
  type ResourceType,
} from "../../api/object.ts";
import { customResourceDefinitions } from "../../api/resources/builtin.ts";
import type { InventoryEntry } from "../../api/resources/cluster-summary.ts";
import { ApiError, isUnauthorized } from "../../kube/errors.ts";
import { isNamespace } from "../inventory.ts";
import type { Target } from "../target.ts";

export interface Container {
  /** Whether an object of that name would be inside. */
  holds(entry: Omit<InventoryEntry, "featureID">): boolean;
  /** What is inside and would not go by itself. `isRemoved` says what is going along with the container. */
  occupants(isRemoved: (object: KubeObject) => boolean): Promise<Occupants>;
}

export interface Occupants {
  readonly objects: readonly KubeObject[];
  /** What could not be looked at, if anything. */
  readonly unseen?: string;
}

export async function openContainer(target: Target, container: InventoryEntry): Promise<Container> {
  const { client, discovery } = target;
  const isBeside = ({ local }: Pick<InventoryEntry, "local">): boolean => Boolean(local) === Boolean(container.local);
  if (isNamespace(container)) {
    return {
      holds: (entry) => isBeside(entry) && entry.namespace === container.name,
      async occupants(isRemoved) {
        const { types, unavailable } = await discovery.storedTypes();
        const inside = types.filter(({ namespaced, kind }) => namespaced && kind !== "Event");
        const found = await occupantsAmong(target, inside, container.name, isRemoved);
        return { ...found, unseen: found.unseen ?? unavailable[0] };
      },
    };
  }

  const { group, scope, names, versions } = (await client.get(customResourceDefinitions, container)).spec;
  const version = versions.find(({ served }) => served)?.name;
  return {
    holds: (entry) => isBeside(entry) && entry.group === group && entry.kind === names.kind,
    async occupants(isRemoved) {
      if (!version) return { objects: [], unseen: `${names.kind}, of which no version is served` };
      const type = { group, version, kind: names.kind, plural: names.plural, namespaced: scope === "Namespaced" };
      return occupantsAmong(target, [type], undefined, isRemoved);
    },
  };
}

async function occupantsAmong(
  target: Target,
  types: readonly ResourceType[],
  namespace: string | undefined,
  isRemoved: (object: KubeObject) => boolean,
): Promise<Occupants> {
  let unseen: string | undefined;
  const list = async (type: ResourceType): Promise<KubeObject[]> => {
    try {
      return (await target.client.list(type, { namespace, metadataOnly: true })).items;
    } catch (error) {
      if (!(error instanceof ApiError) || isUnauthorized(error)) throw error;
      unseen ??= `${type.plural} (HTTP ${error.code})`;
      return [];
    }
  };
  const all = (await target.client.concurrency.map(types, list)).flat();
  const isGoing = garbageTest(target, all, isRemoved);
  const objects: KubeObject[] = [];
  for (const object of all) if (!isBuiltIn(object) && !(await isGoing(object))) objects.push(object);
  return { objects, unseen };
}

/** An object goes by itself once all of its owners do, since the garbage collector then takes it. */
function garbageTest(
  { client, discovery }: Target,
  known: readonly KubeObject[],
  isRemoved: (object: KubeObject) => boolean,
): (object: KubeObject) => Promise<boolean> {
  const byUid = new Map(known.map((object) => [object.metadata.uid, object]));
  const conditions = new Map<string, boolean>();

  const ownerGoes = async (owner: OwnerReference, namespace: string | undefined): Promise<boolean> => {
    if (conditions.has(owner.uid)) return conditions.get(owner.uid) === true;
    // Owners can form a circle, which no collector ever breaks.
    conditions.set(owner.uid, false);
    try {
      const type = await discovery.resolveAnyVersion(groupVersionKindOf(owner));
      const name = { namespace, name: owner.name };
      const live = byUid.get(owner.uid) ?? (type && (await client.find(type, name, { metadataOnly: true })));
      conditions.set(owner.uid, live?.metadata.uid !== owner.uid || (await isGoing(live)));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
    }
    return conditions.get(owner.uid) === true;
  };

  const isGoing = async (object: KubeObject): Promise<boolean> => {
    if (isTerminating(object) || isRemoved(object)) return true;
    const owners = ownersOf(object);
    for (const owner of owners) if (!(await ownerGoes(owner, object.metadata.namespace))) return false;
    return owners.length > 0;
  };
  return isGoing;
}

/** A service account's token goes with it, though it has no owner reference. */
function ownersOf({
  kind,
  metadata: { ownerReferences = [], annotations = {} },
}: KubeObject): readonly OwnerReference[] {
  const { [`${ACCOUNT}.name`]: name, [`${ACCOUNT}.uid`]: uid } = annotations;
  return kind === "Secret" && name && uid ? [{ apiVersion: "v1", kind: "ServiceAccount", name, uid }] : ownerReferences;
}

const ACCOUNT = "kubernetes.io/service-account";

/** What Kubernetes puts in every namespace, and beside every Service. */
function isBuiltIn({ apiVersion, kind, metadata: { name, annotations, managedFields = [] } }: KubeObject): boolean {
  if (apiVersion !== "v1") return false;
  if (kind === "Endpoints") return managedFields.some(({ manager }) => manager === "kube-controller-manager");
  if (kind === "Secret") return annotations?.[`${ACCOUNT}.name`] === "default";
  return (kind === "ServiceAccount" && name === "default") || (kind === "ConfigMap" && name === "kube-root-ca.crt");
}
