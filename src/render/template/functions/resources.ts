/** Sveltos's functions over the objects of `templateResourceRefs`. An unknown identifier may be an optional object. */
import { type Budget, TemplateError } from "../budget.ts";
import { type Callable, type CallContext, define } from "../callable.ts";
import type { Value, ValueMap } from "../values.ts";
import type { FunctionFamily } from "./family.ts";
import { writeYaml } from "./formats.ts";
import { deepCopy } from "./maps.ts";

function stepsOf(path: string, budget: Budget): string[] {
  budget.spendSteps(path.length / 2);
  return path.split(".");
}

function follow(root: Value | undefined, steps: readonly string[]): Value | undefined {
  return steps.reduce<Value | undefined>((value, step) => (value instanceof Map ? value.get(step) : undefined), root);
}

function removeField(object: ValueMap, path: string, budget: Budget): ValueMap {
  const steps = stepsOf(path, budget);
  const parent = follow(object, steps.slice(0, -1));
  if (parent instanceof Map) parent.delete(steps.at(-1) ?? "");
  return object;
}

function setField(object: ValueMap, path: string, value: Value, budget: Budget): ValueMap {
  const steps = stepsOf(path, budget);
  const copy = deepCopy(value, budget);
  let parent = object;
  for (const [index, step] of steps.slice(0, -1).entries()) {
    const child = parent.get(step) ?? new Map<string, Value>();
    // Sveltos renders nothing here, and an object that vanishes from the output is deleted from the cluster.
    if (!(child instanceof Map)) throw new TemplateError(`part ${index + 1} of the path is not a map`);
    parent.set(step, child);
    parent = child;
  }
  parent.set(steps.at(-1) ?? "", copy);
  return object;
}

/** The run's own object and not a copy, without the fields that would stop it from being created elsewhere. */
function portable(identifier: string, { resources }: CallContext): ValueMap | null {
  const object = resources.get(identifier);
  if (!(object instanceof Map)) return null;
  const metadata = object.get("metadata");
  if (metadata instanceof Map) for (const field of ["uid", "resourceVersion", "managedFields"]) metadata.delete(field);
  return object;
}

function asYaml(identifier: string, context: CallContext, edit: (object: ValueMap) => ValueMap): string {
  const object = portable(identifier, context);
  return object ? writeYaml(edit(object), context.budget) : "";
}

export const resourceFunctions: FunctionFamily = {
  getResource: define(["string"], ([identifier], context) => portable(identifier, context)),
  copy: define(["string"], ([identifier], context) => asYaml(identifier, context, (object) => object)),
  getField: define(["string", "string"], ([identifier, path], { resources, budget }) => {
    const value = follow(resources.get(identifier), stepsOf(path, budget));
    return value === undefined ? "" : deepCopy(value, budget);
  }),
  setField: define(["string", "string", "any"], ([identifier, path, value], context) =>
    asYaml(identifier, context, (object) => setField(object, path, value, context.budget)),
  ),
  removeField: define(["string", "string"], ([identifier, path], context) =>
    asYaml(identifier, context, (object) => removeField(object, path, context.budget)),
  ),
  chainSetField: define(["map", "string", "any"], ([object, path, value], { budget }) =>
    setField(object, path, value, budget),
  ),
  chainRemoveField: define(["map", "string"], ([object, path], { budget }) => removeField(object, path, budget)),
};

/** In a trigger's templates the same functions take an object, and work on a copy of it. */
export const objectFunctions: FunctionFamily = Object.fromEntries(
  Object.entries(resourceFunctions).map(([name, byIdentifier]) => {
    const [first, ...params] = byIdentifier.params;
    const call: Callable["call"] = ([object = null, ...rest], context) => {
      // Without collectResources there is none, and an object that vanishes from the output is deleted from the cluster.
      if (!(object instanceof Map) || object.size === 0)
        throw new TemplateError("there is no object; does the EventSource have collectResources?");
      return byIdentifier.call(["", ...rest], {
        ...context,
        resources: new Map([["", deepCopy(object, context.budget)]]),
      });
    };
    return [name, first === "string" ? { params: ["map", ...params], call } : byIdentifier];
  }),
);
