/** Renders a trigger's templates for events. */
import { digestOf } from "../../api/digest.ts";
import { type Failure, ReconcileError } from "../../api/failure.ts";
import { RenderBudget } from "../budget.ts";
import { nameFunctions } from "../template/functions/index.ts";
import { objectFunctions } from "../template/functions/resources.ts";
import { parseTemplate } from "../template/template.ts";
import { Placeholders } from "./fields.ts";
import { protect, type Use } from "./protect.ts";

export interface Text extends Use {
  readonly text: string;
  readonly location: string;
}

export interface Task {
  readonly data: Readonly<Record<string, unknown>>;
  readonly texts: readonly Text[];
}

export interface Rendered {
  readonly text: string;
  /** Set if it has a random value or the time. While this stays the same, an earlier text is as good. */
  readonly seed?: string;
}

export type TaskResult = { readonly outputs: readonly Rendered[] } | { readonly failure: Failure };

const functions = new Map([...nameFunctions, ...Object.entries(objectFunctions)]);

/** Each task has a budget of its own, and fails alone. */
export function renderTasks(tasks: readonly Task[], now: number): TaskResult[] {
  return tasks.map(({ data, texts }) => {
    const budget = new RenderBudget({}, "what is rendered for one event");
    // No text can hold its own digest.
    const nonce = digestOf([data, texts]).slice(-32);
    const render = (input: Text): Rendered => {
      const { location } = input;
      const { text, restore, asYaml } = protect(input.text, input, nonce, location);
      const template = parseTemplate(text, location, functions);
      const probe = template.render({ data, budget, probe: true, now: 0 });
      const result = probe.isImpure ? template.render({ data, budget, now }).text : probe.text;
      budget.spend("characters", result.length, location);
      const seed = probe.isImpure ? digestOf(restore(probe.text)).slice(-20) : undefined;
      const rendered = { text: restore(result), seed };

      const placeholders = new Placeholders(nonce);
      const expected = template.render({ data, budget, probe: true, now: 0, replace: placeholders.replace }).text;
      if (!placeholders.areUsed || placeholders.areOnlyText(asYaml(expected), asYaml(probe.text), input.isTemplate))
        return rendered;
      throw new ReconcileError(
        "TemplateInvalid",
        `${location}: a value would change the YAML around it; pass text through quote, and maps or lists through toYaml`,
      );
    };
    try {
      return { outputs: texts.map((each) => (each.text.includes("{{") ? render(each) : { text: each.text })) };
    } catch (error) {
      if (!(error instanceof ReconcileError)) throw error;
      return { failure: { reason: error.reason, message: error.message } };
    }
  });
}
