/** Charts made on the spot, and a Helm repository on loopback that serves them. */
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { gzipSync } from "node:zlib";
import { dump } from "js-yaml";
import { sha256 } from "../../src/api/digest.ts";
import type { Manifest } from "../../src/api/object.ts";
import { loopback } from "../../src/sandbox/ports.ts";
import { writeArchive } from "../../src/source/tar.ts";
import { yamlOf } from "./content.ts";

const version = "1.0.0";

export function packChart(name: string, templates: readonly Manifest[]): Buffer {
  const files = templates.map((each, index) => [`${name}/templates/${index}.yaml`, Buffer.from(yamlOf(each))] as const);
  const description = Buffer.from(dump({ apiVersion: "v2", name, version }));
  return gzipSync(writeArchive(new Map([[`${name}/Chart.yaml`, description], ...files])));
}

/** `work` gets the fields of a `helmCharts` entry that locate a chart. */
export async function withRepository<R>(
  archives: ReadonlyMap<string, Buffer>,
  work: (locate: (chart: string) => object) => Promise<R>,
): Promise<R> {
  const fileOf = (name: string): string => `${name}-${version}.tgz`;
  const entries = Object.fromEntries(
    [...archives].map(([name, archive]) => [
      name,
      [{ apiVersion: "v2", name, version, urls: [fileOf(name)], digest: sha256(archive) }],
    ]),
  );
  const files = new Map<string, Buffer | string>([...archives].map(([name, data]) => [`/${fileOf(name)}`, data]));
  files.set("/index.yaml", dump({ apiVersion: "v1", entries }, { noArrayIndent: true }));
  const server = createServer(({ url = "" }, response) => {
    response.writeHead(files.has(url) ? 200 : 404).end(files.get(url));
  });
  await once(server.listen(0, loopback), "listening");
  const repositoryURL = `http://${loopback}:${(server.address() as AddressInfo).port}`;
  try {
    return await work((name) => ({
      repositoryURL,
      repositoryName: "bench",
      chartName: `bench/${name}`,
      chartVersion: version,
    }));
  } finally {
    server.close().closeAllConnections();
  }
}
