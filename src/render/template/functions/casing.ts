import { type Callable, define } from "../callable.ts";
import { decode, encode, isAscii } from "../values.ts";
import type { FunctionFamily } from "./family.ts";

/** Go maps one character to one, and without regard to its neighbours: ß stays ß, and a last Σ becomes σ. */
function mapCase(text: string, method: "toUpperCase" | "toLowerCase"): string {
  if (isAscii(text)) return text[method]();
  return Array.from(text, (rune) => (rune[method]().length === rune.length ? rune[method]() : rune)).join("");
}

const upper = (text: string): string => mapCase(text, "toUpperCase");
const lower = (text: string): string => mapCase(text, "toLowerCase");

/** An acronym gives its last capital to a word that follows: HTTP, Server. */
const WORD =
  /(?<gap>[-_\s]+)|(?<punctuation>\p{P}+)|(?<number>\p{N}+)|(?<small>\p{Ll}+)|\p{Lu}\p{Ll}+|\p{Lu}+(?!\p{Ll})|[^\s\p{P}\p{N}\p{Ll}\p{Lu}]+/gu;

/** A number ends the word before it (http2_x), unless small letters follow, which it then leads (http_2xx). */
function joinWords(text: string, connector: string): string {
  const words = [...text.matchAll(WORD)];
  let result = "";
  let state: "boundary" | "word" | "numbered" = "boundary";
  for (const [index, { 0: word, groups = {} }] of words.entries()) {
    if (groups.gap || groups.punctuation) {
      result += groups.gap ? connector.repeat(word.length) : word;
      state = "boundary";
    } else if (state === "numbered" && (groups.small || groups.number)) {
      result += word;
    } else {
      const endsWord = groups.number && !words[index + 1]?.groups?.small;
      result += (state === "boundary" || endsWord ? "" : connector) + lower(word);
      state = groups.number ? "numbered" : "word";
    }
  }
  return result;
}

/** Of the connectors between two words, one is dropped. Those at either end stay. */
function pascalCase(text: string): string {
  return text.replace(/([-_\s]*)([^-_\s]*)/gu, (whole, gap: string, word: string, at: number) => {
    const capitalised = word.replace(/^\p{Lu}+/u, lower).replace(/^./u, upper);
    return word ? (at === 0 ? gap : gap.slice(0, -1)) + capitalised : whole;
  });
}

function onText(change: (text: string) => string, stepsPerByte = 1): Callable {
  return define(["string"], ([text], { budget }) => {
    budget.spendSteps(text.length * (isAscii(text) ? stepsPerByte : 1));
    return encode(change(decode(text)));
  });
}

export const caseFunctions: FunctionFamily = {
  upper: onText(upper, 0),
  lower: onText(lower, 0),
  title: onText((text) => text.replace(/(?<=^|\s|[^\w\P{ASCII}])\p{Ll}/gu, upper)),
  untitle: onText((text) => text.replace(/(?<=^|\s)\S/gu, lower)),
  swapcase: onText((text) => text.replace(/\p{L}/gu, (rune) => (lower(rune) === rune ? upper(rune) : lower(rune)))),
  camelcase: onText(pascalCase),
  snakecase: onText((text) => joinWords(text, "_")),
  kebabcase: onText((text) => joinWords(text, "-")),
};
