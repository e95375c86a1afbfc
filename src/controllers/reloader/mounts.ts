/** Which ConfigMaps and Secrets a workload's pods read when they start. */
import type { GroupVersionKind, KubeObject } from "../../api/object.ts";

interface Reference {
  readonly name?: string;
  readonly optional?: boolean;
}

interface Container {
  readonly env?: readonly {
    readonly valueFrom?: { readonly configMapKeyRef?: Reference; readonly secretKeyRef?: Reference };
  }[];
  readonly envFrom?: readonly { readonly configMapRef?: Reference; readonly secretRef?: Reference }[];
}

interface Volume {
  readonly configMap?: Reference;
  readonly secret?: { readonly secretName?: string; readonly optional?: boolean };
  readonly projected?: {
    readonly sources?: readonly { readonly configMap?: Reference; readonly secret?: Reference }[];
  };
}

interface PodSpec {
  readonly containers?: readonly Container[];
  readonly initContainers?: readonly Container[];
  readonly volumes?: readonly Volume[];
}

export interface Reloadable extends KubeObject {
  readonly spec?: { readonly template?: { readonly spec?: PodSpec } };
}

export interface Mount {
  readonly kind: "ConfigMap" | "Secret";
  readonly name: string;
  /** Whether the pods start without it. */
  readonly isOptional: boolean;
}

export function isWorkload({ group, kind }: GroupVersionKind): boolean {
  return group === "apps" && ["Deployment", "StatefulSet", "DaemonSet"].includes(kind);
}

export function mountKey({ kind, name }: Mount): string {
  return `${kind}/${name}`;
}

export function mountsOf({ spec }: Reloadable): Mount[] {
  const { containers = [], initContainers = [], volumes = [] } = spec?.template?.spec ?? {};
  const all = [
    ...[...initContainers, ...containers].flatMap(({ env = [], envFrom = [] }) => [
      ...env.flatMap(({ valueFrom }) => either(valueFrom?.configMapKeyRef, valueFrom?.secretKeyRef)),
      ...envFrom.flatMap(({ configMapRef, secretRef }) => either(configMapRef, secretRef)),
    ]),
    ...volumes.flatMap(({ configMap, secret, projected }) => [
      ...either(configMap, secret && { name: secret.secretName, optional: secret.optional }),
      ...(projected?.sources ?? []).flatMap((source) => either(source.configMap, source.secret)),
    ]),
  ];
  // Those that are required come last, and so have the say.
  const ordered = all.toSorted((a, b) => Number(b.isOptional) - Number(a.isOptional));
  return [...new Map(ordered.map((mount) => [mountKey(mount), mount])).values()];
}

function either(configMap: Reference | undefined, secret: Reference | undefined): Mount[] {
  const mount = (kind: Mount["kind"], { name, optional = false }: Reference = {}): Mount[] =>
    name ? [{ kind, name, isOptional: optional }] : [];
  return [...mount("ConfigMap", configMap), ...mount("Secret", secret)];
}
