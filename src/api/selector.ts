import { ReconcileError } from "./failure.ts";
import type { StringMap } from "./object.ts";
import type { LabelSelector } from "./resources/common.ts";

/** A label selector that has been checked. With no requirements it matches everything. */
export interface Selector {
  readonly isEmpty: boolean;
  /** The same selector as a `labelSelector` query parameter. */
  readonly query: string;
  matches(labels: StringMap | undefined): boolean;
}

interface Requirement {
  readonly query: string;
  readonly key: string;
  accepts(value: string | undefined): boolean;
}

const NAME = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const KEY = new RegExp(`^((?=[^/]{1,253}/)${DNS_LABEL}(\\.${DNS_LABEL})*/)?${NAME}$`);
const VALUE = new RegExp(`^(${NAME})?$`);

/** `field` names the selector in the error. A selector with a mistake in it throws, so it is never read as "no match". */
export function compileSelector(selector: LabelSelector | undefined, field: string): Selector {
  const requirements = [
    ...Object.entries(selector?.matchLabels ?? {}).map(([key, value]) =>
      requirement(`${field}.matchLabels`, key, "In", [value]),
    ),
    ...(selector?.matchExpressions ?? []).map(({ key, operator, values = [] }, index) =>
      requirement(`${field}.matchExpressions[${index}]`, key, operator, values),
    ),
  ];
  return {
    isEmpty: requirements.length === 0,
    query: requirements.map(({ query }) => query).join(","),
    matches: (labels = {}) =>
      requirements.every((each) => each.accepts(Object.hasOwn(labels, each.key) ? labels[each.key] : undefined)),
  };
}

function requirement(field: string, key: string, operator: string, values: readonly string[]): Requirement {
  const invalid = (problem: string): ReconcileError => new ReconcileError("InvalidSpec", `${field}: ${problem}`);
  if (!KEY.test(key)) throw invalid(`${JSON.stringify(key)} is not a valid label key`);
  const badValue = values.find((value) => !VALUE.test(value));
  if (badValue !== undefined) throw invalid(`${JSON.stringify(badValue)} is not a valid label value`);

  switch (operator) {
    case "In":
    case "NotIn": {
      if (values.length === 0) throw invalid(`operator ${operator} needs at least one value`);
      return {
        key,
        query: `${key} ${operator.toLowerCase()} (${values.join(",")})`,
        accepts: (value) => (value !== undefined && values.includes(value)) === (operator === "In"),
      };
    }
    case "Exists":
    case "DoesNotExist": {
      if (values.length > 0) throw invalid(`operator ${operator} takes no values`);
      const exists = operator === "Exists";
      return { key, query: exists ? key : `!${key}`, accepts: (value) => (value !== undefined) === exists };
    }
    default:
      throw invalid(`unknown operator ${JSON.stringify(operator)}; use In, NotIn, Exists or DoesNotExist`);
  }
}
