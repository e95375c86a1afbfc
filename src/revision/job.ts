/** What passes between the main thread and the worker that expands templates and renders. All of it is plain data. */
import type { FeatureID } from "../api/resources/cluster-summary.ts";
import type { PatchTarget } from "../api/spec/patches.ts";
import type { Spent } from "../render/budget.ts";
import type { RenderOptions } from "../render/template/template.ts";
import type { Document } from "./generated/documents.ts";
import type { ContentSpec } from "./profile-version.ts";
import type { Revision, RevisionObject, WantedRelease } from "./revision.ts";

/** Written out, or a file in one of the job's sets of shared files. */
export type Text = string | { readonly files: string; readonly name: string };

export type Context = Pick<RenderOptions, "data" | "resources">;

/** A piece of content, before any template in it has been run. */
export interface FragmentInput {
  readonly location: string;
  readonly text: Text;
  /** Present if the text is a template. */
  readonly context?: Context;
  /** Present in place of a text for a script that uses chance or time. It is the key of its `Generator`. */
  readonly script?: string;
  /** Whether a Secret went into it. */
  readonly sensitive?: boolean;
  /** Whether its source has nothing but white space there. */
  readonly isBlank?: boolean;
  /** The template or script that it is made from, unless that is a secret itself. */
  readonly written?: Text;
}

export interface TemplateInput {
  readonly location: string;
  readonly text: Text;
  readonly context: Context;
  /** A field is the name or namespace of a reference, or another short text. */
  readonly isField: boolean;
}

export interface Expansion {
  /** A field's value. Of content only the SHA-256 comes back, since it may be large and is seldom needed. */
  readonly outputs: readonly { readonly text: string; readonly isImpure: boolean }[];
  readonly spent: Spent;
  /** Equal for clusters on which these templates cost the same. */
  readonly footprint: string;
}

export interface PatchInput extends FragmentInput {
  /** A key of `patchesFrom` holds its own target. */
  readonly target: PatchTarget | "inside" | undefined;
}

/** The objects of one reference. */
export interface ObjectsInput {
  readonly fragments: readonly FragmentInput[];
  readonly isSecret: boolean;
  /** What each of its objects gets. */
  readonly fields: Omit<RevisionObject, "manifest" | "location" | "sensitive" | "secrets">;
  /** For Kustomize's output, which is a template if there are any. */
  readonly values?: ReadonlyMap<string, FragmentInput>;
  readonly targetNamespace?: string;
}

export interface ReleaseInput extends Pick<WantedRelease, "namespace" | "name" | "options"> {
  readonly field: string;
  /** Absent for a release that is to be uninstalled. */
  readonly chart?: WantedRelease["chart"];
  /** Weakest first. */
  readonly values: readonly FragmentInput[];
}

export interface RenderJob {
  readonly spec: Pick<ContentSpec, "tier" | "extraLabels" | "extraAnnotations" | "preDeployChecks" | "validateHealths">;
  readonly features: readonly FeatureID[];
  readonly objects: readonly ObjectsInput[];
  readonly releases: readonly ReleaseInput[];
  readonly patches: readonly PatchInput[];
  /** The sources of the checks' Jobs, by key. */
  readonly jobs?: readonly (readonly [string, ObjectsInput])[];
}

/** What is needed besides, to generate values for one cluster. */
export interface Generation {
  readonly now: number;
  readonly previous: Revision | undefined;
  readonly isApplied: boolean;
  /** What has been read of the cluster so far, by document key. */
  readonly live: ReadonlyMap<string, object | undefined>;
  /** By script, the outputs of the runs that have been made so far. */
  readonly outputs: ReadonlyMap<string, readonly string[]>;
}

/** A worker waits for nothing. A job that lacks something says so, and is run again once that has been fetched. */
export type RenderResult =
  | PackedRevision
  | { readonly lacks: "generation" }
  | { readonly lacks: "scriptOutputs" }
  | { readonly lacks: "live"; readonly documents: readonly Document["of"][] };

export interface PackedRevision {
  readonly digest: string;
  /** Each object's manifest as JSON, and the SHA-256 of that, so that one which is known need not be parsed. */
  readonly manifests: readonly PackedManifest[];
  /** The revision without them, as JSON. */
  readonly rest: string;
}

export interface PackedManifest {
  readonly id: string;
  readonly json: string;
}
