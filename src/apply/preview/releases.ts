/** What the plan for each Helm release comes to. */
import { keyOf, type Manifest } from "../../api/object.ts";
import type { Secrecy } from "../../api/redaction.ts";
import { sameJson } from "../../kube/equal.ts";
import { type Release, type Revision, secretsOfRelease, type WantedRelease } from "../../revision/revision.ts";
import type { ApplyContext } from "../context.ts";
import type { Problem } from "../errors.ts";
import { problemOf } from "../helm/errors.ts";
import { droppedBy, manifestsOf } from "../helm/objects.ts";
import { planRelease } from "../helm/plan.ts";
import { type ReleaseName, type ReleaseRecord, secretsIn, wasSensitive } from "../helm/records.ts";
import { mayLeaveObjects, objectionToUninstalling, obstacleTo, type ReleaseStep } from "../helm/releases.ts";
import { type ChartRendering, render, type RenderRequest } from "../helm/rendering.ts";
import type { RemovalCandidate } from "../inventory.ts";
import type { Target } from "../target.ts";
import { type Change, isDifference, type ReleaseChange } from "./change.ts";
import { diffValues } from "./diff.ts";
import { compareRelease } from "./release-objects.ts";

export interface PreviewOptions {
  /** The revision that the cluster runs. What is secret there stays masked, even if it no longer is. */
  readonly current?: Revision;
  /** An upgrade that keeps the chart's version and the values, and changes no object, is no action. */
  readonly takeover?: boolean;
  /** Each rendering of a chart goes through it. */
  readonly inTurn?: (work: () => Promise<ChartRendering>) => Promise<ChartRendering>;
}

export interface ReleasePreview {
  /** The release's own change comes first. */
  readonly changes: readonly Change[];
  /** What Helm would apply. */
  readonly manifests: readonly Manifest[];
  /** What Helm would ask to delete. */
  readonly dropped: readonly RemovalCandidate[];
}

export async function previewRelease(
  context: ApplyContext,
  revision: Revision,
  step: ReleaseStep,
  company: readonly Manifest[],
  options: PreviewOptions,
): Promise<ReleasePreview> {
  const { release } = step;
  const only = (changes: readonly Change[]): ReleasePreview => ({ changes, manifests: [], dropped: [] });
  if ("problem" in step) return only([hindered(release, step.problem)]);
  const obstacle = obstacleTo(step);
  if (obstacle) return only([hindered(release, obstacle)]);

  const { history, action } = step;
  try {
    if (action.type === "uninstall") {
      const objection = await objectionToUninstalling(context, release);
      if (objection) return only([hindered(release, objection)]);
      const change = { ...releaseChange(release, "Delete"), chartVersion: history.latest?.chart.version };
      return { ...only([change]), dropped: await droppedBy(context.target, release, history.latest, []) };
    }
    if (release.action === "Uninstall" || ["none", "adopt", "test", "yield"].includes(action.type)) {
      return only([releaseChange(release, "No Action")]);
    }
    // Helm will not try an upgrade on a release that is locked, but it renders an install over it.
    const operation = action.type === "upgrade" ? "upgrade" : "install";
    const isNew = action.type === "install" || action.type === "reinstall";
    return await previewRun(context, revision, { operation, release, history, company }, isNew, options);
  } catch (error) {
    return only([hindered(release, problemOf(error, release))]);
  }
}

export function releaseChange(release: Release | ReleaseName, action: ReleaseChange["action"]): ReleaseChange {
  const { namespace, name } = release;
  const chartVersion = "chart" in release ? release.chart.version : undefined;
  return { type: "release", feature: "Helm", release: { namespace, name }, chartVersion, action };
}

function hindered(release: Release | ReleaseName, { reason, message }: Problem): ReleaseChange {
  return { ...releaseChange(release, reason === "OwnershipConflict" ? "Conflict" : "Error"), message };
}

async function previewRun(
  context: ApplyContext,
  revision: Revision,
  order: RenderRequest,
  isNew: boolean,
  { current: running, takeover, inTurn = (work) => work() }: PreviewOptions,
): Promise<ReleasePreview> {
  const { release, history } = order;
  const current = isNew ? undefined : history.latest;
  const rendering = await inTurn(() => render(context, order));
  const replaced = mayLeaveObjects(release, history) ? history.latest : current;
  const deployed = await manifestsOf(release, replaced);
  const { showsSecrets } = context.target;
  const comparison = { ...order, rendering, deployed, secrecy: showsSecrets ? [] : secrecyOfUpgrade(order, running) };
  const objects = await compareRelease(context, revision, comparison);
  const dropped = await droppedBy(context.target, release, replaced, rendering.objects);
  const isNeedless =
    takeover &&
    current &&
    runsAsWanted(context.target, release, current) &&
    dropped.length === 0 &&
    !objects.some(isDifference);
  const own = isNeedless ? releaseChange(release, "No Action") : runOf(release, current, showsSecrets ? [] : "all");
  return { changes: [own, ...objects], manifests: [...rendering.definitions, ...rendering.objects], dropped };
}

/** The running revision tells which of the deployed values are secret. Without it, any that is being replaced may be. */
function secrecyOfUpgrade({ release, history }: RenderRequest, running: Revision | undefined): Secrecy {
  if (!wasSensitive(history)) return secretsOfRelease(release);
  // After a failure, the objects may hold the values of any earlier version.
  if (history.latest?.status !== "deployed") return "all";
  const deployed = running?.releases?.find((each) => keyOf(each) === keyOf(release));
  const isKnown =
    deployed?.action === "Install" && deployed.secrets && sameJson(deployed.values, history.latest.values);
  return isKnown ? [...secretsOfRelease(release), ...secretsOfRelease(deployed)] : secretsIn(release, history);
}

function runOf(release: WantedRelease, current: ReleaseRecord | undefined, secrecy: Secrecy): ReleaseChange {
  if (!current) return releaseChange(release, "Install");
  // Values that were set by hand, or that end up in a Secret, are not known to be sensitive.
  const diff = diffValues(current.values, release.values, secrecy) || undefined;
  if (hasChart(release, current) && !sameJson(current.values, release.values)) {
    return { ...releaseChange(release, "Update Values"), diff };
  }
  const { name, version } = current.chart;
  return { ...releaseChange(release, "Upgrade"), message: `from ${name} ${version}, which is ${current.status}`, diff };
}

function hasChart({ chart }: WantedRelease, current: ReleaseRecord): boolean {
  return current.status === "deployed" && current.chart.name === chart.name && current.chart.version === chart.version;
}

/** Whether only patches or labels speak for an upgrade. */
function runsAsWanted({ pair, clock }: Target, release: WantedRelease, current: ReleaseRecord): boolean {
  const unlabelled = { heads: [], latest: { ...current, labels: {} } };
  return planRelease(pair, { ...release, patches: undefined }, unlabelled, clock.now()).type === "adopt";
}
