/** `fleetwright inventory` */
import { messageOf } from "../../api/failure.ts";
import { type ClusterId, clusterKey } from "../../api/identity.ts";
import { keyOf } from "../../api/object.ts";
import { clusterSummaries } from "../../api/resources/cluster-summary.ts";
import { parseSelector } from "../../api/selector.ts";
import { firstFew } from "../../api/wording.ts";
import { inventoryOf, type InventoryRow } from "../../status/inventory.ts";
import { withClient } from "../common/connect.ts";
import { printData } from "../common/data.ts";
import { CliError } from "../common/errors.ts";
import { Feed } from "../common/feed.ts";
import type { Io } from "../common/io.ts";
import type { GlobalFlags } from "../common/options.ts";
import { paint } from "../common/output.ts";
import { readClusters } from "./fleet.ts";
import { findCluster } from "./run.ts";

export interface InventoryFlags extends GlobalFlags {
  readonly type?: InventoryRow["type"];
  readonly outdated?: boolean;
  readonly profile?: string;
  readonly cluster?: string;
  readonly selector?: string;
  readonly output?: "json" | "yaml" | "csv" | "wide";
}

const MAX_NAMES = 3;

export async function runInventory(text: string | undefined, flags: InventoryFlags, io: Io): Promise<void> {
  const { namespace, type, outdated: isOutdated, profile, output } = flags;
  const rows = await withClient(flags, io, async (client) => {
    const feed = new Feed(client, io, false);
    const [summaries, includes] = await Promise.all([
      feed.list(clusterSummaries, { namespace }),
      chosenClusters(feed, flags),
    ]);
    return inventoryOf(summaries, { type, text, isOutdated, profile, includes });
  });
  if (output === "json" || output === "yaml") return printData(io.out, output, rows);
  if (output === "csv") return io.out.write(csvOf(rows));
  if (rows.length === 0) return io.err.line("No chart or image fits.");
  const most = output === "wide" ? Infinity : MAX_NAMES;
  io.out.table(
    ["TYPE", "NAME", "VERSION", "NEWER", "COUNT", "CLUSTERS", "PROFILES"],
    rows.map((row) => [
      row.type,
      row.name,
      output === "wide" ? row.version : row.version.replace(/(sha256:\w{12})\w+/, "$1"),
      row.latestVersion ? paint("yellow", row.latestVersion) : "-",
      String(row.clusters.length),
      firstFew(row.clusters, most, keyOf),
      firstFew(row.profiles, most),
    ]),
  );
}

async function chosenClusters(
  feed: Feed,
  { namespace, cluster, selector }: InventoryFlags,
): Promise<((id: ClusterId) => boolean) | undefined> {
  if (cluster === undefined && selector === undefined) return undefined;
  const { matches } = (() => {
    try {
      return parseSelector(selector ?? "");
    } catch (error) {
      throw new CliError(`-l: ${messageOf(error)}`);
    }
  })();
  const clusters = await readClusters(feed, namespace);
  const named = cluster === undefined ? undefined : clusterKey(findCluster(clusters, cluster, namespace));
  const keys = new Set(
    clusters.filter(({ key, labels }) => matches(labels) && key === (named ?? key)).map(({ key }) => key),
  );
  return (id) => keys.has(clusterKey(id));
}

/** A row for each cluster, so that a spreadsheet can group them as it likes. */
function csvOf(rows: readonly InventoryRow[]): string {
  // A spreadsheet would run a cell that starts like a formula, and an image's name comes from a cluster.
  const cell = (value = ""): string => {
    const text = /^[=+\-@\t\r]/.test(value) ? `'${value}` : value;
    return /[",\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const header = ["type", "name", "version", "latestVersion", "latestPatchVersion", "repository"] as const;
  const lines = rows.flatMap((row) =>
    row.clusters.map(({ namespace, name }) => [...header.map((field) => row[field]), namespace, name]),
  );
  return [[...header, "clusterNamespace", "clusterName"], ...lines]
    .map((line) => `${line.map((each) => cell(each)).join(",")}\n`)
    .join("");
}
