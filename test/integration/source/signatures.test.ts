/** Charts in a real registry. The real cosign signs with keys, and a private Sigstore made of mocks vouches for identities. */
import { execFile } from "node:child_process";
import { createHash, generateKeyPairSync, sign, X509Certificate } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { initializeCA, initializeTLog } from "@sigstore/mock";
import { expect, test } from "vitest";
import { sha256 } from "../../../src/api/digest.ts";
import { systemClock } from "../../../src/runtime/clock.ts";
import { findPrograms } from "../../../src/sandbox/binaries.ts";
import { createScratch } from "../../../src/sandbox/scratch.ts";
import { Charts } from "../../../src/source/charts.ts";
import { Downloader } from "../../../src/source/download.ts";
import { cleanUp } from "../../support/cleanup.ts";
import { startFleet } from "../../support/fleet.ts";
import { startRegistry } from "../../support/registry.ts";
import { chart } from "../helm/stage.ts";

async function scratchDirectory() {
  const scratch = await createScratch(join(tmpdir(), "fleetwright-cosign-"));
  cleanUp(() => scratch.remove());
  return scratch.path;
}

test("a chart signed by cosign deploys, and one that is unsigned, signed by another key or swapped does not", async () => {
  const kit = { title: "Cosign", tools: { cosign: { file: "cosign", condaPackage: "cosign=3", required: true } } };
  const [fleet, registry, programs, cwd] = await Promise.all([
    startFleet({ clusters: { oslo: {} } }),
    startRegistry(),
    findPrograms(kit),
    scratchDirectory(),
  ]);
  const cosign = (...args) =>
    promisify(execFile)(programs.cosign, args, { cwd, env: { HOME: cwd, COSIGN_PASSWORD: "" } });
  const signAs = async (key, version, isBundle = true) => {
    await registry.pushChart(chart(version));
    const offline = [
      "--use-signing-config=false",
      "--tlog-upload=false",
      "--allow-http-registry",
      `--new-bundle-format=${isBundle}`,
    ];
    await cosign("sign", "--yes", `--key=${key}.key`, ...offline, `${registry.host}/charts/web:${version}`);
  };
  await Promise.all(["ours", "other"].map((key) => cosign("generate-key-pair", `--output-key-prefix=${key}`)));
  await Promise.all([
    signAs("ours", "1.0.0"),
    signAs("ours", "2.0.0", false),
    signAs("other", "3.0.0"),
    signAs("other", "4.0.0", false),
    signAs("ours", "5.0.0"),
    signAs("ours", "6.0.0"),
  ]);
  await registry.pushChart(chart("5.0.0", { "templates/more.yaml": "# swapped" }));
  await registry.retag("charts/web", "1.0.0", "6.0.0");
  await registry.pushChart(chart("7.0.0"));
  const secretRef = { namespace: fleet.namespace, name: "key" };
  await fleet.admin.apply({
    apiVersion: "v1",
    kind: "Secret",
    metadata: secretRef,
    stringData: { "cosign.pub": await readFile(join(cwd, "ours.pub"), "utf8") },
  });
  const entry = {
    repositoryURL: registry.url,
    repositoryName: "local",
    chartName: "web",
    releaseName: "web",
    releaseNamespace: fleet.target,
    registryCredentialsConfig: { plainHTTP: true },
    signatureVerification: { provider: "PublicKey", secretRef },
  };
  const ask = (chartVersion) => fleet.applyProfile("web", { helmCharts: [{ ...entry, chartVersion }] });
  const deployed = async () => (await fleet.cluster("oslo").get("ConfigMap", "web")).data.version;

  for (const version of ["1.0.0", "2.0.0"]) {
    await ask(version);
    await fleet.ready("web");
    expect(await deployed()).toBe(version);
  }
  const refusals = {
    "3.0.0": "not with this key",
    "4.0.0": "not with this key",
    "5.0.0": "has no signature",
    "6.0.0": "a package of version 1.0.0",
    "7.0.0": "has no signature",
  };
  for (const [version, cause] of Object.entries(refusals)) {
    await ask(version);
    expect((await fleet.reason("web", "SourceUnavailable")).message).toContain(cause);
  }
  expect(await deployed()).toBe("2.0.0");
});

const ISSUER = "https://issuer.example.com";
const SUBJECT = "https://ci.example.com/org/charts/release";
const newPair = () => generateKeyPairSync("ec", { namedCurve: "P-256" });
const base64 = (data) => Buffer.from(data).toString("base64");

/** Gives receipts as in RFC 6962. Those of the mock's own log do not parse. */
function certificateLog() {
  const keys = newPair();
  const publicKey = keys.publicKey.export({ type: "spki", format: "der" });
  const number = (value, size) => Buffer.from(value.toString(16).padStart(2 * size, "0"), "hex");
  const sized = (bytes, size) => Buffer.concat([number(bytes.length, size), bytes]);
  const log = async (raw, issuerId) => {
    // Both the certificate and its signed part begin with four bytes, of which two are a length.
    const der = Buffer.from(raw);
    const signedPart = der.subarray(4, 8 + der.readUInt16BE(6));
    const [time, none] = [number(Date.now(), 8), number(0, 2)];
    const entry = Buffer.concat([none, time, number(1, 2), Buffer.from(issuerId), sized(signedPart, 3), none]);
    const signature = sized(sign("sha256", entry, keys.privateKey), 2);
    const id = createHash("sha256").update(publicKey).digest();
    return sized(Buffer.concat([number(0, 1), id, time, none, number(0x0403, 2), signature]), 2);
  };
  return { publicKey, log };
}

/** A certificate authority, a certificate log and a signature log, and the root that trusts them. */
async function startSigstore() {
  const ctLog = certificateLog();
  const [ca, tlog] = await Promise.all([
    initializeCA(newPair(), ctLog),
    initializeTLog("https://log.example.com", newPair()),
  ]);
  const validFor = { start: "2000-01-01T00:00:00Z" };
  const logOf = ({ publicKey }) => ({
    baseUrl: "https://log.example.com",
    hashAlgorithm: "SHA2_256",
    publicKey: { rawBytes: base64(publicKey), keyDetails: "PKIX_ECDSA_P256_SHA_256", validFor },
    logId: { keyId: createHash("sha256").update(publicKey).digest("base64") },
  });
  const authority = { certChain: { certificates: [{ rawBytes: base64(ca.rootCertificate) }] }, validFor };
  const root = join(await scratchDirectory(), "trusted_root.json");
  await writeFile(
    root,
    JSON.stringify({ tlogs: [logOf(tlog)], ctlogs: [logOf(ctLog)], certificateAuthorities: [authority] }),
  );
  const keys = newPair();
  const extensions = [{ oid: "1.3.6.1.4.1.57264.1.8", value: ISSUER }];
  const certificate = new X509Certificate(
    await ca.issueCertificate({
      publicKey: keys.publicKey.export({ type: "spki", format: "der" }),
      subjectAltName: SUBJECT,
      extensions,
    }),
  );
  const log = async (kind, spec) => Object.values(await tlog.log({ apiVersion: "0.0.1", kind, spec }))[0];
  const hashOf = (data) => ({ algorithm: "sha256", value: sha256(data) });
  const pem = certificate.toString();

  const simpleSigning = async (digest) => {
    const bytes = JSON.stringify({ critical: { image: { "docker-manifest-digest": digest } } });
    const signature = base64(sign("sha256", Buffer.from(bytes), keys.privateKey));
    const { verification, ...Payload } = await log("hashedrekord", {
      data: { hash: hashOf(bytes) },
      signature: { content: signature, publicKey: { content: base64(pem) } },
    });
    const annotations = {
      "dev.cosignproject.cosign/signature": signature,
      "dev.sigstore.cosign/certificate": pem,
      "dev.sigstore.cosign/bundle": JSON.stringify({
        SignedEntryTimestamp: verification.signedEntryTimestamp,
        Payload,
      }),
    };
    return { bytes, mediaType: "application/vnd.dev.cosign.simplesigning.v1+json", annotations };
  };
  const bundle = async (digest) => {
    const [payloadType, mediaType] = ["application/vnd.in-toto+json", "application/vnd.dev.sigstore.bundle.v0.3+json"];
    const payload = JSON.stringify({
      predicateType: "https://sigstore.dev/cosign/sign/v1",
      subject: [{ digest: { sha256: digest.slice(7) } }],
    });
    const sig = base64(
      sign(
        "sha256",
        Buffer.from(`DSSEv1 ${payloadType.length} ${payloadType} ${payload.length} ${payload}`),
        keys.privateKey,
      ),
    );
    const { verification, body, logID, logIndex, integratedTime } = await log("dsse", {
      payloadHash: hashOf(payload),
      signatures: [{ signature: sig, verifier: base64(pem) }],
    });
    const proof = verification.inclusionProof;
    const fromHex = (hex) => base64(Buffer.from(hex, "hex"));
    const entry = {
      logIndex,
      integratedTime,
      logId: { keyId: fromHex(logID) },
      kindVersion: { kind: "dsse", version: "0.0.1" },
      inclusionPromise: { signedEntryTimestamp: verification.signedEntryTimestamp },
      inclusionProof: {
        ...proof,
        rootHash: fromHex(proof.rootHash),
        hashes: proof.hashes.map(fromHex),
        checkpoint: { envelope: proof.checkpoint },
      },
      canonicalizedBody: body,
    };
    const verificationMaterial = { certificate: { rawBytes: base64(certificate.raw) }, tlogEntries: [entry] };
    return {
      mediaType,
      bytes: JSON.stringify({
        mediaType,
        verificationMaterial,
        dsseEnvelope: { payloadType, payload: base64(payload), signatures: [{ sig }] },
      }),
    };
  };
  return { root, simpleSigning, bundle };
}

test.each(["bundle", "simpleSigning"])(
  "a keyless signature as a %s counts only for its identity, under its root",
  async (format) => {
    const [registry, sigstore, stranger] = await Promise.all([startRegistry(), startSigstore(), startSigstore()]);
    await registry.pushChart(chart());
    const digest = await registry.digestOf("charts/web", "1.0.0");
    const tag = digest.replace(":", "-");
    const manifest = await registry.pushLayer(
      "charts/web",
      format === "bundle" ? "signature" : `${tag}.sig`,
      await sigstore[format](digest),
    );
    if (format === "bundle") await registry.pushIndex("charts/web", tag, [manifest]);
    const fetchAs = (identities, sigstoreTrustedRoot = sigstore.root) => {
      const charts = new Charts({
        downloader: new Downloader({ timeoutMs: 30_000 }),
        clock: systemClock,
        sigstoreTrustedRoot,
      });
      return charts.fetch({
        repositoryURL: registry.url,
        name: "web",
        version: "1.0.0",
        plainHTTP: true,
        signedBy: { identities },
      });
    };
    const ours = { issuer: `^${ISSUER}$`, subject: "^https://ci.example.com/org/" };

    expect((await fetchAs([ours])).info.version).toBe("1.0.0");
    await expect(
      fetchAs([
        { ...ours, issuer: "other" },
        { ...ours, subject: "other" },
      ]),
    ).rejects.toThrow(`signed by ${SUBJECT} of ${ISSUER}`);
    await expect(fetchAs([ours], stranger.root)).rejects.toThrow("failed its signature check");
  },
);
