/** Expands templates. Each text is parsed once, however many clusters it is rendered for and however many sources hold it. */
import { LRUCache } from "lru-cache";
import { digestOf, sha256 } from "../../api/digest.ts";
import { ReconcileError } from "../../api/failure.ts";
import { RenderBudget, type Spent } from "../../render/budget.ts";
import type { Draws } from "../../render/template/draws.ts";
import { contentFunctions, nameFunctions } from "../../render/template/functions/index.ts";
import { resourceFunctions } from "../../render/template/functions/resources.ts";
import { parseTemplate, type Template } from "../../render/template/template.ts";
import type { Context, Expansion, TemplateInput } from "../job.ts";
import { type Fragment, textIn } from "./fragment.ts";

const CACHE_BYTES = 32 * 2 ** 20;
/** Roughly what an action takes in a syntax tree. */
const ACTION_BYTES = 1000;
const FUNCTIONS = { content: contentFunctions, name: nameFunctions };

interface Parsed {
  readonly template: Template;
  readonly actions: number;
  readonly mayReadResources: boolean;
}

const caches = { content: newCache(), name: newCache() };

/** Goes on from `spent`, in which the templates' own text has been counted. */
export function expandAll(inputs: readonly TemplateInput[], spent: Spent): Expansion {
  const budget = new RenderBudget(spent);
  const outputs = inputs.map((input) => {
    const { location, context, isField } = input;
    const escapeHtml = useOf(input) === "name";
    const written = textIn(input.text);
    const { template } = parse(written, location, useOf(input), budget);
    const { text, isImpure } = template.render({
      ...context,
      origin: location,
      budget,
      probe: true,
      now: 0,
      escapeHtml,
    });
    budget.spend("characters", isField ? text.length : Math.max(text.length - written.length, 0), location);
    if (!isField) return { text: sha256(text), isImpure };
    if (!isImpure) return { text: text.trim(), isImpure };
    throw new ReconcileError("TemplateInvalid", `${location}: random and time functions cannot be used here`);
  });
  return { outputs, spent: budget.spent, footprint: footprintOf(inputs) };
}

/** Runs nothing, and so is cheap even for templates that are not. */
export function footprintOf(inputs: readonly TemplateInput[]): string {
  const budget = new RenderBudget();
  const resources = new Set<Context["resources"]>();
  const footprints = inputs.map((input) => {
    const { template, mayReadResources } = parse(textIn(input.text), input.location, useOf(input), budget);
    if (mayReadResources) resources.add(input.context.resources);
    return digestOf(template.footprint(input.context.data));
  });
  return digestOf([footprints, [...resources].map((each) => [...(each ?? [])])]);
}

/** The stand-in is what decides whether anything that the template reads has changed. */
export function expand(text: string, location: string, context: Context, budgets: Budgets): Fragment {
  if (!text.includes("{{")) return { location, text };
  const { template } = parse(text, location, "content", budgets.content);
  const options = { ...context, origin: location, budget: budgets.generating };
  const probe = template.render({ ...options, budget: budgets.content, probe: true, now: 0 });
  if (!probe.isImpure) return { location, text: probe.text };
  const generate = (draws: Draws, now: number): string => template.render({ ...options, draws, now }).text;
  const trace = (draws: Draws): string => template.render({ ...options, draws, probe: true, now: 0 }).text;
  return { location, text: probe.text, generator: { key: sha256(`${location}\n${probe.text}`), generate, trace } };
}

/** A template that generates values is run twice, and the second run is not held against the first. */
export interface Budgets {
  readonly content: RenderBudget;
  readonly generating: RenderBudget;
}

function useOf({ context, isField }: TemplateInput): keyof typeof FUNCTIONS {
  return isField && !context.resources ? "name" : "content";
}

function parse(text: string, origin: string, use: keyof typeof FUNCTIONS, budget: RenderBudget): Parsed {
  const known = caches[use].get(text);
  const actions = known?.actions ?? countActions(text);
  budget.spend("templateActions", actions, origin);
  if (known) return known;
  const mayReadResources = Object.keys(resourceFunctions).some((name) => text.includes(name));
  const parsed = { template: parseTemplate(text, origin, FUNCTIONS[use]), actions, mayReadResources };
  caches[use].set(text, parsed);
  return parsed;
}

function countActions(text: string): number {
  let count = 0;
  for (let at = text.indexOf("{{"); at !== -1; at = text.indexOf("{{", at + 2)) count++;
  return count;
}

function newCache(): LRUCache<string, Parsed> {
  return new LRUCache({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ actions }, text) => text.length + ACTION_BYTES * (actions + 1),
  });
}
