/** A template that gives every cluster an object of its own, and so a revision of its own. */
import { annotations } from "../../../src/api/labels.ts";
import { secrets } from "../../../src/api/resources/builtin.ts";
import { configMap } from "../../support/manifests.ts";
import { ownObjects } from "../deployment.ts";
import { manifestCase } from "../manifest-case.ts";

const cluster = "{{ .Cluster.metadata.name }}";

export const templated = manifestCase({
  name: "templated",
  description: "time to deploy a template that gives each cluster its own ConfigMap",
  sizes: [1000],
  payloads: [configMap(cluster, { cluster, fleet: "{{ .Cluster.metadata.labels.fleet | upper }}" }, "default")],
  annotations: { [annotations.template]: "true" },
  notes: ["The floor also stores a revision for each cluster. The target is 2 × the floor."],

  verify: async (bed) => (await ownObjects(bed)).slice(0, 1),

  async revision(bed) {
    const { items } = await bed.management.client.list(secrets, { namespace: bed.installation.namespace });
    const revisions = items.filter(({ type }) => type === "fleetwright.io/revision");
    if (revisions.length !== bed.clusters.length) {
      throw new Error(`${bed.clusters.length} clusters have ${revisions.length} revisions`);
    }
    return revisions[0]!;
  },
});
