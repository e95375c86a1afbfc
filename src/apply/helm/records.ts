/** Helm's own record of a release: one Secret for each version, read and written without starting Helm. */
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { ReconcileError } from "../../api/failure.ts";
import { describeObject, type ObjectName, type StringMap } from "../../api/object.ts";
import { valuesIn } from "../../api/redaction.ts";
import { type Secret, secrets } from "../../api/resources/builtin.ts";
import type { InventoryEntry } from "../../api/resources/cluster-summary.ts";
import type { KubeClient } from "../../kube/client.ts";
import { type Release, secretsOfRelease } from "../../revision/revision.ts";
import { recordLabels } from "./labels.ts";

export type ReleaseName = Required<ObjectName>;
export type Values = Readonly<Record<string, unknown>>;

/** What the Secret's metadata tells. */
export interface RecordHead {
  readonly metadata: Secret["metadata"];
  readonly labels: StringMap;
  readonly version: number;
  readonly status: string;
}

export interface ReleaseRecord extends RecordHead {
  readonly chart: { readonly name?: string; readonly version?: string };
  readonly defaults: Values;
  readonly values: Values;
  readonly manifest: string;
  /** When the last operation on it began, in milliseconds since the epoch. */
  readonly startedAt: number;
}

export interface History {
  /** Oldest first. */
  readonly heads: readonly RecordHead[];
  readonly latest?: ReleaseRecord;
}

interface Payload {
  readonly info: { readonly status: string; readonly last_deployed?: string; readonly deleted?: string };
  readonly chart?: { readonly metadata?: ReleaseRecord["chart"]; readonly values?: Values | null };
  readonly config?: Values | null;
  readonly manifest?: string;
  readonly hooks?: readonly { readonly manifest?: string }[] | null;
}

const MAX_PAYLOAD_BYTES = 64 * 2 ** 20;

export function describeRelease(release: ObjectName): string {
  return describeObject("Helm release", release);
}

export function isSensitive(release: Release, history: History | undefined): boolean {
  return wasSensitive(history) || (release.action === "Install" && release.sensitive === true);
}

export function wasSensitive(history: History | undefined): boolean {
  return history?.heads.some(({ labels }) => labels[recordLabels.sensitive] === "true") ?? false;
}

/** What Helm or the cluster says can quote the values that are being replaced, too. */
export function secretsIn(release: Release, history: History | undefined): readonly string[] {
  const secrets = release.action === "Install" ? secretsOfRelease(release) : [];
  if (!wasSensitive(history)) return secrets;
  const current = new Set(release.action === "Install" ? valuesIn(release.values) : []);
  return [...secrets, ...valuesIn(history?.latest?.values).filter((text) => !current.has(text))];
}

export async function readHeads(client: KubeClient, { namespace, name }: ReleaseName): Promise<RecordHead[]> {
  const selection = { namespace, labelSelector: `owner=helm,name=${name}`, metadataOnly: true };
  const { items } = await client.list(secrets, selection);
  return items.map(headOf).sort((a, b) => a.version - b.version);
}

export async function readHistory(client: KubeClient, release: ReleaseName): Promise<History> {
  const heads = await readHeads(client, release);
  const newest = heads.at(-1);
  if (!newest) return { heads };
  const secret = await client.get(secrets, newest.metadata);
  const { info, chart, config, manifest = "" } = await decode(secret);
  const times = [info.last_deployed, info.deleted].map((time) => Date.parse(time ?? "") || 0);
  const latest: ReleaseRecord = {
    ...headOf(secret),
    // Helm goes by the payload, whatever the label says.
    status: info.status,
    chart: { name: chart?.metadata?.name, version: chart?.metadata?.version },
    defaults: chart?.values ?? {},
    values: config ?? {},
    manifest,
    startedAt: Math.max(...times),
  };
  return { heads: [...heads.slice(0, -1), latest], latest };
}

/** Null removes a label. It fails if the record has changed since it was read. */
export async function relabel(
  client: KubeClient,
  { metadata }: RecordHead,
  labels: Readonly<Record<string, string | null>>,
): Promise<void> {
  await client.mergePatch(secrets, metadata, { metadata: { resourceVersion: metadata.resourceVersion, labels } });
}

/** Lifts the lock that an interrupted Helm left, and deletes nothing. It fails if that Helm has written since. */
export async function markFailed(client: KubeClient, { metadata, status }: RecordHead): Promise<void> {
  const payload = await decode(await client.get(secrets, metadata));
  const info = { ...payload.info, status: "failed", description: `Interrupted while ${status}` };
  // With the label of its install, a release that once ran would now pass for one that never did.
  const labels = { status: "failed", ...(status === "uninstalling" && { [recordLabels.run]: null }) };
  await client.mergePatch(secrets, metadata, {
    metadata: { resourceVersion: metadata.resourceVersion, labels },
    data: await encode({ ...payload, info }),
  });
}

/** Changes the record's manifest and those of its hooks. `change` returns undefined for one that stays as it is. */
export async function rewriteManifests(
  client: KubeClient,
  { metadata }: RecordHead,
  change: (text: string) => Promise<string | undefined>,
): Promise<void> {
  const secret = await client.get(secrets, metadata);
  const payload = await decode(secret);
  const manifest = await change(payload.manifest ?? "");
  const changed: (string | undefined)[] = [];
  for (const hook of payload.hooks ?? []) changed.push(await change(hook.manifest ?? ""));
  if ([manifest, ...changed].every((text) => text === undefined)) return;
  const hooks = payload.hooks
    ?.map((hook, index) => ({ ...hook, manifest: changed[index] ?? hook.manifest }))
    .filter((hook) => hook.manifest?.trim() !== "---");
  await client.mergePatch(secrets, metadata, {
    metadata: { resourceVersion: secret.metadata.resourceVersion },
    data: await encode({ ...payload, manifest: manifest ?? payload.manifest, hooks }),
  });
}

async function encode(payload: Payload): Promise<Secret["data"]> {
  const packed = await promisify(gzip)(JSON.stringify(payload));
  return { release: Buffer.from(packed.toString("base64")).toString("base64") };
}

function headOf({ metadata }: Secret): RecordHead {
  const { labels = {} } = metadata;
  return { metadata, labels, version: Number(labels.version) || 0, status: labels.status ?? "unknown" };
}

async function decode({ metadata, data }: Secret): Promise<Payload> {
  try {
    const packed = Buffer.from(Buffer.from(data?.release ?? "", "base64").toString(), "base64");
    const json = await promisify(gunzip)(packed, { maxOutputLength: MAX_PAYLOAD_BYTES });
    const payload = JSON.parse(json.toString()) as Payload;
    if (typeof payload.info.status === "string") return payload;
  } catch {
    // The parser's own message would quote the release's values.
  }
  const secret = describeObject("Secret", metadata);
  throw new ReconcileError("HelmFailed", `${secret} is not a release record that can be read; restore or delete it`);
}

export function isRecordOf({ namespace, name }: ReleaseName, entry: InventoryEntry): boolean {
  const isSecret = entry.group === "" && entry.kind === "Secret" && entry.namespace === namespace;
  return isSecret && entry.name.replace(/\d+$/, "") === `sh.helm.release.v1.${name}.v`;
}
