/** The workload of the pod tests: a web server that answers with one text. */
import { dump } from "js-yaml";
import type { AnyObject } from "../support/admin.ts";
import type { PodCluster } from "./cluster.ts";
import { images } from "./images.ts";

const port = 8080;

export function serving(text: string): string {
  return `mkdir -p /tmp/site && echo -n ${text} > /tmp/site/index.html && exec httpd -f -p ${port} -h /tmp/site`;
}

/** A Deployment called `site`, whose container runs the shell script. */
export function siteManifest(namespace: string, script: string, replicas = 1): string {
  const labels = { app: "site" };
  const container = {
    name: "site",
    image: images.busybox,
    command: ["/bin/sh", "-c", script],
    readinessProbe: { httpGet: { port }, periodSeconds: 1 },
  };
  const template = { metadata: { labels }, spec: { terminationGracePeriodSeconds: 1, containers: [container] } };
  const spec = { replicas, selector: { matchLabels: labels }, template };
  const deployment = { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "site", namespace }, spec };
  return dump(deployment, { noRefs: true, lineWidth: -1 });
}

export function scriptOf(deployment: AnyObject): string {
  return deployment.spec.template.spec.containers[0].command.at(-1);
}

/** Writes the source of the profile `name`, which deploys a site to the namespace of that name. */
export async function setSite({ admin }: PodCluster, name: string, script: string): Promise<void> {
  const data = { "site.yaml": siteManifest(name, script) };
  await admin.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data });
}

export function siteSource(name: string) {
  return { policyRefs: [{ kind: "ConfigMap", namespace: "default", name }] };
}

/** What each pod of the namespace answers over HTTP. It does not wait, so that it tests the caller's own wait. */
export async function answers(cluster: PodCluster, namespace: string): Promise<string[]> {
  const ask = async ({ status }: AnyObject) => {
    const response = await fetch(`http://${status.podIP}:${port}/`, { signal: AbortSignal.timeout(10_000) });
    return response.text();
  };
  return Promise.all((await cluster.pods(namespace)).map(ask));
}
