/** A chart as files, and as the .tgz that Helm installs. This runs in a worker. */
import { crc32 } from "node:zlib";
import { load } from "js-yaml";
import { RE2JS } from "re2js";
import { z } from "zod";
import { ReconcileError } from "../../api/failure.ts";
import { STRINGS } from "../../api/yaml.ts";
import type { Chart, ChartInfo } from "../chart.ts";
import { maxDownloadBytes } from "../download.ts";
import { isGzip, readArchive, type Tree, writeArchive } from "../tar.ts";
import { subtree, unpack } from "../tree.ts";

const text = z
  .string()
  .nullish()
  .transform((value) => value || undefined);
const fileName = z.string().regex(/^(?!\.\.?$)[^/\\]+$/);
const dependency = z.object({ name: fileName, version: text, repository: text });
const requirements = z.object({ dependencies: z.array(dependency).max(200).nullish() });
const metadata = z.object({ name: fileName, version: fileName, appVersion: text, icon: text });

export type Dependency = z.infer<typeof dependency>;

/** Charts with 200 dependencies stay far below it. */
const maxMetadataBytes = 2 ** 20;

export interface ChartPlace {
  /** An archive in base64: the packaged chart itself, unless `inside` says where in it the chart is. */
  readonly blob: string;
  readonly inside?: { readonly root: string; readonly written: string; readonly origin: string };
}

/** A packaged chart keeps its bytes, unless archives are `added` to it, by path and in base64. */
export async function chartAt(place: ChartPlace, added: ReadonlyMap<string, string>, origin: string): Promise<Chart> {
  const { files, archive } = await open(place, origin);
  const all = new Map(files);
  for (const [path, blob] of added) all.set(path, Buffer.from(blob, "base64"));
  return archive && all.size === files.size ? { info: infoOf(files, origin), archive } : packChart(all, origin);
}

export async function dependenciesAt(
  place: ChartPlace,
  origin: string,
): Promise<{ present: ChartInfo[]; dependencies: readonly Dependency[] }> {
  const { files } = await open(place, origin);
  return { present: await subchartsOf(files, origin), dependencies: chartDependencies(files, origin) };
}

async function open({ blob, inside }: ChartPlace, origin: string): Promise<{ files: Tree; archive?: string }> {
  if (!inside) return { files: await openChart(Buffer.from(blob, "base64"), origin), archive: blob };
  const tree = await unpack({ blob }, inside.origin);
  const packaged = tree.get(inside.root);
  if (packaged) {
    checkSize(packaged.length, origin);
    return { files: await openChart(packaged, origin), archive: Buffer.from(packaged).toString("base64") };
  }
  const directory = subtree(tree, inside.root);
  if (directory.size > 0) return { files: withoutIgnored(directory, origin) };
  throw new ReconcileError("SourceNotFound", `${inside.origin} has no files at path "${inside.written}"`);
}

/** The files of a packaged chart, by their paths from its Chart.yaml. */
export async function openChart(archive: Uint8Array, origin: string): Promise<Tree> {
  const bytes = Buffer.from(archive);
  if (!isGzip(bytes))
    throw new ReconcileError("SourceInvalid", `${origin}: a packaged chart must be a gzipped tar archive`);
  const tree = await readArchive(bytes, origin);
  const [directory = ""] = [...tree.keys()].find((path) => /^[^/]+\/Chart\.yaml$/.test(path))?.split("/") ?? [];
  return directory ? subtree(tree, directory) : new Map();
}

function infoOf(files: Tree, origin: string): ChartInfo {
  const { name, version, appVersion, icon } = readYaml(files, "Chart.yaml", metadata, origin);
  return { name, version, ...(appVersion && { appVersion }), ...(icon && { icon }) };
}

function chartDependencies(files: Tree, origin: string): readonly Dependency[] {
  const file = files.has("requirements.yaml") ? "requirements.yaml" : "Chart.yaml";
  return readYaml(files, file, requirements.nullish(), origin)?.dependencies ?? [];
}

/** The charts that are already under `charts/`, packaged or not. */
async function subchartsOf(files: Tree, origin: string): Promise<ChartInfo[]> {
  const found: ChartInfo[] = [];
  for (const [path, bytes] of files) {
    const [, directory] = /^(charts\/[^/._][^/]*)\/Chart\.yaml$/.exec(path) ?? [];
    const at = `${origin}, ${path}`;
    if (directory) found.push(infoOf(subtree(files, directory), at));
    else if (/^charts\/[^/._][^/]*\.tgz$/.test(path)) found.push(infoOf(await openChart(bytes, at), at));
  }
  return found;
}

function withoutIgnored(files: Tree, origin: string): Tree {
  const isIgnored = parseHelmignore(new TextDecoder().decode(files.get(".helmignore")), origin);
  return new Map([...files].filter(([path]) => !isIgnored(path)));
}

function packChart(files: Tree, origin: string): Chart {
  const info = infoOf(files, origin);
  checkSize(
    [...files.values()].reduce((sum, { length }) => sum + length, 0),
    origin,
  );
  const tar = writeArchive(new Map([...files].map(([path, bytes]) => [`${info.name}/${path}`, bytes])));
  checkSize(tar.length, origin);
  return { info, archive: gzipStored(tar).toString("base64") };
}

function checkSize(bytes: number, origin: string): void {
  if (bytes <= maxDownloadBytes) return;
  const problem = `the chart is larger than ${maxDownloadBytes} bytes; see to its .helmignore`;
  throw new ReconcileError("TooLarge", `${origin}: ${problem}`);
}

/** Gzip without compression. zlib's output differs between its versions, and new bytes would upgrade every release. */
function gzipStored(bytes: Buffer): Buffer {
  const parts: Buffer[] = [Buffer.from("1f8b08000000000000ff", "hex")];
  for (let offset = 0; offset < bytes.length; offset += 0xffff) {
    const block = bytes.subarray(offset, offset + 0xffff);
    const header = Buffer.of(offset + block.length === bytes.length ? 1 : 0, 0, 0, 0, 0);
    header.writeUInt16LE(block.length, 1);
    header.writeUInt16LE(block.length ^ 0xffff, 3);
    parts.push(header, block);
  }
  const trailer = Buffer.alloc(8);
  trailer.writeUInt32LE(crc32(bytes), 0);
  trailer.writeUInt32LE(bytes.length, 4);
  return Buffer.concat([...parts, trailer]);
}

function readYaml<T>(files: Tree, path: string, schema: z.ZodType<T>, origin: string): T {
  const invalid = (problem: string): Error => new ReconcileError("SourceInvalid", `${origin}: ${path} ${problem}`);
  if (!files.has(path)) throw invalid("is missing, so this is not a chart");
  if ((files.get(path)?.length ?? 0) > maxMetadataBytes)
    throw new ReconcileError("TooLarge", `${origin}: ${path} is larger than ${maxMetadataBytes} bytes`);
  let value: unknown;
  try {
    value = load(new TextDecoder().decode(files.get(path)), { schema: STRINGS, json: true });
  } catch {
    throw invalid("is not valid YAML");
  }
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw invalid(`has no valid ${result.error.issues[0]?.path.join(".") || "content"}`);
}

type Rule = (path: string, isDirectory: boolean) => boolean;

const ALWAYS = "templates/.?*";
const maxRules = 1000;

/** The rules are Helm's, not Git's. The function says whether a file, or a directory above it, is ignored. */
function parseHelmignore(text: string, origin: string): (path: string) => boolean {
  const lines = [...text.split("\n"), ALWAYS]
    .map((line) => line.trim())
    .filter((line) => line && !line.startsWith("#"));
  if (lines.length > maxRules)
    throw new ReconcileError("TooLarge", `${origin}: .helmignore has over ${maxRules} rules`);
  const rules = lines.map((line) => parseRule(line, origin));
  return (path) =>
    path
      .split("/")
      .some((_, at, parts) =>
        rules.some((ignores) => ignores(parts.slice(0, at + 1).join("/"), at < parts.length - 1)),
      );
}

function parseRule(line: string, origin: string): Rule {
  const glob = line.replace(/^!/, "").replace(/\/$/, "");
  const pattern = compile(glob.replace(/^\//, ""));
  if (!pattern)
    throw new ReconcileError("SourceInvalid", `${origin}: .helmignore has a rule that Helm refuses: ${line}`);
  const matches: Rule = (path, isDirectory) =>
    (isDirectory || !line.endsWith("/")) &&
    pattern.matches(glob.includes("/") ? path : path.slice(path.lastIndexOf("/") + 1));
  // To Helm, `!x` ignores all that is not x. It brings nothing back.
  return line.startsWith("!") ? (path, isDirectory) => !matches(path, isDirectory) : matches;
}

function compile(glob: string): RE2JS | undefined {
  if (glob.includes("**")) return undefined;
  const source = glob.replace(/\[(?:\\.|[^\]\\])+\]|\\.|./gu, (token) => {
    if (token === "*") return "[^/]*";
    if (token === "?") return "[^/]";
    return token.startsWith("[") ? token : RE2JS.quote(token.replace(/^\\(?=.)/, ""));
  });
  try {
    return RE2JS.compile(source);
  } catch {
    return undefined;
  }
}
