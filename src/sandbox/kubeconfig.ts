/** Kubeconfigs for sandbox clusters. Credentials are embedded, as they must be in a cluster's Secret. */
import { dump } from "js-yaml";

interface Access {
  readonly name: string;
  readonly url: string;
  readonly ca: string;
  readonly token: string;
}

/** One context for each cluster, named after it. The first is current. */
export function sandboxKubeconfig(clusters: readonly Access[]): string {
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": clusters[0]?.name,
    contexts: clusters.map(({ name }) => ({ name, context: { cluster: name, user: name } })),
    clusters: clusters.map(({ name, url, ca }) => ({
      name,
      cluster: { server: url, "certificate-authority-data": Buffer.from(ca).toString("base64") },
    })),
    users: clusters.map(({ name, token }) => ({ name, user: { token } })),
  };
  return dump(config, { lineWidth: -1 });
}
