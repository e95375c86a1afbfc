/** Which objects a patch applies to. */
import type { Manifest, StringMap } from "../../api/object.ts";
import { parseSelector } from "../../api/selector.ts";
import type { PatchTarget } from "../../api/spec/patches.ts";
import { libraries } from "../template/functions/libraries.ts";
import { PatchProblem } from "./problem.ts";

/** As in Kustomize, an object that an earlier patch renamed or moved also answers to what it was at first. */
export type Matcher = (manifest: Manifest, original: Manifest) => boolean;

/** Kustomize takes an object of any other kind that names no namespace to be in `default`. */
const CLUSTER_SCOPED = new Set(
  `APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding CustomResourceDefinition
  FlowSchema IngressClass MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass
  PriorityLevelConfiguration RuntimeClass StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
  ValidatingWebhookConfiguration VolumeAttachment`.split(/\s+/),
);

export function targetMatcher(target: PatchTarget): Matcher {
  const group = pattern(target, "group");
  const version = pattern(target, "version");
  const kind = pattern(target, "kind");
  const namespace = pattern(target, "namespace");
  const name = pattern(target, "name");
  const labels = selector(target, "labelSelector");
  const annotations = selector(target, "annotationSelector");
  return (manifest, original) =>
    kind(manifest.kind) &&
    group(groupOf(manifest.apiVersion)) &&
    version(manifest.apiVersion.slice(manifest.apiVersion.indexOf("/") + 1)) &&
    [manifest, original].some((each) => namespace(namespaceOf(each))) &&
    [manifest, original].some((each) => name(each.metadata.name)) &&
    labels(manifest.metadata.labels ?? {}) &&
    annotations(manifest.metadata.annotations ?? {});
}

/** For a strategic merge patch without a target. What the patch leaves out does not narrow the match. */
export function identityMatcher(apiVersion: unknown, kind: string, name: string, namespace: unknown): Matcher {
  const isIn = (manifest: Manifest): boolean => ["", namespace].includes(namespaceOf(manifest));
  return (...versions) =>
    versions.some(
      (manifest) =>
        manifest.kind === kind &&
        manifest.metadata.name === name &&
        (typeof apiVersion !== "string" || groupOf(apiVersion) === groupOf(manifest.apiVersion)) &&
        (!namespace || isIn(manifest)),
    );
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf("/"), 0));
}

function namespaceOf({ kind, metadata }: Manifest): string {
  return metadata.namespace || (CLUSTER_SCOPED.has(kind) ? "" : "default");
}

function pattern(target: PatchTarget, field: keyof PatchTarget): (value: string) => boolean {
  const source = target[field];
  if (!source) return () => true;
  // Most targets are plain names, which spares loading the library.
  if (/^[\w-]+$/.test(source)) return (value) => value === source;
  try {
    const expression = libraries.re2().RE2JS.compile(source);
    return (value) => expression.matches(value);
  } catch {
    throw new PatchProblem(`target.${field} is not a valid regular expression`);
  }
}

function selector(target: PatchTarget, field: keyof PatchTarget): (labels: StringMap) => boolean {
  try {
    return parseSelector(target[field] ?? "").matches;
  } catch {
    throw new PatchProblem(`target.${field} is not a valid selector; write it as for kubectl --selector`);
  }
}
