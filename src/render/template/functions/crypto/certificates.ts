import { createPrivateKey, generateKeyPairSync, type KeyObject, randomBytes, X509Certificate } from "node:crypto";
import { TemplateError } from "../../budget.ts";
import { type Arguments, type Callable, define, type Kind, type Part, type Reuse } from "../../callable.ts";
import { Opaque, type Value, type ValueMap, wrongType } from "../../values.ts";
import { type Chance, ofChance } from "../chance.ts";
import { decodeBase64 } from "../encodings.ts";
import type { FunctionFamily } from "../family.ts";
import { issue, type Request } from "./x509.ts";

/** Finding primes holds up the process, so a run may do it only a few times. */
const keySteps = { rsa4096: 300_000, rsa2048: 60_000, ecdsa: 2000, ed25519: 2000 };
const CERTIFICATE_STEPS = 5000;
/** PKCS #8, up to the 32 bytes of the key. */
const ED25519_HEADER = Buffer.from("302e020100300506032b657004220420", "hex");

class Certificate extends Opaque {
  readonly typeName = "sprig.certificate";
  readonly kind = "struct";

  /** The key is unknown for a certificate that was found in a cluster without it. */
  constructor(
    readonly cert: string,
    readonly knownKey: string | undefined,
  ) {
    super();
  }

  get key(): string {
    if (this.knownKey === undefined) throw new TemplateError("the key of the deployed certificate was never deployed");
    return this.knownKey;
  }

  toString(): string {
    return `{${this.cert} ${this.key}}`;
  }

  toValue(): ValueMap {
    return new Map(Object.entries({ Cert: this.cert, Key: this.key }));
  }

  override field(name: string): Value | undefined {
    return name === "Cert" ? this.cert : this.toValue().get(name);
  }
}

/** Any 32 bytes are an Ed25519 key, so one stands in for every type in a probe. */
function generateKey(type: keyof typeof keySteps, { budget, bytes, probe }: Chance): KeyObject {
  budget.spendSteps(keySteps[type]);
  if (probe || type === "ed25519")
    return createPrivateKey({ key: Buffer.concat([ED25519_HEADER, bytes(32)]), format: "der", type: "pkcs8" });
  if (type === "ecdsa") return generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey;
  return generateKeyPairSync("rsa", { modulusLength: type === "rsa4096" ? 4096 : 2048 }).privateKey;
}

function writeKey(key: KeyObject): string {
  const type = key.asymmetricKeyType === "rsa" ? "pkcs1" : key.asymmetricKeyType === "ec" ? "sec1" : "pkcs8";
  return key.export({ type, format: "pem" }).toString();
}

function readKey(pem: string): KeyObject {
  try {
    return createPrivateKey(pem);
  } catch {
    throw new TemplateError("the private key is not unencrypted PEM");
  }
}

function readCertificate(pem: string): X509Certificate {
  try {
    return new X509Certificate(pem);
  } catch {
    throw new TemplateError("the certificate is not valid PEM");
  }
}

function issuerOf(authority: Value): Request["issuer"] {
  if (!(authority instanceof Certificate)) throw wrongType("a certificate", authority);
  const [certificate, key] = [readCertificate(authority.cert), readKey(authority.key)];
  if (!certificate.checkPrivateKey(key)) throw new TemplateError("the authority's key does not match its certificate");
  return { certificate, key };
}

/** What a template asks for. `key` is the certificate's own, in PEM. */
interface Order extends Omit<Request, "issuer"> {
  readonly authority?: Value;
  readonly key?: string;
}

function certify({ authority, key: pem, ...request }: Order, chance: Chance): Certificate {
  const issuer = authority === undefined ? undefined : issuerOf(authority);
  chance.budget.spendSteps(
    CERTIFICATE_STEPS + 10 * ((request.addresses?.length ?? 0) + (request.dnsNames?.length ?? 0)),
  );
  const key = pem === undefined ? generateKey("rsa2048", chance) : readKey(pem);
  return new Certificate(issue({ ...request, issuer }, key, chance), writeKey(key));
}

function fulfils(pem: string, { authority, key, ...request }: Order, chance: Chance): boolean {
  const found = readCertificate(pem);
  const model = readCertificate(certify(request, { ...chance, probe: true }).cert);
  const termsOf = (each: X509Certificate): string =>
    [each.subject, each.subjectAltName, each.ca, Date.parse(each.validTo) - Date.parse(each.validFrom)].join();
  const signer = authority instanceof Certificate ? readCertificate(authority.cert) : found;
  return (
    termsOf(found) === termsOf(model) && found.verify(signer.publicKey) && (!key || found.checkPrivateKey(readKey(key)))
  );
}

function pemPart(label: string, text: string): Part {
  return { text, pattern: String.raw`-----BEGIN [A-Z ]*${label}-----[^-]+-----END [A-Z ]*${label}-----` };
}

/** A block that was found inside a larger text may be indented, or have its line breaks escaped. */
function tidied(pem: string): string {
  return `${pem.trim().replace(/\s*(\n|\\n)\s*/g, "\n")}\n`;
}

/** A certificate that no longer says what the template asks for is issued again, for the key that it had. */
function certifying<const P extends readonly Kind[]>(params: P, orderOf: (args: Arguments<P>) => Order): Callable {
  const reuse: Reuse<Arguments<P>> = {
    partsOf: (result) =>
      result instanceof Certificate
        ? [pemPart("CERTIFICATE", result.cert), pemPart("PRIVATE KEY", result.knownKey ?? "")]
        : [],
    restore([cert, key], args, context) {
      const asked = orderOf(args);
      const order = { ...asked, key: asked.key ?? (key && tidied(key)) };
      const chance = { ...context, bytes: randomBytes };
      if (!cert || !fulfils(tidied(cert), order, chance)) return certify(order, chance);
      return new Certificate(tidied(cert), order.key && writeKey(readKey(order.key)));
    },
  };
  return ofChance(params, reuse, (args, chance) => certify(orderOf(args), chance));
}

const KEY_TYPES: Readonly<Record<string, string>> = { "": "rsa", ecdsa: "ec" };

const PRIVATE_KEY: Reuse<[string]> = {
  partsOf: (result) => (typeof result === "string" ? [pemPart("PRIVATE KEY", result)] : []),
  restore([pem = ""], [type]) {
    if (readKey(tidied(pem)).asymmetricKeyType === (KEY_TYPES[type] ?? type)) return tidied(pem);
    throw new TemplateError("the deployed key is of another type");
  },
};

const LEAF = ["string", "list", "list", "int"] as const;

export const certificateFunctions: FunctionFamily = {
  genPrivateKey: ofChance(["string"], PRIVATE_KEY, ([type], chance) => {
    if (type === "" || type === "rsa") return writeKey(generateKey("rsa4096", chance));
    if (type === "ecdsa" || type === "ed25519") return writeKey(generateKey(type, chance));
    throw new TemplateError("the key type is not one of rsa, ecdsa, ed25519");
  }),
  buildCustomCert: define(["string", "string"], ([encodedCert, encodedKey], { budget }) => {
    budget.spendSteps(CERTIFICATE_STEPS);
    const cert = decodeBase64(encodedCert, "the certificate").toString("latin1");
    const key = decodeBase64(encodedKey, "the private key").toString("latin1");
    readCertificate(cert);
    readKey(key);
    return new Certificate(cert, key);
  }),
  genCA: certifying(["string", "int"], ([commonName, days]) => ({ commonName, days, isAuthority: true })),
  genCAWithKey: certifying(["string", "int", "string"], ([commonName, days, key]) => ({
    commonName,
    days,
    key,
    isAuthority: true,
  })),
  genSelfSignedCert: certifying(LEAF, leaf),
  genSelfSignedCertWithKey: certifying([...LEAF, "string"], (args) => ({ ...leaf(args), key: args[4] })),
  genSignedCert: certifying([...LEAF, "any"], (args) => ({ ...leaf(args), authority: args[4] })),
  genSignedCertWithKey: certifying([...LEAF, "any", "string"], (args) => ({
    ...leaf(args),
    authority: args[4],
    key: args[5],
  })),
};

function leaf([commonName, addresses, dnsNames, days]: [...Arguments<typeof LEAF>, ...Value[]]): Order {
  return { commonName, addresses, dnsNames, days };
}
