/** A fleet, a chart repository, and the `helm` program as a user would run it. */
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { withScratch } from "../../../src/runtime/process.ts";
import { chartArchive, startContentServer } from "../../support/content-server.ts";
import { startFleet } from "../../support/fleet.ts";
import { contentTools } from "../../support/planes.ts";

const settings = `
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {version: {{ quote .Chart.Version }}, colour: {{ toJson .Values.colour }}}
`;

export function chart(version = "1.0.0", files = {}) {
  return { name: "web", version, files: { "values.yaml": "colour: grey", "templates/map.yaml": settings, ...files } };
}

export async function startStage(clusters = { oslo: {} }, options = {}) {
  const [fleet, server] = await Promise.all([startFleet({ clusters, ...options }), startContentServer()]);
  const oslo = fleet.cluster("oslo");
  server.addChart(chart());
  server.addChart(chart("2.0.0"));

  const helm = (...args) =>
    withScratch(async (cwd) => {
      await writeFile(join(cwd, "web.tgz"), chartArchive(chart()));
      const env = { HOME: cwd, KUBECONFIG: oslo.server.kubeconfigPath, HELM_NAMESPACE: fleet.target };
      return (await promisify(execFile)((await contentTools()).helm, args, { cwd, env })).stdout;
    });

  return {
    fleet,
    oslo,
    server,
    helm,
    history: async (name = "web") =>
      JSON.parse(await helm("history", name, "-o", "json")).map(({ revision, status }) => `${revision} ${status}`),
    data: async (name = "web", cluster = oslo) => (await cluster.find("ConfigMap", name))?.data,
    entry: (fields = {}) => ({
      repositoryURL: server.url,
      repositoryName: "local",
      chartName: "local/web",
      chartVersion: "1.0.0",
      releaseName: "web",
      releaseNamespace: fleet.target,
      ...fields,
    }),
    /** Every Helm that renders a chart asks for a schema, which the controller never does. */
    helmRequests: () => oslo.proxy.requests(({ path }) => path.startsWith("/openapi")),
  };
}
