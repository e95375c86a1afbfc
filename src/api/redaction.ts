/** Takes the values that came from Secrets out of messages and objects, and leaves the rest readable. */
import { isUtf8 } from "node:buffer";
import { isMapping } from "./json.ts";

/** The values to withhold, or all of them where it is not known which came from a Secret. */
export type Secrecy = readonly string[] | "all";

export const MASK = "***";

/** Programs cut, wrap and escape what they quote, so this much of a value is enough to be withheld. */
const FRAGMENT = 8;
const WORD_CHARACTER = /[\w+/=-]/;
/** A checksum of a weak password gives it away. */
const CHECKSUM = /\b[a-f\d]{40,}\b/g;

export function joinSecrecy(a: Secrecy, b: Secrecy): Secrecy {
  return a === "all" || b === "all" ? "all" : [...a, ...b];
}

/** Every string and number inside. */
export function valuesIn(value: unknown): string[] {
  if (typeof value === "string" || typeof value === "number") return value === "" ? [] : [String(value)];
  return Array.isArray(value) || isMapping(value) ? Object.values(value).flatMap(valuesIn) : [];
}

/** With what each stands for if it is base64, as the `data` of a Secret is. */
export function secretValuesIn(value: unknown): string[] {
  return valuesIn(value).flatMap((text) => {
    const bytes = Buffer.from(text, "base64");
    return bytes.toString("base64") === text && isUtf8(bytes) ? [text, bytes.toString()] : [text];
  });
}

/** For what another program has said. A word that holds a piece of a value is withheld whole. */
export function redactMessage(message: string, secrets: readonly string[]): string {
  if (secrets.length === 0) return message;
  const forms = secrets.flatMap(formsOf);
  const text = lowered(message);
  const hidden = new Uint8Array(text.length);
  const pieces = new Map<string, number[]>();
  for (let at = 0; at + FRAGMENT <= text.length; at++) {
    const piece = text.slice(at, at + FRAGMENT);
    if (!pieces.get(piece)?.push(at)) pieces.set(piece, [at]);
  }
  for (const form of forms) {
    if (form.length < FRAGMENT) hideWhole(text, form, hidden);
    for (let at = 0; at + FRAGMENT <= form.length; at++) {
      const piece = form.slice(at, at + FRAGMENT);
      for (const start of pieces.get(piece) ?? []) hidden.fill(1, start, start + FRAGMENT);
      pieces.delete(piece);
    }
  }
  return withMasks(message, hidden);
}

/** For the fields of objects, which hold a value whole or line by line. */
export function redactor(secrets: readonly string[]): (field: string) => string {
  const lines = secrets.flatMap((secret) => secret.split("\n").map((line) => line.trim()));
  const forms = [...new Set([...secrets, ...lines.filter(({ length }) => length >= FRAGMENT)].flatMap(formsOf))];
  return (field) => {
    if (forms.length === 0) return field;
    const text = lowered(field);
    const hidden = new Uint8Array(text.length);
    for (const form of forms) hideWhole(text, form, hidden);
    return withMasks(field, hidden).replace(CHECKSUM, (sum, at: number, all: string) =>
      all[at - 1] === ":" && all.includes("@sha") ? sum : MASK,
    );
  };
}

/** Inside a longer text in base64, a value takes one of three forms, by where it starts. */
function formsOf(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const inner = [0, 1, 2].map((skip) =>
    bytes.toString("base64", skip, skip + 3 * Math.floor((bytes.length - skip) / 3)),
  );
  const escaped = [JSON.stringify(secret).slice(1, -1), new URLSearchParams({ "": secret }).toString().slice(1)];
  const forms = [secret.trim(), ...escaped, bytes.toString("base64"), ...inner.filter(({ length }) => length >= 4)];
  return [...new Set(forms.filter(Boolean).map(lowered))];
}

/** Only ASCII, so that positions stay what they were. */
function lowered(text: string): string {
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/** A value as short as "1" or "db" counts only where it stands alone. */
function hideWhole(text: string, form: string, hidden: Uint8Array): void {
  for (let at = text.indexOf(form); at !== -1; at = text.indexOf(form, at + form.length)) {
    const isInWord = /\w/.test((text[at - 1] ?? "") + (text[at + form.length] ?? ""));
    if (form.length >= 4 || !isInWord) hidden.fill(1, at, at + form.length);
  }
}

function withMasks(text: string, hidden: Uint8Array): string {
  let result = "";
  let from = 0;
  for (let start = hidden.indexOf(1); start !== -1; start = hidden.indexOf(1, from)) {
    let end = start;
    while (start > from && WORD_CHARACTER.test(text[start - 1] ?? "")) start--;
    while (end < text.length && (hidden[end] || WORD_CHARACTER.test(text[end] ?? ""))) end++;
    result += text.slice(from, start) + MASK;
    from = end;
  }
  return result + text.slice(from);
}
