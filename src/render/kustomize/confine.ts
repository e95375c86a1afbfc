/**
 * Kustomize has no switch that keeps a build inside a directory and off the network. So we follow every reference
 * first, and give it only the files that we reached, with those that hold references rewritten as we understood them.
 */
import { posix } from "node:path";
import { sha256 } from "../../api/digest.ts";
import { isMapping } from "../../api/json.ts";
import type { Tree } from "../../source/tree.ts";
import { RenderBudget } from "../budget.ts";
import { checkSize, ConfinementError, parseDocuments, parsePluginDocuments, textOf, unambiguous } from "./documents.ts";
import { fieldRule, type FieldRules, kustomizationFields, pluginListFields, pluginRule, type Rule } from "./fields.ts";

export interface Confined {
  /** By relative paths that stay below the root. */
  readonly files: Tree;
  readonly directory: string;
}

interface Place {
  /** For messages. */
  readonly file: string;
  readonly field: string;
  /** What a path here is relative to. */
  readonly directory: string;
  /** The directory of the kustomization that runs the plugins found from here, which their paths are relative to. */
  readonly runner: string;
}

export const KUSTOMIZATION_NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const URL_LIKE = /^(git::|https?:|[a-z][a-z\d+.-]*:\/\/)/i;
/** Where a directory may stand, Kustomize clones these, even if a file of that name exists. */
const GIT_LIKE = /^(github\.com[/:]|[a-z][a-z\d-]*@)/i;
const MAY_BE_INLINE = /^(generators|transformers|validators|patchesStrategicMerge)$/i;

/** Throws a Refusal unless the build of `path` reads only from `tree`. */
export function confine(
  tree: Tree,
  path = "",
  components: readonly string[] = [],
  budget = new RenderBudget(),
): Confined {
  const directory = posix.join(".", path, ".");
  if (isOutside(directory)) throw new ConfinementError("path leads outside the archive");
  return { directory, files: new Walk(tree, directory, components, budget).run() };
}

function isOutside(path: string): boolean {
  return path === ".." || path.startsWith("../") || path.startsWith("/");
}

function refusal({ file, field }: Pick<Place, "file" | "field">, problem: string): ConfinementError {
  return new ConfinementError(`${file}${field && `: ${field}`} ${problem}`);
}

class Walk {
  readonly #tree: Map<string, Uint8Array>;
  readonly #files = new Map<string, Uint8Array>();
  readonly #charged = new Set<string>();
  /** Grows while it is iterated, and holds each job once. */
  readonly #jobs = new Map<string, () => void>();

  constructor(
    tree: Tree,
    private readonly root: string,
    private readonly components: readonly string[],
    private readonly budget: RenderBudget,
  ) {
    this.#tree = new Map([...tree].map(([path, bytes]) => [posix.normalize(path), bytes]));
  }

  run(): Tree {
    this.#enter(this.root, { file: "path", field: "" });
    for (const job of this.#jobs.values()) job();
    return this.#files;
  }

  #once(key: readonly unknown[], job: () => void): void {
    if (!this.#jobs.has(JSON.stringify(key))) this.#jobs.set(JSON.stringify(key), job);
  }

  #text(path: string): string {
    return textOf(this.#bytes(path), path);
  }

  /** Each file is charged once, before anything is made of it. */
  #bytes(path: string): Uint8Array {
    const bytes = this.#tree.get(path) ?? new Uint8Array();
    if (!this.#charged.has(path)) this.budget.spend("characters", bytes.length, path);
    this.#charged.add(path);
    return bytes;
  }

  /** With a `runner`, the directory is one that gathers plugin configurations. */
  #enter(directory: string, from: Pick<Place, "file" | "field">, runner?: string): void {
    const [file, second] = KUSTOMIZATION_NAMES.map((name) => posix.join(directory, name)).filter((path) =>
      this.#tree.has(path),
    );
    if (!file) throw refusal(from, `names ${directory}, which is not in the archive or has no kustomization.yaml`);
    if (second) throw refusal(from, `names ${directory}, which has more than one kustomization file`);
    this.#once(["kustomization", directory, runner], () => {
      const place = { file, field: "", directory, runner: runner ?? directory };
      const [document = {}, ...others] = parseDocuments(this.#text(file), file, this.budget);
      if (!isMapping(document) || others.length > 0) throw refusal(place, "must hold one mapping");
      const fields = new Map(Object.entries(document));
      if (directory === this.root && this.components.length > 0) {
        fields.set("components", [fields.get("components") ?? [], this.components].flat());
      }
      for (const [field, entries] of fields) {
        if (MAY_BE_INLINE.test(field) && Array.isArray(entries)) fields.set(field, this.#spill(entries, field, place));
      }
      const kustomization = Object.fromEntries(fields);
      this.#check(kustomization, runner === undefined ? kustomizationFields : pluginListFields, place);
      this.#files.set(file, unambiguous([kustomization]));
    });
  }

  /** Kustomize takes inline text that it cannot parse for a path, so inline text is moved into files. */
  #spill(entries: readonly unknown[], field: string, { directory }: Place): unknown[] {
    const isInline = (entry: unknown): entry is string => typeof entry === "string" && /\n|: |^\s*\{/.test(entry);
    // It runs inline plugins before the others.
    const ordered = /^patches/i.test(field)
      ? entries
      : entries.toSorted((a, b) => Number(isInline(b)) - Number(isInline(a)));
    return ordered.map((entry) => {
      if (!isInline(entry)) return entry;
      const name = `inline-${field}-${sha256(entry).slice(0, 16)}.yaml`;
      this.#tree.set(posix.join(directory, name), Buffer.from(entry));
      return name;
    });
  }

  #check(value: unknown, rule: Rule, place: Place): void {
    if (rule === "data" || value === null) return;
    if (rule === "chart") throw refusal(place, "inflates a Helm chart; list it in the profile's helmCharts instead");
    if (typeof rule === "string") {
      if (typeof value !== "string") throw refusal(place, "must be a path");
      if (value) this.#follow(rule === "keyedFile" ? value.slice(value.indexOf("=") + 1) : value, rule, place);
    } else if (Array.isArray(rule)) {
      if (!Array.isArray(value)) throw refusal(place, "must be a list");
      for (const [index, item] of value.entries()) {
        this.#check(item, rule[0], { ...place, field: `${place.field}[${index}]` });
      }
    } else this.#checkFields(value, rule as FieldRules, place);
  }

  #checkFields(value: unknown, rules: FieldRules, place: Place): void {
    if (!isMapping(value)) throw refusal(place, "must be a mapping");
    const unknown =
      rules === pluginListFields ? "cannot be used where plugin configurations are gathered" : "is not a known field";
    for (const [name, item] of Object.entries(value)) {
      const inner = { ...place, field: place.field ? `${place.field}.${name}` : name };
      const rule = fieldRule(rules, name);
      if (!rule) throw refusal(inner, unknown);
      this.#check(item, rule, inner);
    }
  }

  #follow(reference: string, rule: Rule & string, place: Place): void {
    const mayBeDirectory = rule === "resource" || rule === "component" || rule === "plugin";
    // The reference is not quoted: a URL can hold a password.
    if (URL_LIKE.test(reference) || (mayBeDirectory && GIT_LIKE.test(reference))) {
      throw refusal(place, "is remote, and a build fetches nothing; copy it into the archive");
    }
    const path = posix.join(place.directory, reference, ".");
    if (isOutside(path) || reference.startsWith("/")) throw refusal(place, "leads outside the archive");

    const bytes = rule === "component" ? undefined : this.#tree.get(path);
    if (!bytes) {
      if (!mayBeDirectory) throw refusal(place, `names ${path}, which is not a file in the archive`);
      this.#enter(path, place, rule === "plugin" ? place.runner : undefined);
    } else if (rule === "plugin") {
      this.#once(["plugins", path, place.runner], () => this.#readPlugins(path, place.runner));
    } else {
      // Never in place of a rewritten file.
      if (!this.#files.has(path)) this.#files.set(path, this.#bytes(path));
      if (rule === "resource" || rule === "yamlFile")
        this.#once(["yaml", path], () => checkSize(this.#text(path), path, this.budget));
    }
  }

  #readPlugins(file: string, runner: string): void {
    const place = { file, field: "", directory: runner, runner };
    const documents = parsePluginDocuments(this.#text(file), file, this.budget);
    for (const document of documents) {
      const rule = isMapping(document) && document.apiVersion === "builtin" && pluginRule(document.kind);
      if (!rule) throw refusal(place, "configures a plugin that is not built into Kustomize, and no other is run");
      this.#check(document, rule, place);
    }
    this.#files.set(file, unambiguous(documents));
  }
}
