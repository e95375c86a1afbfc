/** Writes certificates with the fields that Sprig gives them. */
import { isUtf8 } from "node:buffer";
import { createHash, createPublicKey, type KeyObject, sign, X509Certificate } from "node:crypto";
import { isIPv4, isIPv6 } from "node:net";
import { TemplateError } from "../../budget.ts";
import { isAscii, type Value } from "../../values.ts";
import type { Chance } from "../chance.ts";
import { toBytes } from "../encodings.ts";

/** Enough DER for a certificate. Node reads them but cannot write one, and the libraries are asynchronous or RSA only. */
const tags = {
  boolean: 1,
  integer: 2,
  bits: 3,
  octets: 4,
  oid: 6,
  utf8: 12,
  utcTime: 23,
  generalizedTime: 24,
  sequence: 48,
  set: 49,
};

const oids = {
  commonName: "550403",
  subjectKeyId: "551d0e",
  keyUsage: "551d0f",
  alternativeNames: "551d11",
  basicConstraints: "551d13",
  authorityKeyId: "551d23",
  extendedKeyUsage: "551d25",
  serverAuth: "2b06010505070301",
  clientAuth: "2b06010505070302",
  sha256WithRsa: "2a864886f70d01010b",
  ecdsaWithSha256: "2a8648ce3d040302",
  ed25519: "2b6570",
};
const contextTags = { version: 0xa0, extensions: 0xa3, keyId: 0x80, dnsName: 0x82, ipAddress: 0x87 };
const DAY_MS = 86_400_000;

const oid = (name: keyof typeof oids): Buffer => element(tags.oid, oids[name]);
const TRUE = element(tags.boolean, "ff");

export interface Request {
  readonly commonName: string;
  readonly addresses?: readonly Value[];
  readonly dnsNames?: readonly Value[];
  readonly days: bigint;
  readonly isAuthority?: boolean;
  /** Without one, the certificate signs itself. */
  readonly issuer?: { readonly certificate: X509Certificate; readonly key: KeyObject };
}

function extension(name: keyof typeof oids, value: Buffer, critical = false): Buffer {
  return sequence(oid(name), critical ? TRUE : "", element(tags.octets, value));
}

function time(milliseconds: number): Buffer {
  const date = new Date(milliseconds);
  const year = date.getUTCFullYear();
  if (!(year >= 1950 && year <= 9999)) throw new TemplateError("the number of days is out of range");
  const text = toBytes(date.toISOString().replace(/[-:T]|\.\d+/g, ""));
  return year < 2050 ? element(tags.utcTime, text.subarray(2)) : element(tags.generalizedTime, text);
}

function address(text: Value): Buffer {
  if (typeof text === "string" && isIPv4(text))
    return element(contextTags.ipAddress, Buffer.from(text.split(".").map(Number)));
  if (typeof text !== "string" || !isIPv6(text) || text.includes("%"))
    throw new TemplateError("an IP address is not valid");
  const halves = new URL(`http://[${text}]`).hostname.slice(1, -1).split("::");
  const [head = "", tail = ""] = halves.map((half) =>
    half.replace(/\w+/g, (group) => group.padStart(4, "0")).replaceAll(":", ""),
  );
  return element(contextTags.ipAddress, head.padEnd(32 - tail.length, "0"), tail);
}

function dnsName(text: Value): Buffer {
  if (typeof text !== "string" || !isAscii(text)) throw new TemplateError("a DNS name is not an ASCII string");
  return element(contextTags.dnsName, toBytes(text));
}

function algorithmOf({ asymmetricKeyType: type }: KeyObject): { identifier: Buffer; digest: string | null } {
  if (type === "rsa") return { identifier: sequence(oid("sha256WithRsa"), "0500"), digest: "sha256" };
  if (type === "ec") return { identifier: sequence(oid("ecdsaWithSha256")), digest: "sha256" };
  if (type === "ed25519") return { identifier: sequence(oid("ed25519")), digest: null };
  throw new TemplateError("the signing key is not RSA, ECDSA or Ed25519");
}

/** The name is copied byte for byte, because verifiers compare it that way. */
function identityOf({ raw }: X509Certificate): { name: Buffer | undefined; keyId: Buffer | undefined } {
  const fields = childrenOf(childrenOf(raw)[0]).filter((field) => field[0] !== contextTags.version);
  const extensions = childrenOf(childrenOf(fields.find((field) => field[0] === contextTags.extensions))[0]);
  const keyId = extensions
    .map(childrenOf)
    .find(([id]) => id?.equals(oid("subjectKeyId")))
    ?.at(-1);
  return { name: fields[4], keyId: keyId && contentOf(contentOf(keyId)) };
}

/** Returns PEM. In a probe the signature is only of the right shape, because a real ECDSA one is random. */
export function issue(request: Request, key: KeyObject, { now, bytes, probe }: Chance): string {
  const { commonName, addresses = [], dnsNames = [], days, isAuthority, issuer } = request;
  if (!isUtf8(toBytes(commonName))) throw new TemplateError("the common name is not UTF-8 text");
  const subject = sequence(
    commonName && element(tags.set, sequence(oid("commonName"), element(tags.utf8, toBytes(commonName)))),
  );
  const publicKey = createPublicKey(key).export({ type: "spki", format: "der" });
  const parent = issuer && identityOf(issuer.certificate);
  const names = Buffer.concat([...dnsNames.map(dnsName), ...addresses.map(address)]);
  const extensions = sequence(
    // Digital signature and key encipherment, and for an authority certificate signing.
    extension("keyUsage", element(tags.bits, isAuthority ? "02a4" : "05a0"), true),
    extension("extendedKeyUsage", sequence(oid("serverAuth"), oid("clientAuth"))),
    extension("basicConstraints", sequence(isAuthority ? TRUE : ""), true),
    isAuthority ? extension("subjectKeyId", element(tags.octets, createHash("sha1").update(publicKey).digest())) : "",
    parent?.keyId ? extension("authorityKeyId", sequence(element(contextTags.keyId, parent.keyId))) : "",
    names.length > 0 ? extension("alternativeNames", sequence(names), commonName === "") : "",
  );
  const signer = issuer?.key ?? key;
  const { identifier, digest } = algorithmOf(signer);
  const body = sequence(
    element(contextTags.version, element(tags.integer, "02")),
    // The leading byte keeps the serial number positive and in its shortest form.
    element(tags.integer, "01", bytes(16)),
    identifier,
    parent?.name ?? subject,
    sequence(time(now), time(now + Number(days) * DAY_MS)),
    subject,
    publicKey,
    element(contextTags.extensions, extensions),
  );
  const signature = probe ? bytes(64) : sign(digest, body, signer);
  return new X509Certificate(sequence(body, identifier, element(tags.bits, "00", signature))).toString();
}

/** Content given as a string is hexadecimal. */
function element(tag: number, ...parts: (Buffer | string)[]): Buffer {
  const content = Buffer.concat(parts.map((part) => (typeof part === "string" ? Buffer.from(part, "hex") : part)));
  const digits: number[] = [];
  for (let rest = content.length; rest > 0; rest >>= 8) digits.unshift(rest & 0xff);
  const length = content.length < 0x80 ? [content.length] : [0x80 | digits.length, ...digits];
  return Buffer.concat([Buffer.from([tag, ...length]), content]);
}

function sequence(...parts: (Buffer | string)[]): Buffer {
  return element(tags.sequence, ...parts);
}

/** Of the first element in `bytes`. */
function contentOf(bytes: Buffer): Buffer {
  const first = bytes.readUInt8(1);
  const digits = first < 0x80 ? 0 : first & 0x7f;
  return bytes.subarray(2 + digits, 2 + digits + (digits > 0 ? bytes.readUIntBE(2, digits) : first));
}

/** Each with its tag and length. */
function childrenOf(parent: Buffer | undefined): Buffer[] {
  const children: Buffer[] = [];
  for (let rest = parent ? contentOf(parent) : Buffer.alloc(0); rest.length > 0; ) {
    const content = contentOf(rest);
    const size = content.byteOffset - rest.byteOffset + content.length;
    children.push(rest.subarray(0, size));
    rest = rest.subarray(size);
  }
  return children;
}
