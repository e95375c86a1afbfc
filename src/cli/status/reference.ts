/** How the command line names a profile. */
import { describeProfile, type ProfileId } from "../../api/identity.ts";
import { keyOf, type ResourceType } from "../../api/object.ts";
import { clusterProfiles, type Profile, profiles } from "../../api/resources/profile.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isNotFound } from "../../kube/errors.ts";
import { CliError, isUnserved } from "../common/errors.ts";

const KIND = /^(cluster)?profiles?(\.config\.projectsveltos\.io)?$/i;
const NAME = /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/;

/** `namespace` is from `-n`, and `fallback` is the context's, which counts only for `profile/NAME`. */
export function parseProfile(text: string, namespace: string | undefined, fallback = "default"): ProfileId {
  const parts = text.split("/");
  const [name = "", prefix] = parts.toReversed();
  const kind = KIND.exec(prefix ?? "");
  if (parts.length > 2 || !NAME.test(name) || (prefix !== undefined && !kind && !NAME.test(prefix))) {
    throw new CliError(
      `"${text}" does not name a profile: use NAME, NAMESPACE/NAME, clusterprofile/NAME or profile/NAME`,
    );
  }
  if (kind)
    return kind[1] ? { kind: "ClusterProfile", name } : { kind: "Profile", namespace: namespace ?? fallback, name };
  if (prefix && namespace && prefix !== namespace) throw new CliError(`"${text}" is not in the namespace ${namespace}`);
  const within = prefix ?? namespace;
  return within ? { kind: "Profile", namespace: within, name } : { kind: "ClusterProfile", name };
}

/** Short, and what `parseProfile` takes. */
export function nameOf(id: ProfileId): string {
  return keyOf(id);
}

export function typeOf({ kind }: ProfileId): ResourceType<Profile> {
  return kind === "Profile" ? profiles : clusterProfiles;
}

export function missing(id: ProfileId): CliError {
  const hint = id.kind === "Profile" ? `for a ClusterProfile, use clusterprofile/${id.name}` : "for a Profile, add -n";
  return new CliError(`there is no ${describeProfile(id)}; "fleetwright status" lists profiles, and ${hint}`);
}

/** Changes nothing but these annotations; null removes one. */
export async function annotate(
  client: KubeClient,
  id: ProfileId,
  annotations: Readonly<Record<string, string | null>>,
): Promise<Profile> {
  try {
    return await client.mergePatch(typeOf(id), id, { metadata: { annotations } });
  } catch (error) {
    throw isNotFound(error) && !isUnserved(error) ? missing(id) : error;
  }
}
