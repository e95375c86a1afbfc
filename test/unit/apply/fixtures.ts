export const pair = {
  profile: { kind: "ClusterProfile", name: "web" },
  cluster: { type: "Sveltos", namespace: "fleet", name: "oslo" },
};

export const type = { group: "", version: "v1", kind: "ConfigMap", plural: "configmaps", namespaced: true };

export function object(name, metadata = {}) {
  return {
    feature: "Resources",
    manifest: { apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...metadata } },
    source: { kind: "ConfigMap", namespace: "fleet", name: "source" },
    location: "line 1",
  };
}

export function entry(name, fields = {}) {
  return { featureID: "Resources", group: "", version: "v1", kind: "ConfigMap", namespace: "default", name, ...fields };
}
