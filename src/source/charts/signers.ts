/** Who has to have signed: the holder of a key, or an identity that Sigstore vouches for. */
import { createHash, createPublicKey, type KeyObject, verify, X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { TrustMaterial } from "@sigstore/verify";
import { z } from "zod";
import { messageOf, ReconcileError } from "../../api/failure.ts";
import { parseJson } from "../../api/json.ts";
import type { StringMap } from "../../api/object.ts";
import { decodeText } from "../../api/text.ts";
import { withScratch } from "../../runtime/scratch.ts";

export interface Signature {
  /** What it vouches for. */
  readonly digests: readonly string[];
  /** The bytes that were signed. */
  readonly message: Buffer;
  readonly value: Buffer;
  /** As a Sigstore bundle in JSON, with the artifact that this is about if it does not hold it. */
  readonly bundle: () => unknown;
  readonly artifact?: Buffer;
}

/** Rejects with the reason why it is not theirs. */
export type Signer = (signature: Signature) => Promise<void>;

export interface Identity {
  readonly issuer: string;
  readonly subject: string;
}

const base64 = z.string().transform((text) => Buffer.from(text, "base64"));

const dsseBundle = z.object({
  dsseEnvelope: z.object({
    payloadType: z.literal("application/vnd.in-toto+json"),
    payload: base64,
    signatures: z.tuple([z.object({ sig: base64 })]),
  }),
});

const logReceipt = z.object({
  SignedEntryTimestamp: z.string(),
  Payload: z.object({ body: z.string(), integratedTime: z.int(), logIndex: z.int(), logID: z.string() }),
});

export function envelopeIn(bundle: unknown): (Pick<Signature, "message" | "value"> & { payload: Buffer }) | undefined {
  const envelope = dsseBundle.safeParse(bundle).data?.dsseEnvelope;
  if (!envelope) return undefined;
  const { payloadType: type, payload, signatures } = envelope;
  const message = Buffer.concat([Buffer.from(`DSSEv1 ${type.length} ${type} ${payload.length} `), payload]);
  return { payload, message, value: signatures[0].sig };
}

export function keyHolder(pem: Buffer, secret: string): Signer {
  let key: KeyObject;
  try {
    key = createPublicKey(decodeText(pem, secret));
  } catch {
    throw new ReconcileError("SourceInvalid", `${secret} has no PEM public key under "cosign.pub"`);
  }
  const hashes = key.asymmetricKeyType === "ed25519" ? [null] : ["sha256", "sha384", "sha512"];
  return async ({ message, value }) => {
    if (!hashes.some((hash) => verify(hash, message, key, value)))
      throw new Error("it is signed, but not with this key");
  };
}

/** The patterns are not anchored, as in Cosign. */
export function holderOf(identities: readonly Identity[], trustedRoot: () => Promise<TrustMaterial>): Signer {
  return async ({ bundle, artifact }) => {
    const [{ bundleFromJSON }, { toSignedEntity, Verifier }, { RE2JS }] = await Promise.all([
      import("@sigstore/bundle"),
      import("@sigstore/verify"),
      import("re2js"),
    ]);
    const matches = (pattern: string, text = ""): boolean => {
      try {
        return RE2JS.compile(pattern).matcher(text).find();
      } catch (error) {
        throw new ReconcileError("InvalidSpec", `matchOIDCIdentity: ${messageOf(error)}`);
      }
    };
    const entity = toSignedEntity(bundleFromJSON(bundle()), artifact);
    if (entity.key.$case !== "certificate") throw new Error("it is signed with a key, and not by an identity");
    const { subjectAlternativeName: subject, extensions } =
      new Verifier(await trustedRoot()).verify(entity).identity ?? {};
    if (identities.some((each) => matches(each.issuer, extensions?.issuer) && matches(each.subject, subject))) return;
    throw new Error(`it is signed by ${subject} of ${extensions?.issuer}, which matchOIDCIdentity does not list`);
  };
}

/** From a `trusted_root.json`, or else from Sigstore's public instance. */
export async function loadTrustedRoot(path: string | undefined, timeout: number): Promise<TrustMaterial> {
  const [{ toTrustMaterial }, { TrustedRoot }] = await Promise.all([
    import("@sigstore/verify"),
    import("@sigstore/protobuf-specs"),
  ]);
  try {
    if (path) return toTrustMaterial(TrustedRoot.fromJSON(JSON.parse(decodeText(await readFile(path), path))));
    const { getTrustedRoot } = await import("@sigstore/tuf");
    return toTrustMaterial(await withScratch((cachePath) => getTrustedRoot({ cachePath, timeout })));
  } catch (error) {
    const origin = path ?? "the public instance; --sigstore-trusted-root takes a file";
    throw new ReconcileError(
      "SourceUnavailable",
      `Sigstore's trusted root cannot be had from ${origin}: ${messageOf(error)}`,
    );
  }
}

/** Cosign's older format has the same facts in annotations. */
export function bundleOfSimpleSigning(payload: Buffer, signature: Buffer, annotations: StringMap): unknown {
  const { "dev.sigstore.cosign/certificate": certificate, "dev.sigstore.cosign/bundle": logged = "" } = annotations;
  if (!certificate) throw new Error("it is signed with a key, and not by an identity");
  const receipt = logReceipt.safeParse(parseJson(Buffer.from(logged))).data;
  if (!receipt) throw new Error("its signature is in no transparency log");
  const { body, integratedTime, logIndex, logID } = receipt.Payload;
  const entry = {
    logIndex: String(logIndex),
    logId: { keyId: Buffer.from(logID, "hex").toString("base64") },
    kindVersion: { kind: "hashedrekord", version: "0.0.1" },
    integratedTime: String(integratedTime),
    inclusionPromise: { signedEntryTimestamp: receipt.SignedEntryTimestamp },
    canonicalizedBody: body,
  };
  return {
    mediaType: "application/vnd.dev.sigstore.bundle+json;version=0.1",
    verificationMaterial: {
      x509CertificateChain: { certificates: [{ rawBytes: new X509Certificate(certificate).raw.toString("base64") }] },
      tlogEntries: [entry],
    },
    messageSignature: {
      messageDigest: { algorithm: "SHA2_256", digest: createHash("sha256").update(payload).digest("base64") },
      signature: signature.toString("base64"),
    },
  };
}
