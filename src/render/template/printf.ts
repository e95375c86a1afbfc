import type { Budget } from "./budget.ts";
import { show, typeName, type Value } from "./values.ts";
import { formatValue, type FormatVerb } from "./verbs.ts";

const MAX_WIDTH = 1_000_000;
const DIRECTIVE_STEPS = 4;
const FLAGS = /[#0+\- ]*/y;
const DIGITS = /\d*/y;
const INDEX = /\[(?:[^\]]*\])?/y;
const VERB = /[\xc2-\xf4][\x80-\xbf]{1,3}|[^]/y;

/** Go's fmt.Sprintf on byte strings. As there, a mistake in the format shows in the output: `%!d(string=a)`. */
export function sprintf(format: string, values: readonly Value[], budget: Budget): string {
  let output = "";
  let at = 0;
  let next = 0;
  let isReordered = false;
  let isIndexBad = false;

  function take(pattern: RegExp): string {
    pattern.lastIndex = at;
    const text = pattern.exec(format)?.[0] ?? "";
    at += text.length;
    return text;
  }

  function takeIndex(): boolean {
    if (format[at] !== "[") return false;
    budget.spendSteps((format.length - at) >> 8);
    isReordered = true;
    const index = Number(/^\[(\d+)\]$/.exec(take(INDEX))?.[1]);
    if (index >= 1 && index <= values.length) next = index - 1;
    else isIndexBad = true;
    return !Number.isNaN(index);
  }

  function takeDigits(): number | undefined {
    const digits = take(DIGITS);
    // Go gives up on the rest of the format.
    if (Number(digits.slice(0, -1)) > MAX_WIDTH) at = format.length;
    return digits === "" ? undefined : Number(digits);
  }

  function takeStar(lowest: number, complaint: string): number | undefined {
    at++;
    const value = next < values.length ? values[next++] : undefined;
    if (typeof value === "bigint" && value >= lowest && value <= MAX_WIDTH) return Number(value);
    output += complaint;
    return undefined;
  }

  function takeDirective(): FormatVerb {
    const flags = take(FLAGS);
    let isAfterIndex = takeIndex();
    let width: number | undefined;
    let precision: number | undefined;
    if (format[at] === "*") {
      width = takeStar(-MAX_WIDTH, "%!(BADWIDTH)");
      isAfterIndex = false;
    } else {
      width = takeDigits();
      if (isAfterIndex && width !== undefined) isIndexBad = true;
    }
    if (format[at] === "." && at + 1 < format.length) {
      at++;
      if (isAfterIndex) isIndexBad = true;
      isAfterIndex = takeIndex() && format[at] !== "*";
      precision = format[at] === "*" ? takeStar(0, "%!(BADPREC)") : (takeDigits() ?? 0);
    }
    if (!isAfterIndex) takeIndex();
    const verb = take(VERB);
    const left = flags.includes("-") || (width ?? 0) < 0;
    return {
      verb,
      width: Math.abs(width ?? 0),
      precision,
      left,
      zero: flags.includes("0") && !left,
      plus: flags.includes("+") && verb !== "v",
      space: flags.includes(" "),
      sharp: flags.includes("#") && verb !== "v",
      goSyntax: flags.includes("#") && verb === "v",
    };
  }

  for (let percent = format.indexOf("%"); percent >= 0; percent = format.indexOf("%", at)) {
    budget.spendSteps(DIRECTIVE_STEPS);
    output += format.slice(at, percent);
    at = percent + 1;
    isIndexBad = false;
    const directive = takeDirective();
    const { verb } = directive;
    if (verb === "") output += "%!(NOVERB)";
    else if (verb === "%") output += "%";
    else if (isIndexBad) output += `%!${verb}(BADINDEX)`;
    else if (next >= values.length) output += `%!${verb}(MISSING)`;
    else output += formatValue(values[next++] ?? null, directive, budget);
  }
  output += format.slice(at);
  if (isReordered || next >= values.length) return output;
  const extra = values
    .slice(next)
    .map((value) => (value === null ? "<nil>" : `${typeName(value)}=${show(value, budget)}`));
  return `${output}%!(EXTRA ${extra.join(", ")})`;
}
