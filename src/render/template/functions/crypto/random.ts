import { TemplateError } from "../../budget.ts";
import type { Callable, Reuse } from "../../callable.ts";
import { reusableText } from "../../draws.ts";
import { runesOf } from "../../escapes.ts";
import { type Chance, ofChance } from "../chance.ts";
import type { FunctionFamily } from "../family.ts";

const PRINTABLE = String.fromCharCode(...Array.from({ length: 95 }, (_, index) => 32 + index));
/** Against a range this wide, taking a remainder favours nothing measurably. */
const DRAW_BYTES = 6;

function draw(count: number, { budget, bytes }: Chance): number[] {
  budget.spendSteps(20 + count);
  const pool = bytes(count * DRAW_BYTES);
  return Array.from({ length: count }, (_, index) => pool.readUIntBE(index * DRAW_BYTES, DRAW_BYTES));
}

function sameLength<A>(character: string): Reuse<A> {
  return reusableText(({ length }) => `${character}{${length}}`);
}

const INTEGER: Reuse<[bigint, bigint]> = {
  partsOf: (result) => (typeof result === "bigint" ? [{ text: String(result), pattern: String.raw`-?\d+` }] : []),
  restore: ([text], [low, high]) => (text && BigInt(text) >= low && BigInt(text) < high ? BigInt(text) : undefined),
};

const SHUFFLED: Reuse<[string]> = {
  ...sameLength("."),
  restore: ([text], [letters]) =>
    text?.split("").sort().join("") === letters.split("").sort().join("") ? text : undefined,
};

function randomText(allowed: RegExp): Callable {
  const alphabet = PRINTABLE.match(allowed) ?? [];
  return ofChance(["int"], sameLength(allowed.source), ([length], chance) =>
    draw(Math.max(0, Number(length)), chance)
      .map((number) => alphabet[number % alphabet.length])
      .join(""),
  );
}

export const randomFunctions: FunctionFamily = {
  randAlpha: randomText(/[A-Za-z]/g),
  randAlphaNum: randomText(/[A-Za-z\d]/g),
  randNumeric: randomText(/\d/g),
  randAscii: randomText(/./g),
  randBytes: ofChance(["int"], sameLength(String.raw`[A-Za-z\d+/=]`), ([count], { budget, bytes }) => {
    if (count < 0n) throw new TemplateError("the count is negative");
    budget.spendBytes(count);
    return bytes(Number(count)).toString("base64");
  }),
  randInt: ofChance(["int", "int"], INTEGER, ([low, high], { budget, bytes }) => {
    if (high <= low) throw new TemplateError("the maximum is not above the minimum");
    budget.spendSteps(20);
    return low + (BigInt(`0x${bytes(16).toString("hex")}`) % (high - low));
  }),
  shuffle: ofChance(["string"], SHUFFLED, ([text], chance) => {
    const all = runesOf(text, chance.budget);
    const ranked = draw(all.length, chance).map((rank, at) => ({ rank, rune: all[at] }));
    return ranked
      .sort((a, b) => a.rank - b.rank)
      .map(({ rune }) => rune)
      .join("");
  }),
  uuidv4: ofChance([], sameLength(String.raw`[a-f\d-]`), (_, { budget, bytes }) => {
    budget.spendSteps(20);
    const id = bytes(16);
    id[6] = 0x40 | (id.readUInt8(6) & 0x0f);
    id[8] = 0x80 | (id.readUInt8(8) & 0x3f);
    return id.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }),
};
