/**
 * Proves that applying a manifest again would change nothing, from the object alone.
 *
 * The hash annotation says which manifest was applied last. Whoever changes or removes a field takes it from its
 * manager, so if we still manage exactly the fields that the manifest states, they hold what the server made of our
 * values. A status, and whatever else the manifest does not state, plays no part.
 */
import { type Fields, isMapping } from "../../api/json.ts";
import { groupVersionKindOf, type KubeObject, type Manifest } from "../../api/object.ts";
import { sameJson } from "../../kube/equal.ts";
import { FIELD_MANAGER } from "../ownership/metadata.ts";
import { childAt, isAppliedBy } from "./field-sets.ts";
import { inherited } from "./inheritance.ts";

/** `unknown` is the answer for metadata where only the whole object can tell. */
export type Comparison = "unchanged" | "changed" | "unknown";

/** Their schemas declare every map, which makes one that has lost its keys vanish from the record of its manager. */
const DECLARED_GROUPS =
  /^([^.]*|(admissionregistration|apiextensions|networking|rbac\.authorization|storage)\.k8s\.io)$/;

/** `manifest` is as it would be sent, and `live` only metadata unless it `isWhole`. Any doubt counts as a change. */
export function compareWithApplied(manifest: Manifest, live: KubeObject, isWhole: boolean): Comparison {
  const { managedFields: entries = [] } = live.metadata;
  const own = entries.find((entry) => isAppliedBy(entry, FIELD_MANAGER));
  if (!own?.fieldsV1 || own.apiVersion !== manifest.apiVersion) return "changed";
  const { apiVersion, kind, metadata, status, ...body } = manifest;
  const { labels, annotations, finalizers, ownerReferences } = metadata;
  const { "f:metadata": managedMetadata, ...managed } = own.fieldsV1;
  const isDeclared = DECLARED_GROUPS.test(groupVersionKindOf(manifest).group);

  const head = new Walk(isDeclared, true);
  if (!head.holds({ labels, annotations, finalizers, ownerReferences }, managedMetadata, live.metadata))
    return "changed";
  if (inherited(live, { manifest, fieldManager: FIELD_MANAGER }, false)) return "changed";

  // An apply of `stringData` changes `data` without taking it from its manager.
  const isSecret = apiVersion === "v1" && kind === "Secret";
  const walk = new Walk(isDeclared, isSecret, isWhole);
  // The server ignores the status in a manifest if the kind has a subresource for it.
  const stated = isDeclared && !managed["f:status"] ? body : { ...body, status };
  if (!walk.holdsMembers(stated, managed, live)) return "changed";
  return walk.lacksValues ? "unknown" : "unchanged";
}

/** Goes through a manifest, our record of its fields and the live object side by side. */
class Walk {
  lacksValues = false;

  constructor(
    private readonly isDeclared: boolean,
    private readonly comparesValues: boolean,
    private readonly hasValues = true,
  ) {}

  holds(wanted: unknown, fields: unknown, live: unknown): boolean {
    if (wanted === undefined) return fields === undefined;
    // A null has no record if the server drops it, and a list that is merged has none while it is empty.
    if (!isMapping(fields)) return (wanted === null || sameJson(wanted, [])) && this.#check(() => isBlank(live));
    const steps = Object.keys(fields).filter((step) => step !== ".");
    if (steps.length > 0) {
      if (Array.isArray(wanted)) return this.#holdsItems(wanted, steps, fields, live);
      return isMapping(wanted) && this.holdsMembers(wanted, fields, live);
    }
    // The record of a map that is managed whole looks like that of one whose every key has been removed.
    const mayBeEmptied = !this.isDeclared && isMapping(wanted) && !isBlank(wanted);
    if (!this.comparesValues && !mayBeEmptied) return true;
    return this.#check(() => sameJson(wanted, live) || (this.isDeclared && live === undefined && isBlank(wanted)));
  }

  holdsMembers(wanted: Fields, fields: Fields, live: unknown): boolean {
    const values = isMapping(live) ? live : {};
    return (
      Object.keys(fields).every((step) => step === "." || childAt(wanted, step) !== undefined) &&
      Object.keys(wanted).every((key) => this.holds(wanted[key], fields[`f:${key}`], values[key]))
    );
  }

  #holdsItems(wanted: readonly unknown[], steps: readonly string[], fields: Fields, live: unknown): boolean {
    const stepOf = new Map(steps.map((step) => [childAt(wanted, step), step]));
    if (steps.length !== wanted.length || !wanted.every((item) => stepOf.has(item))) return false;
    const items = wanted.map((item) => {
      const step = stepOf.get(item) ?? "";
      return { item, step, counterpart: childAt(live, step) };
    });
    // Putting items in another order takes nothing from their manager.
    const isInOrder = (): boolean =>
      items
        .map(({ counterpart }) => (Array.isArray(live) ? live.indexOf(counterpart) : -1))
        .every((position, index, all) => position > (all[index - 1] ?? -1));
    return (
      items.every(({ item, step, counterpart }) => this.holds(item, fields[step], counterpart)) &&
      (items.length === 1 || this.#check(isInOrder))
    );
  }

  #check(test: () => boolean): boolean {
    this.lacksValues ||= !this.hasValues;
    return !this.hasValues || test();
  }
}

/** What the server leaves out when it stores a built-in kind. */
function isBlank(value: unknown): boolean {
  return !value || (typeof value === "object" && Object.keys(value).length === 0);
}
