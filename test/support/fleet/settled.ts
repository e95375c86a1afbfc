/** Tells, without sleeping, that controllers have seen everything and have nothing left to do. */
import { labels } from "../../../src/api/labels.ts";
import type { KubeObject } from "../../../src/api/object.ts";
import { customResourceDefinitions } from "../../../src/api/resources/builtin.ts";
import type { Exchange, FaultProxy } from "../proxy.ts";
import type { TestAgent } from "./agent.ts";
import type { TestController } from "./controller.ts";

interface List {
  readonly metadata: { readonly resourceVersion: string };
  readonly items: readonly KubeObject[] | null;
}

/** Throws unless it is so. A retry or probe that is waiting for its time does not count as work. */
export async function assertSettled(
  running: readonly TestController[],
  agents: readonly TestAgent[],
  proxies: readonly FaultProxy[],
) {
  // A replica that waits for the Lease watches nothing, and is never idle.
  const controllers = running.length > 1 ? running.filter(({ proxy }) => proxy.watches().length > 0) : running;
  if (controllers.length === 0 && running.length > 0) throw new Error("no controller is leading");
  // One that has only just joined does nothing until a controller has answered it.
  const active = agents.filter((agent) => running.length > 0 || agent.running?.isReady);
  const work = (): Exchange[] => proxies.flatMap(({ history }) => history.filter(isWork));
  const assertIdle = (): void => {
    if (!controllers.every(({ manager }) => manager.isIdle)) throw new Error("the controller's queues are not empty");
    if (active.some((agent) => agent.running?.isIdle === false)) throw new Error("an agent's queues are not empty");
    const open = work().filter(({ open, verb, code }) => open && (verb !== "watch" || code === undefined));
    if (open.length > 0) throw new Error(`requests are under way: ${open.join(", ")}`);
  };

  assertIdle();
  const before = work().length;
  const online = active.filter((agent) => agent.running?.isOnline);
  for (const { proxy } of [...controllers, ...online]) {
    await Promise.all(currentWatches(proxy).map((watch) => assertCaughtUp(proxy, watch)));
    await proxy.flush();
  }
  assertIdle();
  if (work().length > before) throw new Error("the controller is still making requests");
}

function isWork({ resource, path }: Exchange): boolean {
  return resource !== "leases" && path !== "/version";
}

/** The latest watch of each selection, open or not: one that is about to be reopened may be behind as well. */
function currentWatches({ history }: FaultProxy): Exchange[] {
  const watches = history.filter((exchange) => exchange.verb === "watch" && isWork(exchange));
  // A shard's watch ends for good when the shard goes to another replica.
  const isGivenUp = ({ open, query }: Exchange): boolean =>
    !open && (query.get("labelSelector") ?? "").startsWith(labels.shard);
  return [...new Map(watches.map((watch) => [selectionOf(watch), watch])).values()].filter((each) => !isGivenUp(each));
}

async function assertCaughtUp(proxy: FaultProxy, watch: Exchange): Promise<void> {
  // A kind whose CRD has been deleted has nothing more to tell.
  const live = await listLive(proxy, watch).catch((error) => {
    if (error.code !== 404) throw error;
  });
  if (!live) return;
  const told = versionsTold(proxy, selectionOf(watch));
  const items = live.items ?? [];
  const isCurrent = ({ metadata }: KubeObject): boolean => told.get(metadata.uid) === metadata.resourceVersion;
  if (told.size !== items.length || !items.every(isCurrent))
    throw new Error(`the watch of ${watch.resource} is behind`);
}

/** The CRDs run to megabytes, of which only the versions are wanted. */
function listLive({ server: { client } }: FaultProxy, watch: Exchange): Promise<Pick<List, "items">> {
  const isDefinitions = watch.resource === customResourceDefinitions.plural && selectionOf(watch).endsWith("?");
  return isDefinitions
    ? client.list(customResourceDefinitions, { metadataOnly: true })
    : client.getJson<List>(selectionOf(watch));
}

/** Replays the lists and events that the client was given, into the version of each object by UID. */
function versionsTold({ history }: FaultProxy, selection: string): Map<string, string> {
  const told = new Map<string, string>();
  let pages: List[] = [];
  for (const exchange of history.filter((each) => each.code === 200 && selectionOf(each) === selection)) {
    const page = exchange.verb === "list" && !exchange.isVersionCheck ? exchange.response<List>() : undefined;
    if (page) pages = exchange.query.has("continue") ? [...pages, page] : [page];
    if (exchange.verb !== "watch") continue;
    if (pages[0]?.metadata.resourceVersion === exchange.query.get("resourceVersion")) {
      told.clear();
      for (const { metadata } of pages.flatMap(({ items }) => items ?? [])) {
        told.set(metadata.uid, metadata.resourceVersion);
      }
    }
    for (const { type, object } of exchange.events) {
      if (type === "DELETED") told.delete(object.metadata.uid);
      if (type === "ADDED" || type === "MODIFIED") told.set(object.metadata.uid, object.metadata.resourceVersion);
    }
  }
  return told;
}

function selectionOf({ path, query }: Exchange): string {
  const selectors = [...query].filter(([key]) => key.endsWith("Selector"));
  return `${path}?${new URLSearchParams(selectors)}`;
}
