/**
 * The least that any controller of this API asks of the servers: seven small writes for each profile on each cluster.
 * It shares neither the product's client nor its records, so a change to the product cannot move it.
 */
import { once } from "node:events";
import { type ClientHttp2Session, connect } from "node:http2";
import type { Figures } from "./figures.ts";
import { metered } from "./requests.ts";
import { fleetNamespace as namespace, type Testbed } from "./testbed.ts";

export const floorConcurrency = 32;

const apiVersion = "config.projectsveltos.io/v1beta1";
const configurations = `/apis/${apiVersion}/namespaces/${namespace}/clusterconfigurations`;
const summaries = `/apis/${apiVersion}/namespaces/${namespace}/clustersummaries`;

class Connection {
  readonly #session: ClientHttp2Session;

  constructor(private readonly server: { readonly url: string; readonly ca: string; readonly token: string }) {
    // The requests in flight fail with the same error.
    this.#session = connect(server.url, { ca: server.ca }).on("error", () => {});
  }

  async send(method: string, path: string, body?: object): Promise<object> {
    const request = this.#session.request({
      ":method": method,
      ":path": path,
      authorization: `Bearer ${this.server.token}`,
      "content-type": method === "PATCH" ? "application/apply-patch+yaml" : "application/json",
    });
    const chunks: Buffer[] = [];
    request.on("data", (chunk: Buffer) => chunks.push(chunk));
    if (body) request.end(JSON.stringify(body));
    const [[headers]] = await Promise.all([once(request, "response"), once(request, "end")]);
    const text = Buffer.concat(chunks).toString();
    if (headers[":status"] >= 300) throw new Error(`${method} ${path} answers ${headers[":status"]}: ${text}`);
    return JSON.parse(text);
  }

  close(): void {
    this.#session.destroy();
  }
}

export async function measureFloor(bed: Testbed): Promise<Figures> {
  const { clusters, profiles = 1 } = bed.settings.size;
  const hub = new Connection(bed.management);
  const workloads = bed.workloads.map((server) => new Connection(server));
  let next = 0;
  const loop = async (): Promise<void> => {
    while (next < clusters * profiles) {
      const pair = next++;
      await writePair(hub, workloads[(pair % clusters) % workloads.length]!, `pair-${pair}`);
    }
  };
  try {
    // A controller, too, has its connections, and has made the server set up these kinds, before its clock starts.
    await Promise.all([configurations, summaries].map((path) => hub.send("GET", path)));
    await Promise.all(workloads.map((workload) => workload.send("GET", "/version")));
    return await measureLoop(bed, () => Promise.all(Array.from({ length: floorConcurrency }, loop)));
  } finally {
    for (const connection of [hub, ...workloads]) connection.close();
  }
}

/** Each pair has a ClusterConfiguration to itself, so that more profiles bring neither conflicts nor larger records. */
async function writePair(hub: Connection, workload: Connection, name: string): Promise<void> {
  const setStatus = (path: string, record: object, status: object): Promise<object> =>
    hub.send("PUT", `${path}/${name}/status`, { ...record, status });
  const entry = (Features?: object[]): object => ({ clusterProfileResources: [{ clusterProfileName: "p", Features }] });
  const progress = (status: string): object => ({ featureSummaries: [{ featureID: "Resources", status }] });
  const metadata = { name };
  const spec = {
    clusterNamespace: namespace,
    clusterName: name,
    clusterType: "Sveltos",
    clusterProfileSpec: { policyRefs: [{ kind: "ConfigMap", namespace, name: "p" }] },
  };
  const payload = { apiVersion: "v1", kind: "ConfigMap", metadata, data: { version: "1" } };

  const created = await hub.send("POST", configurations, { apiVersion, kind: "ClusterConfiguration", metadata });
  const entered = await setStatus(configurations, created, entry());
  const placed = await hub.send("POST", summaries, { apiVersion, kind: "ClusterSummary", metadata, spec });
  const begun = await setStatus(summaries, placed, progress("Provisioning"));
  await workload.send("PATCH", `/api/v1/namespaces/default/configmaps/${name}?fieldManager=floor&force=true`, payload);
  await setStatus(configurations, entered, entry([{ featureID: "Resources" }]));
  await setStatus(summaries, begun, progress("Provisioned"));
}

/** Times work that no controller does. */
export async function measureLoop(bed: Testbed, loop: () => Promise<unknown>): Promise<Figures> {
  const requests = await metered(bed);
  const startedAt = performance.now();
  await loop();
  const seconds = (performance.now() - startedAt) / 1000;
  return { seconds, ...(await requests()) };
}
