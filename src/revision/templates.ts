import { setImmediate } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { sha256 } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { valuesIn } from "../api/redaction.ts";
import type { Draws } from "../render/template/draws.ts";
import { contentFunctions, nameFunctions } from "../render/template/functions/index.ts";
import { parseTemplate, type RenderOptions, type Template } from "../render/template/template.ts";
import { FADING } from "../runtime/fading.ts";

/** A piece of content as one cluster gets it. */
export interface Fragment {
  readonly location: string;
  /** With `generator`, this is only a stand-in, in which chance and time have been given fixed values. */
  readonly text: string;
  readonly generator?: Generator;
  /** Whether a Secret went into it. */
  readonly sensitive?: boolean;
  /** Whether its source has nothing but white space there. */
  readonly isBlank?: boolean;
  /** The template that it was made from, unless that is a secret itself. */
  readonly written?: string;
}

/** Gives a fragment's final text. */
export type TextOf = (fragment: Fragment) => Promise<string>;

/** Those of the values made from a fragment that may have come from a Secret. */
export function secretsAmong(value: unknown, { sensitive, written = "" }: Fragment): string[] {
  return sensitive ? valuesIn(value).filter((text) => !written.includes(text)) : [];
}

/** Makes a text that comes out differently each time. The result stays good for as long as `key` is the same. */
export interface Generator {
  readonly key: string;
  readonly generate: (draws: Draws, now: number) => Promise<string>;
  /** Quickly, with a stub of its own for each random value. A script has no such mode. */
  readonly trace?: (draws: Draws) => string;
}

export type Context = Pick<RenderOptions, "data" | "resources">;

const CACHE_BYTES = 32 * 2 ** 20;
/** Roughly what an action takes in a syntax tree. */
const ACTION_BYTES = 1000;
const FUNCTIONS = { content: contentFunctions, name: nameFunctions };

/** Parses each text once, however many clusters it is rendered for and however many sources hold it. */
export class Templates {
  readonly #parsed = { content: newCache(), name: newCache() };
  readonly #oneAtATime = pLimit(1);

  /** The stand-in is what decides whether anything that the template reads has changed. */
  expand(text: string, location: string, context: Context): Fragment {
    if (!text.includes("{{")) return { location, text };
    const template = this.#parse(text, location, "content");
    const probe = template.render({ ...context, probe: true, now: 0 });
    if (!probe.isImpure) return { location, text: probe.text };
    // Making a key holds the thread for some tenths of a second, so watches and the Lease get a turn before each.
    const generate = (draws: Draws, now: number): Promise<string> =>
      this.#oneAtATime(() => setImmediate().then(() => template.render({ ...context, draws, now }).text));
    const trace = (draws: Draws): string => template.render({ ...context, draws, probe: true, now: 0 }).text;
    return { location, text: probe.text, generator: { key: sha256(`${location}\n${probe.text}`), generate, trace } };
  }

  /** For the name or namespace of a reference, or another short field. It has to come out the same every time. */
  field(text: string, location: string, context: Context): string {
    if (!text.includes("{{")) return text;
    const template = this.#parse(text, location, context.resources ? "content" : "name");
    const { text: value, isImpure } = template.render({
      ...context,
      probe: true,
      now: 0,
      escapeHtml: !context.resources,
    });
    if (isImpure)
      throw new ReconcileError("TemplateInvalid", `${location}: random and time functions cannot be used here`);
    return value.trim();
  }

  #parse(text: string, origin: string, use: keyof typeof FUNCTIONS): Template {
    const known = this.#parsed[use].get(text);
    const template = known ?? parseTemplate(text, origin, FUNCTIONS[use]);
    if (!known) this.#parsed[use].set(text, template);
    return { render: (options) => template.render({ ...options, origin }) };
  }
}

function newCache(): LRUCache<string, Template> {
  return new LRUCache({
    ...FADING,
    maxSize: CACHE_BYTES,
    sizeCalculation: (_, text) => text.length + ACTION_BYTES * text.split("{{").length,
  });
}
