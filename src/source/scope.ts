import type { ProfileId } from "../api/identity.ts";
import type { ObjectName } from "../api/object.ts";

/** On whose behalf a reference is followed. */
export interface Scope {
  readonly profile: ProfileId;
  /** Absent while reading what all of the profile's clusters share. */
  readonly clusterNamespace?: string;
}

/** Part of a request for something. No digest includes it. */
export interface Confinable {
  /** Set for a namespaced Profile, which gets neither clusters' credentials nor private addresses. */
  readonly confined?: true;
}

export function confinementOf({ profile }: Scope): Confinable {
  return profile.kind === "Profile" ? { confined: true } : {};
}

/**
 * The namespace that a reference really points into. Every reference goes through here, which is what confines a
 * Profile to its own namespace. Undefined means "the cluster's", when no cluster is in scope.
 */
export function referencedNamespace(
  { profile, clusterNamespace }: Scope,
  written: string | undefined,
): string | undefined {
  if (profile.kind === "Profile") return profile.namespace;
  return written || clusterNamespace;
}

export function locate(scope: Scope, { namespace, name }: ObjectName): Required<ObjectName> | undefined {
  const resolved = referencedNamespace(scope, namespace);
  return resolved === undefined ? undefined : { namespace: resolved, name };
}
