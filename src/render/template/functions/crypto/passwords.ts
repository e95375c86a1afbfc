import { isUtf8 } from "node:buffer";
import { createCipheriv, createDecipheriv, createHmac, scryptSync } from "node:crypto";
import { TemplateError } from "../../budget.ts";
import { define, type Reuse } from "../../callable.ts";
import { reusableText } from "../../draws.ts";
import { decode } from "../../values.ts";
import { type Chance, ofChance } from "../chance.ts";
import { decodeBase64, toBytes } from "../encodings.ts";
import type { FunctionFamily } from "../family.ts";
import { libraries } from "../libraries.ts";

/** These hashes are slow on purpose, and hold up the process while they run. */
const SLOW_HASH_STEPS = 50_000;
const BCRYPT_PREFIX = "$2a$10$";
const BLOCK = 16;

/** Sprig returns its complaints as the hash, which would be deployed as a password. */
function bcrypt(password: string, { budget, bytes, probe }: Chance): string {
  if (password.length > 72) throw new TemplateError("the password is longer than 72 bytes");
  if (!isUtf8(toBytes(password))) throw new TemplateError("the password is not UTF-8 text");
  budget.spendSteps(SLOW_HASH_STEPS);
  if (probe) return BCRYPT_PREFIX + bytes(42).toString("base64").replaceAll("+", ".").slice(0, 53);
  const { encodeBase64, hashSync } = libraries.bcrypt();
  return hashSync(decode(password), BCRYPT_PREFIX + encodeBase64(bytes(16), 16));
}

function aesKey(password: string): Buffer {
  return toBytes(password.slice(0, 32).padEnd(32, "\0"));
}

/** The patterns and character classes of the Master Password algorithm, in its order. */
const SCOPE = "com.lyndir.masterpassword";
const LONG_WORDS = [
  "Cvcv Cvcv Cvcv",
  "Cvcc Cvcv Cvcv",
  "Cvcv Cvcc Cvcv",
  "Cvcv Cvcv Cvcc",
  "Cvcc Cvcc Cvcv",
  "Cvcv Cvcc Cvcc",
  "Cvcc Cvcv Cvcc",
];
const patterns: ReadonlyMap<string, readonly string[]> = new Map([
  ["maximum", [`ano${"x".repeat(17)}`, `a${"x".repeat(17)}no`]],
  ["long", LONG_WORDS.flatMap((words) => [1, 2, 3].map((at) => words.split(" ").toSpliced(at, 0, "no").join("")))],
  ["medium", ["CvcnoCvc", "CvcCvcno"]],
  ["short", ["Cvcn"]],
  ["basic", ["aaanaaan", "aannaaan", "aaannaaa"]],
  ["pin", ["nnnn"]],
]);
const CONSONANTS = "bcdfghjklmnpqrstvwxyz";
const LETTERS = `AEIOUaeiou${CONSONANTS.toUpperCase()}${CONSONANTS}`;
const classes: Readonly<Record<string, string>> = {
  C: CONSONANTS.toUpperCase(),
  c: CONSONANTS,
  v: "aeiou",
  a: LETTERS,
  n: "0123456789",
  o: "@&%?,=[]_:-+*$#!'^~;()/.",
  x: `${LETTERS}0123456789!@#$%^&*()`,
};

function uint32(number: number | bigint): Buffer {
  return Buffer.from(BigInt.asUintN(32, BigInt(number)).toString(16).padStart(8, "0"), "hex");
}

function scoped(name: string): Buffer {
  return Buffer.concat([toBytes(SCOPE), uint32(name.length), toBytes(name)]);
}

/** For `bcrypt` and `htpasswd`, whose last argument is the password. */
const HASH: Reuse<string[]> = {
  partsOf: (result) =>
    typeof result === "string"
      ? [{ text: result.slice(-60), pattern: String.raw`\$2[aby]\$\d\d\$[./A-Za-z\d]{53}` }]
      : [],
  restore([hash], args, { budget }) {
    budget.spendSteps(SLOW_HASH_STEPS);
    // The cost is part of the hash, and a cluster could name one that takes days.
    const isSame = hash?.startsWith(BCRYPT_PREFIX) && libraries.bcrypt().compareSync(decode(args.at(-1) ?? ""), hash);
    return isSame ? [...args.slice(0, -1), hash].join(":") : undefined;
  },
};

const CIPHERTEXT: Reuse<[string, string]> = {
  ...reusableText(() => String.raw`[A-Za-z\d+/]{43,}=*`),
  restore: ([sealed], [password, text]) =>
    sealed && decrypted(password, Buffer.from(sealed, "base64")) === text ? sealed : undefined,
};

function decrypted(password: string, sealed: Buffer): string | undefined {
  try {
    const cipher = createDecipheriv("aes-256-cbc", aesKey(password), sealed.subarray(0, BLOCK));
    return Buffer.concat([cipher.update(sealed.subarray(BLOCK)), cipher.final()]).toString("latin1");
  } catch {
    return undefined;
  }
}

export const passwordFunctions: FunctionFamily = {
  bcrypt: ofChance(["string"], HASH, ([password], chance) => bcrypt(password, chance)),
  htpasswd: ofChance(["string", "string"], HASH, ([user, password], chance) => {
    if (user.includes(":")) throw new TemplateError("the user name has a colon");
    return `${user}:${bcrypt(password, chance)}`;
  }),
  derivePassword: define(
    ["int", "string", "string", "string", "string"],
    ([counter, type, password, user, site], { budget }) => {
      const choices = patterns.get(type);
      if (!choices) throw new TemplateError(`the password type is not one of ${[...patterns.keys()].join(", ")}`);
      budget.spendSteps(2 * SLOW_HASH_STEPS);
      const key = scryptSync(toBytes(password), scoped(user), 64, { N: 32768, r: 8, p: 2, maxmem: 64 * 2 ** 20 });
      const seed = createHmac("sha256", key).update(scoped(site)).update(uint32(counter)).digest();
      const choose = (options: ArrayLike<string>, at: number): string =>
        options[seed.readUInt8(at) % options.length] ?? "";
      return Array.from(choose(choices, 0), (name, at) => choose(classes[name] ?? "", at + 1)).join("");
    },
  ),
  encryptAES: ofChance(["string", "string"], CIPHERTEXT, ([password, text], { budget, bytes }) => {
    if (text === "") return "";
    budget.spendSteps(50);
    const vector = bytes(BLOCK);
    const cipher = createCipheriv("aes-256-cbc", aesKey(password), vector);
    return Buffer.concat([vector, cipher.update(toBytes(text)), cipher.final()]).toString("base64");
  }),
  decryptAES: define(["string", "string"], ([password, text], { budget }) => {
    if (text === "") return "";
    budget.spendSteps(50);
    const plain = decrypted(password, decodeBase64(text, "the encrypted text"));
    if (plain === undefined) throw new TemplateError("the password is wrong or the encrypted text is damaged");
    return plain;
  }),
};
