import { ReconcileError } from "./failure.ts";
import type { StringMap } from "./object.ts";
import type { LabelSelector } from "./resources/common.ts";
import type { LabelFilters } from "./spec/checks.ts";

/** A label selector that has been checked. With no requirements it matches everything. */
export interface Selector {
  readonly isEmpty: boolean;
  /** The same selector as a `labelSelector` query parameter. */
  readonly query: string;
  readonly matches: (labels: StringMap | undefined) => boolean;
}

interface Requirement {
  readonly key: string;
  /** Without them, the label only has to exist. */
  readonly values?: readonly string[];
  readonly negated: boolean;
}

const NAME = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const KEY = new RegExp(`^((?=[^/]{1,253}/)${DNS_LABEL}(\\.${DNS_LABEL})*/)?${NAME}$`);
const VALUE = new RegExp(`^(${NAME})?$`);

const TERM = /^(!?)\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([^()]*)\))?$/;
const COMMA_OUTSIDE_PARENTHESES = /,(?![^()]*\))/;

/** `field` names the selector in the error. A selector with a mistake in it throws, so it is never read as "no match". */
export function compileSelector(selector: LabelSelector | undefined, field: string): Selector {
  return selectorOf([
    ...Object.entries(selector?.matchLabels ?? {}).map(([key, value]) =>
      checkedRequirement(`${field}.matchLabels`, key, "In", [value]),
    ),
    ...(selector?.matchExpressions ?? []).map(({ key, operator, values = [] }, index) =>
      checkedRequirement(`${field}.matchExpressions[${index}]`, key, operator, values),
    ),
  ]);
}

/** Reads a selector as `kubectl --selector` takes it. A malformed one throws. */
export function parseSelector(query: string): Selector {
  return selectorOf(query.trim() === "" ? [] : query.split(COMMA_OUTSIDE_PARENTHESES).map(parseRequirement));
}

function selectorOf(requirements: readonly Requirement[]): Selector {
  return {
    isEmpty: requirements.length === 0,
    query: requirements.map(queryOf).join(","),
    matches: (labels = {}) =>
      requirements.every(({ key, values, negated }) => {
        const found = Object.hasOwn(labels, key) && (values?.some((value) => value === labels[key]) ?? true);
        return found !== negated;
      }),
  };
}

function queryOf({ key, values, negated }: Requirement): string {
  if (values) return `${key} ${negated ? "notin" : "in"} (${values.join(",")})`;
  return negated ? `!${key}` : key;
}

function parseRequirement(text: string): Requirement {
  const [, not, key, comparison, value, membership, list] = TERM.exec(text.trim()) ?? [];
  if (key === undefined) throw new Error(`"${text}" is not a label requirement`);
  const values = (value ?? list)?.split(",").map((item) => item.trim());
  return { key, values, negated: not === "!" || comparison === "!=" || membership === "notin" };
}

function checkedRequirement(field: string, key: string, operator: string, values: readonly string[]): Requirement {
  const invalid = (problem: string): ReconcileError => new ReconcileError("InvalidSpec", `${field}: ${problem}`);
  if (!KEY.test(key)) throw invalid(`${JSON.stringify(key)} is not a valid label key`);
  const badValue = values.find((value) => !VALUE.test(value));
  if (badValue !== undefined) throw invalid(`${JSON.stringify(badValue)} is not a valid label value`);

  switch (operator) {
    case "In":
    case "NotIn":
      if (values.length === 0) throw invalid(`operator ${operator} needs at least one value`);
      return { key, values, negated: operator === "NotIn" };
    case "Exists":
    case "DoesNotExist":
      if (values.length > 0) throw invalid(`operator ${operator} takes no values`);
      return { key, negated: operator === "DoesNotExist" };
    default:
      throw invalid(`unknown operator ${JSON.stringify(operator)}; use In, NotIn, Exists or DoesNotExist`);
  }
}

/** A check's `labelFilters` as a `labelSelector` query parameter. */
export function queryOfFilters(filters: LabelFilters = []): string | undefined {
  const requirements = filters.map(
    ({ key, operation, value = "" }) =>
      ({ Equal: `${key}=${value}`, Different: `${key}!=${value}`, Has: key, DoesNotHave: `!${key}` })[operation],
  );
  return requirements.join(",") || undefined;
}

export function passesFilters(filters: LabelFilters = [], labels: StringMap = {}): boolean {
  return filters.every(({ key, operation, value = "" }) => {
    const has = Object.hasOwn(labels, key);
    const equals = has && labels[key] === value;
    return { Equal: equals, Different: !equals, Has: has, DoesNotHave: !has }[operation];
  });
}
