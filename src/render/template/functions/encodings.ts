import { createHash } from "node:crypto";
import { TemplateError } from "../budget.ts";
import { type Callable, define } from "../callable.ts";
import type { FunctionFamily } from "./family.ts";

const BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
const ADLER_MODULUS = 65521;

export function toBytes(text: string): Buffer {
  return Buffer.from(text, "latin1");
}

/** The bytes, or the offset of the fault. Node by itself would skip what it does not understand. */
function readBase64(given: string): Buffer | number {
  const text = given.replace(/[\r\n]/g, "");
  const end = text.search(/[^A-Za-z\d+/]|$/);
  const padding = ["", undefined, "==", "="][end % 4];
  if (text.slice(end) === padding) return Buffer.from(text, "base64");
  if (end === text.length) return end - (end % 4);
  return padding && text[end] === "="
    ? end + (text.startsWith(padding, end) ? padding.length : Number(end + 1 === text.length))
    : end;
}

export function decodeBase64(text: string, what: string): Buffer {
  const bytes = readBase64(text);
  if (typeof bytes === "number") throw new TemplateError(`${what} is not base64`);
  return bytes;
}

/** Cuts a stream of bits into groups of another width. A last, short group is filled with zeros. */
function regroup(groups: Iterable<number>, from: number, to: number): number[] {
  const result: number[] = [];
  let [held, width] = [0, 0];
  for (const group of groups) {
    held = (held << from) | group;
    for (width += from; width >= to; width -= to) result.push((held >> (width - to)) & (2 ** to - 1));
  }
  return width > 0 ? [...result, (held << (to - width)) & (2 ** to - 1)] : result;
}

function readBase32(given: string): Buffer | number {
  const text = given.replace(/[\r\n]/g, "");
  const end = text.search(/[^A-Z2-7]|$/);
  if ([1, 3, 6].includes(end % 8) || text.slice(end) !== "=".repeat(-end & 7))
    return end === text.length ? end - (end % 8) : end;
  const digits = Array.from(text.slice(0, end), (digit) => BASE32.indexOf(digit));
  return Buffer.from(regroup(digits, 5, 8)).subarray(0, Math.floor((end * 5) / 8));
}

export function decodeBase32(text: string, what: string): Buffer {
  const bytes = readBase32(text);
  if (typeof bytes === "number") throw new TemplateError(`${what} is not base32`);
  return bytes;
}

const stepsPerByte = { base32: 1 / 2, base64: 1 / 128 };

/** Sprig returns the complaint in place of the result. */
function decoder(name: keyof typeof stepsPerByte, read: (text: string) => Buffer | number): Callable {
  return define(["string"], ([text], { budget }) => {
    budget.spendSteps(text.length * stepsPerByte[name]);
    const bytes = read(text);
    return typeof bytes === "number" ? `illegal ${name} data at input byte ${bytes}` : bytes.toString("latin1");
  });
}

function checksum(algorithm: string): Callable {
  return define(["string"], ([text]) => createHash(algorithm).update(text, "latin1").digest("hex"));
}

export const encodingFunctions: FunctionFamily = {
  b64enc: define(["string"], ([text]) => toBytes(text).toString("base64")),
  b64dec: decoder("base64", readBase64),
  b32enc: define(["string"], ([text], { budget }) => {
    budget.spendSteps(text.length * stepsPerByte.base32);
    const digits = regroup(toBytes(text), 8, 5).map((digit) => BASE32[digit]);
    return digits.join("") + "=".repeat(-digits.length & 7);
  }),
  b32dec: decoder("base32", readBase32),
  sha1sum: checksum("sha1"),
  sha256sum: checksum("sha256"),
  sha512sum: checksum("sha512"),
  adler32sum: define(["string"], ([text], { budget }) => {
    budget.spendSteps(text.length / 32);
    let [low, high] = [1, 0];
    for (const byte of toBytes(text)) {
      low = (low + byte) % ADLER_MODULUS;
      high = (high + low) % ADLER_MODULUS;
    }
    return String(high * 2 ** 16 + low);
  }),
};
