/** Finds the view that a path stands for. */
import { describeProfile, type ProfileId } from "../../../api/identity.ts";
import { keyOf } from "../../../api/object.ts";
import { isRegistered } from "../../../cluster/cluster.ts";
import type { ClusterView, Deployment, DiffView, InventoryView, Refusal, View } from "../../../dashboard/model.ts";
import { inventoryOf } from "../../../status/inventory.ts";
import { clusterReport } from "../../../status/reports.ts";
import { CliError, isForbidden } from "../../common/errors.ts";
import { diffRollouts } from "../../rollout/diff.ts";
import { typeOf } from "../../status/reference.ts";
import { findCluster } from "../../status/run.ts";
import { entryText } from "../../status/text.ts";
import type { Sight } from "../fleet.ts";
import type { Viewer } from "../viewer.ts";
import { matrix } from "./matrix.ts";
import { overview } from "./overview.ts";
import { byTone, clusterLink, liveStatus, originOf, pageOf, profileLink, some, statusOf, tally } from "./parts.ts";
import { profileView } from "./profile.ts";

export interface Asking {
  readonly viewer: Viewer;
  readonly url: URL;
  readonly controllerNamespace: string;
}

const MAX_OBJECTS = 100;
const MAX_DIFF_LINES = 3000;
const MAX_LINE = 500;

export function profileIdIn(parts: readonly string[]): ProfileId {
  const [name = "", namespace] = parts.toReversed();
  return namespace ? { kind: "Profile", namespace, name } : { kind: "ClusterProfile", name };
}

export async function viewAt(sight: Sight, asking: Asking): Promise<View> {
  const { viewer, url } = asking;
  const [section = "", ...parts] = url.pathname.split("/").filter(Boolean);
  const query = url.searchParams;
  if (!sight.isAllowed)
    return {
      kind: "forbidden",
      message: `${viewer.name} may not list profiles. Ask the cluster's administrator for a role.`,
    };
  if (section === "") return overview(sight, query);
  if (section === "fleet") return matrix(sight, query);
  if (section === "inventory") return inventoryView(sight, query);
  if (section === "clusters") return clusterView(sight, parts.join("/"), query);
  if (section !== "profiles" && section !== "diff") return { kind: "missing", message: "There is no such page." };

  const id = profileIdIn(parts);
  const profile = sight.view.profile(id);
  // Asked first, so that the answer does not tell whether it exists.
  if (!profile && !(await viewer.may("list", typeOf(id), { namespace: id.namespace })))
    return {
      kind: "forbidden",
      message: `${viewer.name} may not list ${id.namespace ? `Profiles in the namespace ${id.namespace}` : "ClusterProfiles"}.`,
    };
  if (!profile) return { kind: "missing", message: `There is no ${describeProfile(id)}.` };
  if (section === "profiles") return profileView(sight.view, profile, await viewer.may("patch", typeOf(id), id), query);
  try {
    const ids = [query.get("from") ?? undefined, query.get("to") ?? undefined];
    return diffView(id, await diffRollouts(viewer.client, profile, ids, asking));
  } catch (error) {
    if (error instanceof CliError) return { kind: "missing", message: error.message };
    if (!isForbidden(error) && !(error instanceof Error && isForbidden(error.cause))) throw error;
    return {
      kind: "forbidden",
      message: `Rollouts are stored in Secrets in the namespace ${asking.controllerNamespace}, which ${viewer.name} may not read.`,
    };
  }
}

function diffView(id: ProfileId, { title, charts, files }: Awaited<ReturnType<typeof diffRollouts>>): DiffView {
  let room = MAX_DIFF_LINES;
  const shown = files.flatMap(({ name, fate, withheld, diff = "" }) => {
    if (room <= 0) return [];
    const lines = diff.split("\n").slice(2);
    const part = lines.slice(0, room).map((line) => line.slice(0, MAX_LINE));
    room -= lines.length + 1;
    return [{ name: fate ? `${name} (${fate})` : name, note: withheld && `It differs, and ${withheld}.`, lines: part }];
  });
  return { kind: "diff", profile: profileLink(id), title, charts, files: shown, isCut: room < 0 };
}

function clusterView({ view, objects }: Sight, text: string, query: URLSearchParams): ClusterView | Refusal {
  const missing: Refusal = { kind: "missing", message: `There is no cluster ${text} that you may see.` };
  let id;
  try {
    id = findCluster(objects.clusters, text, undefined);
  } catch {
    return missing;
  }
  const report = clusterReport(view, id);
  const cluster = view.cluster(id);
  if (!cluster && report.profiles.length === 0) return missing;
  const version = isRegistered(cluster) ? cluster.object.status?.version : undefined;
  const facts = {
    Kind: id.type === "Capi" ? "Cluster API" : "SveltosCluster",
    Kubernetes: version,
    Reached: cluster && (cluster.hasAgent ? "Through its agent" : "Directly"),
  };
  const deployments = report.profiles.map((each) => ({ each, ...liveStatus(each) })).sort(byTone);
  return {
    kind: "cluster",
    label: keyOf(id),
    status: report.obstacle
      ? statusOf(report.obstacle)
      : { tone: cluster ? "ready" : "waiting", reason: cluster ? "Available" : "Not registered", message: "" },
    facts: Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value] as const] : [])),
    labels: Object.entries(report.labels).map((pair) => ({
      label: pair.join("="),
      href: `/fleet?${new URLSearchParams({ labels: pair.join("=") }).toString()}`,
    })),
    counts: tally(deployments.map(({ tone }) => tone)),
    profiles: pageOf(
      deployments,
      20,
      query.get("page"),
      ({ each, ...status }): Deployment => ({
        ...profileLink(each),
        ...status,
        health: each.health.reason,
        origin: originOf(each.cause),
        because: each.because,
        objects: each.inventory.slice(0, MAX_OBJECTS).map(entryText),
        objectCount: each.inventory.length,
        images: each.images,
      }),
    ),
  };
}

function inventoryView({ objects }: Sight, query: URLSearchParams): InventoryView {
  const type = (["chart", "image"] as const).find((each) => each === query.get("show"));
  const all = inventoryOf(objects.summaries, { text: query.get("name") ?? "" });
  const outdated = all.filter(({ latestVersion }) => latestVersion);
  const rows = query.get("show") === "outdated" ? outdated : all.filter((row) => row.type === (type ?? row.type));
  return {
    kind: "inventory",
    outdated: outdated.length,
    rows: pageOf(rows, 50, query.get("page"), ({ type: kind, name, version, latestVersion, clusters, profiles }) => ({
      type: kind,
      name,
      version,
      latestVersion,
      clusters: some(clusters.slice(0, 2), clusterLink, clusters.length),
      profiles: profiles.slice(0, 3),
    })),
  };
}
