/** Carries out what was planned for one release. */
import { randomUUID } from "node:crypto";
import { ReconcileError } from "../../api/failure.ts";
import type { StringMap } from "../../api/object.ts";
import { namespaces, secrets } from "../../api/resources/builtin.ts";
import { DEFAULT_TIER } from "../../api/spec/references.ts";
import { ApiError } from "../../kube/errors.ts";
import type { Release, WantedRelease } from "../../revision/revision.ts";
import type { RemovalCandidate } from "../inventory.ts";
import { inRemovalGroups } from "../stages.ts";
import type { Target } from "../target.ts";
import { applyDefinitions, planDefinitions } from "./definitions.ts";
import type { Guard, Helmsman } from "./helm.ts";
import { inputsOf, isOwnedBy, ownerLabels, recordLabels, rivalIn, runLabel, tierIn } from "./labels.ts";
import { argumentsFor, maxHistoryOf } from "./options.ts";
import { surplusRecords } from "./plan.ts";
import { describeRelease, type History, isSensitive, readHeads, relabel, secretsIn } from "./records.ts";
import { replaceRemovedApis } from "./removed-apis.ts";
import { releaseEntry } from "./summaries.ts";

/** Every record is labelled, because a rollback copies the labels of the record that it returns to. */
export async function claim(
  target: Target,
  { heads, latest }: History,
  inputs?: string,
  tier = DEFAULT_TIER,
): Promise<void> {
  const owner = { ...ownerLabels(target.pair), [recordLabels.ownerTier]: String(tier) };
  for (const head of heads.filter(({ labels }) => !isOwnedBy(labels, target.pair) || tierIn(labels) !== tier)) {
    target.checkpoint();
    const extra: StringMap = head === latest && inputs ? { [recordLabels.inputs]: inputs } : {};
    const transfer: StringMap = rivalIn(head.labels, target.pair.profile) ? { [recordLabels.transferred]: "true" } : {};
    await relabel(target.client, head, { ...owner, ...extra, ...transfer });
  }
}

/** The newest record comes last, so an interrupted call is made again. */
export async function disown(target: Target, { heads }: History): Promise<void> {
  const keys = [...Object.keys(ownerLabels(target.pair)), recordLabels.ownerTier];
  const removals = Object.fromEntries(keys.map((key) => [key, null]));
  for (const head of heads) {
    target.checkpoint();
    await relabel(target.client, head, removals);
  }
}

export async function installOrUpgrade(
  helmsman: Helmsman,
  operation: "install" | "upgrade",
  release: WantedRelease,
  history: History,
  guard: Guard,
  tier = tierIn(history.latest?.labels ?? {}),
): Promise<void> {
  const { target, helm } = helmsman;
  const { options = {} } = release;
  const { manifests, isLeftToHelm } = await planDefinitions(helmsman, operation, release);
  if (!isLeftToHelm) await applyDefinitions(target, release, manifests);
  if (operation === "upgrade") await replaceRemovedApis(target, release);
  const createNamespace = operation === "install" && (await needsNamespace(target, release));
  const installOptions = { ...options.installOptions, createNamespace };
  const adjusted = { ...options, skipCRDs: options.skipCRDs || !isLeftToHelm, installOptions };

  const version = (history.latest?.version ?? 0) + 1;
  const keepsValues = options.upgradeOptions?.reuseValues || options.upgradeOptions?.resetThenReuseValues;
  const args = argumentsFor(
    operation,
    { ...release, options: adjusted },
    {
      ...ownerLabels(target.pair),
      [recordLabels.ownerTier]: String(tier),
      [recordLabels.inputs]: inputsOf(release),
      [recordLabels.run]: runLabel({ operation, version, id: randomUUID() }),
      [recordLabels.owesTests]: String(options.runTests ?? false),
      [recordLabels.sensitive]: String(isSensitive(release, keepsValues ? history : undefined)),
    },
  );
  const invocation = {
    release,
    args,
    chart: release.chart.digest,
    inputs: release,
    guard,
    recordBytes: history.latest?.manifest.length,
  };
  try {
    await helm.run(target, { ...invocation, secrets: secretsIn(release, history) });
  } catch (error) {
    // This read also tells a cluster that has gone away, which is not the chart's failure, from one that refused.
    if (!target.signal.aborted) await trim(target, release);
    throw error;
  }
  const status = await trim(target, release);
  if (status !== "deployed") {
    throw new ReconcileError("HelmFailed", `${describeRelease(release)} is ${status} after helm ${operation}`);
  }
  if (options.runTests) await runTests(helmsman, release, history, guard);
}

export async function runTests(
  { target, helm }: Helmsman,
  release: WantedRelease,
  history: History,
  guard: Guard,
): Promise<void> {
  await helm.run(target, {
    release,
    guard,
    args: argumentsFor("test", release),
    recordBytes: history.latest?.manifest.length,
    secrets: secretsIn(release, history),
  });
  const tested = (await readHeads(target.client, release)).at(-1);
  if (tested) await relabel(target.client, tested, { [recordLabels.owesTests]: "false" });
}

export async function uninstall(
  { target, helm }: Helmsman,
  release: Release,
  history: History,
  guard: Guard,
): Promise<void> {
  await replaceRemovedApis(target, release);
  const args = argumentsFor("uninstall", release);
  await helm.run(target, {
    release,
    args,
    guard,
    recordBytes: history.latest?.manifest.length,
    secrets: secretsIn(release, history),
  });
  // Told to ignore a release that is not found, Helm also ignores one that it could not look up.
  const status = (await readHeads(target.client, release)).at(-1)?.status ?? "uninstalled";
  if (status !== "uninstalled") {
    throw new ReconcileError("HelmFailed", `${describeRelease(release)} is still ${status} after helm uninstall`);
  }
  target.audit.deleted(releaseEntry(release), "it was uninstalled");
}

/** Deletes objects of a release that Helm has no record of, as if it had asked to. */
export async function deleteEach(target: Target, entries: readonly RemovalCandidate[], guard: Guard): Promise<void> {
  for (const group of inRemovalGroups(entries)) {
    await target.client.concurrency.map(group, async (candidate) => {
      const { release: _, ...entry } = candidate;
      target.checkpoint();
      await guard.delete({ entry });
    });
  }
}

/**
 * Told to create a Namespace, Helm patches it even if it exists, which an identity confined to it may not. Creating it
 * here would not do: Helm refuses a chart that has the Namespace among its objects if it is there already.
 */
async function needsNamespace({ client }: Target, { namespace: name, options }: WantedRelease): Promise<boolean> {
  if (options?.installOptions?.createNamespace === false) return false;
  try {
    return !(await client.find(namespaces, { name }, { metadataOnly: true }));
  } catch (error) {
    if (error instanceof ApiError && error.code === 403) return false;
    throw error;
  }
}

/** Returns the release's status. */
async function trim(target: Target, release: WantedRelease): Promise<string> {
  const heads = await readHeads(target.client, release);
  for (const { metadata } of surplusRecords(heads, maxHistoryOf(release)))
    await target.client.delete(secrets, metadata);
  return heads.at(-1)?.status ?? "missing";
}
