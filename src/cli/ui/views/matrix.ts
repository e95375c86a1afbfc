/** Profiles against clusters. Without a filter, only the cells of one page are worked out. */
import { messageOf } from "../../../api/failure.ts";
import { profileIdOf } from "../../../api/identity.ts";
import { keyOf } from "../../../api/object.ts";
import { parseSelector } from "../../../api/selector.ts";
import { shorten } from "../../../api/wording.ts";
import type { Cluster } from "../../../cluster/cluster.ts";
import type { Matrix, Tone } from "../../../dashboard/model.ts";
import { profileReport } from "../../../status/reports.ts";
import type { Sight } from "../fleet.ts";
import { byTone, cellOf, clusterLink, countsOf, liveStatus, pageOf, profileLink, sum, tally, TONES } from "./parts.ts";

const ROWS = 50;
const COLUMNS = 12;
const MAX_LABELS = 3;
const MAX_HINT = 200;

export function matrix(sight: Sight, query: URLSearchParams): Matrix {
  const { view, objects } = sight;
  const [name = "", profileName = "", labels = ""] = ["cluster", "profile", "labels"].map((key) =>
    query.get(key)?.trim(),
  );
  const tone = TONES.find((each) => each === query.get("state"));
  const { matches, problem } = selectorIn(labels);
  const reports = objects.profiles
    .filter(({ metadata }) => keyOf(metadata).includes(profileName.toLowerCase()))
    .map((profile) => ({ profile, report: profileReport(profile) }))
    .map((each) => ({ ...each, ...liveStatus(each.report), label: keyOf(each.profile.metadata) }))
    .sort((a, b) => byTone(a, b) || (a.label < b.label ? -1 : 1));
  let clusters = sight.clusters.filter(
    (cluster) => keyOf(cluster).includes(name.toLowerCase()) && matches(cluster.labels),
  );
  let columns = reports.map(({ profile }) => profile);
  let counts = sum(reports.map(({ report }) => countsOf(report)));

  if (name || labels || tone) {
    const found = view.pairs(columns, clusters).flatMap(([profile, cluster]) => {
      const cell = cellOf(view, profile, cluster);
      return cell ? [{ profile, cluster, tone: cell.tone }] : [];
    });
    counts = tally(found.map((each): Tone => each.tone));
    const shown = found.filter((each) => each.tone === (tone ?? each.tone));
    const [inColumns, inRows] = [
      new Set(shown.map(({ profile }) => profile)),
      new Set(shown.map(({ cluster }) => cluster)),
    ];
    columns = columns.filter((profile) => inColumns.has(profile));
    if (tone) clusters = clusters.filter((cluster) => inRows.has(cluster));
  }

  const troubled = new Set(
    reports.flatMap(({ report }) => [...report.failures, ...report.degraded]).flatMap((group) => group.clusters),
  );
  const isTroubled = (cluster: Cluster): boolean => cluster.obstacle !== undefined || troubled.has(keyOf(cluster));
  const visible = pageOf(columns, COLUMNS, query.get("columns"), (profile) => profile);
  return {
    kind: "fleet",
    counts,
    problem,
    columns: { ...visible, items: visible.items.map((profile) => profileLink(profileIdOf(profile))) },
    rows: pageOf(
      [...clusters.filter(isTroubled), ...clusters.filter((each) => !isTroubled(each))],
      ROWS,
      query.get("page"),
      (cluster) => ({
        ...clusterLink(cluster),
        labels: Object.entries(cluster.labels)
          .filter(([key]) => !key.includes("/"))
          .slice(0, MAX_LABELS)
          .map((label) => label.join("=")),
        cells: visible.items.map((profile) => {
          const cell = cellOf(view, profile, cluster);
          return cell && { ...cell, message: cell.tone === "ready" ? "" : shorten(cell.message, MAX_HINT) };
        }),
      }),
    ),
  };
}

function selectorIn(text: string): {
  readonly matches: (labels: Cluster["labels"]) => boolean;
  readonly problem?: string;
} {
  try {
    return parseSelector(text);
  } catch (error) {
    return { matches: () => false, problem: `${messageOf(error)}. Write labels as in env=production,region!=eu` };
  }
}
