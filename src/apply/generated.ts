/** The cluster's side of keeping generated values: what it holds now, and the check before one is applied. */
import type { Condition } from "../api/conditions.ts";
import { stageOf } from "../api/desired-state.ts";
import { groupVersionKindOf, type Manifest } from "../api/object.ts";
import type { Connection } from "../cluster/connections.ts";
import { displacedIn, type Document, unconfirmedIn } from "../revision/generated/documents.ts";
import type { Revision } from "../revision/revision.ts";
import type { ApplyContext } from "./context.ts";
import { about } from "./errors.ts";
import { readHistory, type ReleaseName } from "./helm/records.ts";
import { namespaceFor } from "./inventory.ts";
import { targetFor } from "./target.ts";

/** Names an object or a release, and has none of its content. */
export type Deployed = { readonly manifest: Manifest; readonly local?: boolean } | ReleaseName;

export function deployedAs(of: Document["of"]): Deployed {
  if (!("manifest" in of)) return { namespace: of.namespace, name: of.name };
  const { apiVersion, kind, metadata } = of.manifest;
  return {
    manifest: { apiVersion, kind, metadata: { namespace: metadata.namespace, name: metadata.name } },
    local: of.local,
  };
}

/** The object, or `{ values }` of the release. */
export function readDeployed(connection: Connection, of: Deployed): Promise<object | undefined> {
  return about("reading the generated values that are deployed", () => read(connection, of));
}

async function read({ client, discovery }: Connection, of: Deployed): Promise<object | undefined> {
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
