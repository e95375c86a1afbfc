import type { ClusterId } from "../../../src/api/identity.ts";
import type { Profile } from "../../../src/api/resources/profile.ts";

export function profile(spec: object = {}, metadata: Partial<Profile["metadata"]> = {}): Profile {
  return {
    apiVersion: "config.projectsveltos.io/v1beta1",
    kind: metadata.namespace ? "Profile" : "ClusterProfile",
    metadata: { name: "web", uid: "u1", resourceVersion: "1", generation: 3, ...metadata },
    spec,
  };
}

export function clusterId(name: string, namespace = "fleet"): ClusterId {
  return { type: "Sveltos", namespace, name };
}
