/** Which of a commit's files a reference uses. */
import { posix } from "node:path";
import { ReconcileError } from "../../api/failure.ts";
import { isMapping } from "../../api/json.ts";
import { decodeText } from "../../api/text.ts";
import type { Checkout } from "../../source/git/checkout.ts";
import type { GitUse } from "../../source/source.ts";
import { type Tree, writeArchive } from "../../source/tar.ts";
import { treePath } from "../../source/tree.ts";
import { RenderBudget } from "../budget.ts";
import { confine, KUSTOMIZATION_NAMES } from "../kustomize/confine.ts";
import { ConfinementError } from "../kustomize/documents.ts";
import { parseYamlDocuments } from "../yaml.ts";

export interface Selection {
  /** An archive in base64, with the paths that the repository has. */
  readonly blob: string;
  readonly root: string;
  /** Its name and version, if it is a chart. */
  readonly chart?: string;
}

type Files = Pick<Checkout, "files" | "unreadable">;

const MANIFEST = /\.(ya?ml|json)$/i;

export function select(checkout: Files, folder: string, use: GitUse, subject: string): Selection {
  const { files } = checkout;
  const isNamed = use.use === "chart" && !files.has(folder) && !files.has(posix.join(folder, "Chart.yaml"));
  const root = isNamed ? treePath(`${folder}/${use.path ?? ""}`, subject) : folder;
  // What a template will come to is not known here, so all of the folder has to stay.
  const isOpen = use.use !== "chart" && JSON.stringify([use.path, use.components]).includes("{{");
  const start = isOpen || use.use === "chart" ? root : treePath(`${root}/${use.path ?? ""}`, subject);
  const inside = namesAt(
    checkout,
    start,
    subject,
    use.use === "manifests" ? MANIFEST : use.use === "chart" ? /./ : /^$/,
  );
  // Never taken for empty, which would prune all that was there.
  if (inside.length === 0)
    throw new ReconcileError("SourceNotFound", `${subject}: the commit has nothing at "${start}"`);

  const choose = {
    manifests: () => manifestsAmong(files, inside, start, subject),
    kustomization: () => (isOpen ? reachedFromAny(files, inside) : reachedFrom(files, start, use.components, subject)),
    chart: () => withDependencies(checkout, start, subject),
  }[use.use];
  const chosen = new Set(choose());
  const blob = writeArchive(new Map([...files].filter(([name]) => chosen.has(name)))).toString("base64");
  return { blob, root, chart: use.use === "chart" ? describeChart(files, root) : undefined };
}

/** A link that leads nowhere is an error if its name `matters`. */
function namesAt({ files, unreadable }: Files, root: string, subject: string, matters: RegExp): string[] {
  const isInside = (name: string): boolean => !root || name === root || name.startsWith(`${root}/`);
  for (const [name, type] of unreadable) {
    const isInTheWay = root.startsWith(`${name}/`) || (isInside(name) && (type === "submodule" || matters.test(name)));
    const problem = type === "link" ? "a link to nothing in the repository" : "a submodule; name its own repository";
    if (isInTheWay) throw new ReconcileError("SourceInvalid", `${subject}: "${name}" is ${problem}`);
  }
  return [...files.keys()].filter(isInside);
}

function manifestsAmong(files: Tree, names: readonly string[], root: string, subject: string): readonly string[] {
  if (files.has(root)) return names;
  const isInChart = (name: string): boolean =>
    name.includes("/") && (files.has(posix.join(name, "../Chart.yaml")) || isInChart(posix.dirname(name)));
  const budget = new RenderBudget();
  const manifests = names.filter((name) => {
    const isHidden = /(^|\/)\./.test(name.slice(root.length));
    if (!MANIFEST.test(name) || isHidden || KUSTOMIZATION_NAMES.includes(posix.basename(name))) return false;
    return !isInChart(name) && !isOtherData(files.get(name) ?? new Uint8Array(), name, budget);
  });
  if (manifests.length > 0) return manifests;
  const hint = "a chart goes in helmCharts, and a kustomization in kustomizationRefs";
  throw new ReconcileError("SourceNotFound", `${subject}: "${root || "."}" holds no manifest; ${hint}`);
}

/** Only what is plainly something else. A manifest that is broken has to be reported, or its objects would be pruned. */
function isOtherData(bytes: Uint8Array, name: string, budget: RenderBudget): boolean {
  const isManifest = (value: unknown): boolean =>
    Array.isArray(value)
      ? value.some(isManifest)
      : isMapping(value) && ["apiVersion", "kind", "metadata"].filter((key) => key in value).length >= 2;
  try {
    const text = decodeText(bytes, name);
    if (/^apiVersion:/m.test(text) && /^kind:/m.test(text)) return false;
    if (text.includes("{{") && /\bkind\b|\b(copy|toYaml|getResource)\b/.test(text)) return false;
    const values = parseYamlDocuments(text, name, budget).flatMap(({ value }) => (value === null ? [] : [value]));
    return values.length > 0 && values.every((value) => typeof value === "object" && !isManifest(value));
  } catch (error) {
    if (error instanceof ReconcileError && error.reason !== "TooLarge") return false;
    throw error;
  }
}

function reachedFrom(files: Tree, root: string, components: GitUse["components"], subject: string): string[] {
  try {
    return [...confine(files, root, components, new RenderBudget({}, "the kustomization")).files.keys()];
  } catch (error) {
    throw error instanceof ConfinementError
      ? new ReconcileError("KustomizeFailed", `${subject}: ${error.message}`)
      : error;
  }
}

/** One that is broken fails later, for the clusters that use it. */
function reachedFromAny(files: Tree, names: readonly string[]): string[] {
  const budget = new RenderBudget({}, "the kustomizations");
  const reached = names.flatMap((name) => {
    if (!KUSTOMIZATION_NAMES.includes(posix.basename(name))) return [];
    try {
      return [...confine(files, posix.dirname(name), [], budget).files.keys()];
    } catch (error) {
      if (error instanceof ConfinementError) return [];
      throw error;
    }
  });
  return [...names, ...reached];
}

function withDependencies(checkout: Files, root: string, subject: string): string[] {
  const charts = new Set([root]);
  for (const chart of charts) {
    for (const [, path] of chartFileIn(checkout.files, chart).matchAll(/^[^#\n]*\bfile:\/\/([^\s"',}]+)/gm))
      charts.add(treePath(`${chart}/${path}`, subject));
  }
  return [...charts].flatMap((chart) => namesAt(checkout, chart, subject, /./));
}

function describeChart(files: Tree, root: string): string | undefined {
  const text = chartFileIn(files, root);
  const [name, version] = ["name", "version"].map(
    (key) => new RegExp(`^${key}: *["']?([\\w.+-]+)`, "m").exec(text)?.[1],
  );
  return name && version && `${name} ${version}`;
}

function chartFileIn(files: Tree, root: string): string {
  const name = posix.join(root, "Chart.yaml");
  return decodeText(files.get(name) ?? new Uint8Array(), name);
}
