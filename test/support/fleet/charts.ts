/** A chart that renders whatever objects its values list, so that a test can move them in and out of releases. */
import type { Manifest } from "../../../src/api/object.ts";
import { type Files, startContentServer } from "../content-server.ts";
import type { Fleet } from "../fleet.ts";

const template = "{{ range .Values.objects }}\n---\n{{ toYaml . }}\n{{ end }}\n";

export async function serveAnyChart(fleet: Fleet, files: Files = {}) {
  const server = await startContentServer();
  server.addChart({ name: "any", version: "1.0.0", files: { "templates/all.yaml": template, ...files } });
  const release = (releaseName: string, objects: readonly Manifest[], fields: object = {}) => ({
    repositoryURL: server.url,
    repositoryName: "local",
    chartName: "any",
    chartVersion: "1.0.0",
    releaseName,
    releaseNamespace: fleet.target,
    // Indented, since two opening braces in a row would start a template.
    values: JSON.stringify({ objects }, null, 1),
    ...fields,
  });
  return { server, release };
}
