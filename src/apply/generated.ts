/** The cluster's side of keeping generated values: what it holds now, and the check before one is applied. */
import type { Condition } from "../api/conditions.ts";
import { stageOf } from "../api/desired-state.ts";
import { profileIdOf } from "../api/identity.ts";
import { groupVersionKindOf } from "../api/object.ts";
import type { Profile } from "../api/resources/profile.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { Connection, Connections } from "../cluster/connections.ts";
import { tenantIn } from "../cluster/tenant.ts";
import { displacedIn, type Document, unconfirmedIn } from "../revision/generated/documents.ts";
import type { Revision } from "../revision/revision.ts";
import type { ApplyContext } from "./context.ts";
import { about } from "./errors.ts";
import { readHistory } from "./helm/records.ts";
import { namespaceFor } from "./inventory.ts";
import { targetFor } from "./target.ts";

export async function readDeployed(
  connections: Connections,
  profile: Profile,
  cluster: Cluster,
  of: Document["of"],
): Promise<object | undefined> {
  const id = profileIdOf(profile);
  const tenant = tenantIn(id, profile.metadata.labels);
  const isLocal = "manifest" in of && of.local;
  const connection = await (isLocal ? connections.openLocal(id, tenant) : connections.open(cluster, tenant));
  return about("reading the generated values that are deployed", () => read(connection, of));
}

async function read({ client, discovery }: Connection, of: Document["of"]): Promise<object | undefined> {
  if (!("manifest" in of)) {
    const { latest } = await readHistory(client, of);
    return latest && { values: latest.values };
  }
  const { manifest } = of;
  const type = await discovery.resolveAnyVersion(groupVersionKindOf(manifest));
  return type && client.find(type, { namespace: namespaceFor(type, manifest), name: manifest.metadata.name });
}

/**
 * Another profile may have put its own value there since the revision was rendered. The condition has it rendered again,
 * from what the cluster holds. `deployed` is what `of` replaces, if that goes by another name.
 */
export async function outdatedValueIn(
  context: ApplyContext,
  revision: Revision,
  of: Document["of"],
  deployed = of,
): Promise<Condition | undefined> {
  const { summary, desired } = context.attempt;
  const isSettled = ["Applied", "Healthy"].includes(stageOf(summary) ?? "") || desired.terms?.purpose === "rollback";
  if (isSettled || unconfirmedIn(revision, of).length === 0) return undefined;
  const live = await read(await targetFor(context, "manifest" in of ? of : {}), deployed);
  const path = live && displacedIn(revision, of, live);
  if (!path) return undefined;
  return {
    reason: "RevisionOutdated",
    message: `${path.slice(1)} has a generated value already, which is not this revision's`,
  };
}
