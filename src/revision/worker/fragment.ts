import { valuesIn } from "../../api/redaction.ts";
import type { RenderBudget } from "../../render/budget.ts";
import type { Draws } from "../../render/template/draws.ts";
import { sharedFiles } from "../../runtime/pool/shared-files.ts";
import type { FragmentInput, Text } from "../job.ts";

/** A piece of content as one cluster gets it. */
export interface Fragment {
  readonly location: string;
  /** With `generator`, this is only a stand-in, in which chance and time have been given fixed values. */
  readonly text: string;
  readonly generator?: Generator;
  /** Whether a Secret went into it. */
  readonly sensitive?: boolean;
  /** The template that it was made from, unless that is a secret itself. */
  readonly written?: string;
}

/** Gives a fragment's final text. */
export type TextOf = (fragment: Fragment) => string;

/** Those of the values made from a fragment that may have come from a Secret. */
export function secretsAmong(value: unknown, { sensitive, written = "" }: Fragment): string[] {
  return sensitive ? valuesIn(value).filter((text) => !written.includes(text)) : [];
}

/** Makes a text that comes out differently each time. The result stays good for as long as `key` is the same. */
export interface Generator {
  readonly key: string;
  readonly generate: (draws: Draws, now: number) => string;
  /** Quickly, with a stub of its own for each random value. A script has no such mode. */
  readonly trace?: (draws: Draws) => string;
}

export function textIn(text: Text): string {
  const found = typeof text === "string" ? text : sharedFiles.get(text.files)?.[text.name];
  if (found === undefined) throw new Error("a job names a file that was not sent with it");
  return found;
}

/** One pass over a revision's content, and what it has used of its budget. */
export interface Pass {
  readonly budget: RenderBudget;
  /** With its final text. */
  readonly read: (input: FragmentInput) => Fragment;
}
