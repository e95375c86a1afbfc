import { z } from "zod";
import { optional, type Shape, text } from "../crd/fields.ts";

const target = z.object({
  group: text("A regular expression for the API group."),
  version: text("A regular expression for the API version."),
  kind: text("A regular expression for the kind."),
  namespace: text("A regular expression for the namespace."),
  name: text("A regular expression for the name."),
  labelSelector: text("A selector on labels, written as for kubectl."),
  annotationSelector: text("A selector of the same form on annotations."),
});

export type PatchTarget = Shape<typeof target>;

export const patch = z.object({
  patch: z.string().describe("A strategic merge patch, or a list of JSON Patch operations."),
  target: optional(target, "The objects to patch."),
});

export type Patch = Shape<typeof patch>;

/** A patch whose template has been rendered, with where it came from, for messages. */
export interface LocatedPatch extends Patch {
  readonly location: string;
}

export const driftExclusion = z.object({
  paths: z.array(z.string()).describe("JSON Pointers to the fields that may drift."),
  target: optional(target, "The objects that this applies to."),
});

export type DriftExclusion = Shape<typeof driftExclusion>;
