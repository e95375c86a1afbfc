/** Finds the Cosign signatures of a manifest in its registry, in both of Cosign's formats, and has them verified. */
import { z } from "zod";
import { messageOf, ReconcileError } from "../../api/failure.ts";
import { parseJson } from "../../api/json.ts";
import { StatusError } from "../download.ts";
import { type Layer, listLayers, listManifests, pullLayer } from "../oci.ts";
import type { Registry } from "../registry.ts";
import { bundleOfSimpleSigning, envelopeIn, type Signature, type Signer } from "./signers.ts";

const BUNDLE = /^application\/vnd\.dev\.sigstore\.bundle/;
const SIMPLE_SIGNING = "application/vnd.dev.cosign.simplesigning.v1+json";
/** An attestation by the same signer, such as a scan's report, says something else. */
const SIGNATURE_PREDICATE = "https://sigstore.dev/cosign/sign/v1";
const MAX_CANDIDATES = 50;
const MAX_SIGNATURE_BYTES = 2 ** 20;

const simpleSigning = z.object({ critical: z.object({ image: z.object({ "docker-manifest-digest": z.string() }) }) });
const statement = z.object({
  predicateType: z.literal(SIGNATURE_PREDICATE),
  subject: z.array(z.object({ digest: z.object({ sha256: z.string().optional() }) })),
});

/** Throws unless `signer` has signed exactly this digest. */
export async function verifySignature(
  registry: Registry,
  digest: string,
  signer: Signer,
  origin: string,
): Promise<void> {
  let problem = "it has no signature";
  for await (const layer of candidatesFor(registry, digest)) {
    const signature = read(layer, await pullLayer(registry, layer));
    if (!signature) continue;
    try {
      if (!signature.digests.includes(digest)) throw new Error("its signature is for other content");
      return await signer(signature);
    } catch (error) {
      if (error instanceof ReconcileError) throw error;
      problem = messageOf(error);
    }
  }
  throw new ReconcileError("SourceInvalid", `${origin} failed its signature check: ${problem}`);
}

async function* candidatesFor(registry: Registry, digest: string): AsyncGenerator<Layer> {
  const tag = digest.replace(":", "-");
  // A registry without the referrers API keeps that list under a tag.
  const referrers =
    (await listManifests(registry, `referrers/${digest}`).catch(unlessAbsent)) ??
    (await listManifests(registry, `manifests/${tag}`).catch(unlessAbsent)) ??
    [];
  let count = 0;
  for (const version of [...referrers.slice(-MAX_CANDIDATES).map((each) => each.digest), `${tag}.sig`]) {
    for (const layer of (await listLayers(registry, version).catch(unlessAbsent)) ?? []) {
      const { mediaType = "", size } = layer;
      const isSignature = (BUNDLE.test(mediaType) || mediaType === SIMPLE_SIGNING) && size <= MAX_SIGNATURE_BYTES;
      if (isSignature && count++ < 2 * MAX_CANDIDATES) yield layer;
    }
  }
}

function unlessAbsent(error: unknown): undefined {
  if (error instanceof StatusError ? [400, 404, 405, 406].includes(error.status) : isMalformed(error)) return undefined;
  throw error;
}

function isMalformed(error: unknown): boolean {
  return error instanceof ReconcileError && error.reason === "SourceInvalid";
}

function read({ mediaType, annotations = {} }: Layer, bytes: Buffer): Signature | undefined {
  const json = parseJson(bytes);
  if (mediaType === SIMPLE_SIGNING) {
    const digest = simpleSigning.safeParse(json).data?.critical.image["docker-manifest-digest"];
    const value = Buffer.from(annotations["dev.cosignproject.cosign/signature"] ?? "", "base64");
    const bundle = (): unknown => bundleOfSimpleSigning(bytes, value, annotations);
    return digest ? { digests: [digest], message: bytes, value, bundle, artifact: bytes } : undefined;
  }
  const envelope = envelopeIn(json);
  const subjects = envelope && statement.safeParse(parseJson(envelope.payload)).data?.subject;
  return (
    subjects && { ...envelope, digests: subjects.map(({ digest }) => `sha256:${digest.sha256}`), bundle: () => json }
  );
}
