/** `fleetwright rollout diff`: what differs between the specs and sources of two rollouts in the history. */
import { profileIdOf, profileKey } from "../../api/identity.ts";
import type { StringMap } from "../../api/object.ts";
import type { Profile } from "../../api/resources/profile.ts";
import type { PastRollout } from "../../api/resources/rollout-status.ts";
import { withoutCredentials } from "../../apply/ownership/metadata.ts";
import { diffTexts } from "../../apply/preview/diff.ts";
import type { KubeClient } from "../../kube/client.ts";
import { dumpYaml } from "../../render/yaml.ts";
import { BlobStore } from "../../revision/blob-store.ts";
import { chartChanges, type ProfileVersion, sourceIdsIn, versionDigest } from "../../revision/profile-version.ts";
import { describeRollout, storedAs } from "../../rollout/history.ts";
import { systemClock } from "../../runtime/clock.ts";
import { describeSource, type Source, type SourceId, sourceKey } from "../../source/source.ts";
import { decompress, isTar, readArchive } from "../../source/tar.ts";
import { withClient } from "../common/connect.ts";
import { CliError } from "../common/errors.ts";
import { Feed } from "../common/feed.ts";
import type { Io } from "../common/io.ts";
import type { GlobalFlags } from "../common/options.ts";
import { paint } from "../common/output.ts";
import { diffLines } from "../plan/print.ts";
import { readProfile } from "../status/fleet.ts";
import { parseProfile } from "../status/reference.ts";
import { findRollout } from "./history.ts";

export interface DiffFlags extends GlobalFlags {
  readonly showSecrets?: boolean;
}

interface File {
  readonly text: string;
  readonly isSecret: boolean;
}

export function runDiff(text: string, ids: readonly (string | undefined)[], flags: DiffFlags, io: Io): Promise<void> {
  return withClient(flags, io, async (client) => {
    const profile = await readProfile(
      new Feed(client, io, false),
      parseProfile(text, flags.namespace, client.endpoint.namespace),
    );
    const { title, charts, files } = await diffRollouts(client, profile, ids, flags);
    io.out.line(paint("bold", title));
    for (const chart of charts) io.out.line(`Chart ${chart}`);
    if (files.length === 0) io.out.line("No file differs.");
    for (const { name, fate, withheld, diff } of files) {
      io.out.lines([[], [paint("bold", name), fate ? ` (${fate})` : ""]]);
      if (withheld)
        io.out.line(`  it differs, and ${withheld}${withheld === SECRET ? "; --show-secrets shows how" : ""}`);
      else io.out.lines(diffLines(diff, "  "));
    }
  });
}

interface FileDiff {
  readonly name: string;
  readonly fate?: "added" | "removed";
  /** Why there is no diff. */
  readonly withheld?: string;
  readonly diff?: string;
}

const SECRET = "holds a Secret";

export async function diffRollouts(
  client: KubeClient,
  profile: Profile,
  ids: readonly (string | undefined)[],
  { controllerNamespace: namespace, showSecrets }: Pick<DiffFlags, "controllerNamespace" | "showSecrets">,
): Promise<{ readonly title: string; readonly charts: readonly string[]; readonly files: readonly FileDiff[] }> {
  const { history = [] } = profile.status ?? {};
  const [from, to] = [1, 0].map((row, at) => (ids[at] === undefined ? history[row] : findRollout(history, ids[at])));
  if (!from || !to) throw new CliError("the history has no two rollouts to compare");
  const versions = new BlobStore({
    client,
    namespace,
    clock: systemClock,
    freshForMs: 0,
    noun: "rollout",
    digestOf: versionDigest,
  });
  const [before, after] = [await load(versions, profile, from), await load(versions, profile, to)];
  const [had, has] = await Promise.all([filesOf(before), filesOf(after)]);
  const files = [...new Set([...has.keys(), ...had.keys()])].flatMap((name): FileDiff[] => {
    const [old, now] = [had.get(name), has.get(name)];
    if (old?.text === now?.text) return [];
    const isSecret = !showSecrets && (old?.isSecret || now?.isSecret);
    const withheld = isSecret ? SECRET : `${old?.text}${now?.text}`.includes("\0") ? "is not text" : undefined;
    const fate = old ? (now ? undefined : "removed") : "added";
    return [{ name, fate, withheld, diff: withheld ? undefined : diffTexts(old?.text ?? "", now?.text ?? "") }];
  });
  const title = `From ${describeRollout(from.id, history)} to ${describeRollout(to.id, history)}`;
  return { title, charts: chartChanges(before, after), files };
}

async function load(versions: BlobStore<ProfileVersion>, profile: Profile, row: PastRollout): Promise<ProfileVersion> {
  const version = await versions.find(storedAs(row));
  if (version && profileKey(version.profile) === profileKey(profileIdOf(profile))) return version;
  throw new CliError(
    `${describeRollout(row.id, [row])} is not stored; if the controller runs elsewhere, pass --controller-namespace`,
  );
}

/** By a name that stays the same when a URL's ref or login changes. */
async function filesOf(version: ProfileVersion): Promise<Map<string, File>> {
  const spec: unknown = JSON.parse(JSON.stringify(version.spec), (key, value: unknown) =>
    (key === "url" || key === "repositoryURL") && typeof value === "string" ? shown(value) : value,
  );
  const files = new Map([["spec", { text: dumpYaml(spec), isSecret: false }]]);
  for (const id of sourceIdsIn(version)) {
    const source = version.sources[sourceKey(id)];
    for (const [name, text] of Object.entries(source ? await textsOf(id, source) : {})) {
      const isSecret =
        id.kind === "Secret" || /kind["']?\s*:\s*["']?Secret\b|secretGenerator/.test(text) || name.endsWith(".env");
      files.set(describeSource(id, name || undefined), { text, isSecret });
    }
  }
  return files;
}

/** A query may be a token. Git's is only the ref. */
function shown(url: string): string {
  return withoutCredentials(url) + (/^git\+.*(\?ref=[^&]*)$/.exec(url)?.[1] ?? "");
}

async function textsOf(id: SourceId, { files, blob }: Source): Promise<StringMap> {
  if (blob === undefined) return files;
  const body = await decompress(Buffer.from(blob, "base64"), describeSource(id));
  const tree = isTar(body) ? await readArchive(body, describeSource(id)) : new Map([["", body]]);
  return Object.fromEntries([...tree].map(([name, bytes]) => [name, Buffer.from(bytes).toString()]));
}
