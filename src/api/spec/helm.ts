import { z } from "zod";
import { bareFlag, flag, list, nonEmpty, optional, rules, type Shape, stringMap, text } from "../crd/fields.ts";
import { secretReference, valueSource } from "./references.ts";

const takeOwnership = flag("Adopt existing objects that the release does not own.");

const installOptions = z.object({
  createNamespace: flag("Create the release's namespace.", true),
  replace: flag("Reuse the name of a release that was uninstalled or failed.", true),
  disableHooks: flag("Run no install hooks."),
  takeOwnership,
  recoverAfterConsecutiveFailures: z
    .int()
    .default(5)
    .describe("After this many failed installs in a row, clear the release and start again."),
});

const upgradeOptions = z.object({
  force: flag("Replace objects instead of patching them."),
  recreate: flag("Has no effect."),
  resetValues: flag("Start from the chart's values."),
  reuseValues: flag("Start from the last release's values."),
  resetThenReuseValues: flag("Start from the chart's values, overlaid with the last release's."),
  maxHistory: z.int().default(2).describe("How many release records to keep."),
  cleanupOnFail: flag("Delete the objects that a failed upgrade created."),
  subNotes: flag("Render the notes of subcharts too."),
  upgradeCRDs: flag("Also update the CRDs in the chart's crds directory."),
  disableHooks: flag("Run no upgrade hooks."),
  takeOwnership,
});

const uninstallOptions = z.object({
  keepHistory: bareFlag("Keep the release's records."),
  deletionPropagation: optional(z.enum(["orphan", "foreground", "background"]), "How dependents are deleted."),
  disableHooks: flag("Run no uninstall hooks."),
});

export const helmOptions = z.object({
  wait: flag("Wait until the release's objects are ready."),
  waitForJobs: flag("With wait, also wait until Jobs complete."),
  timeout: text("How long one operation may take, such as 5m."),
  atomic: flag("Undo an install or upgrade that fails."),
  runTests: flag("Run the chart's tests afterwards."),
  skipCRDs: flag("Do not install the chart's crds directory."),
  skipSchemaValidation: flag("Do not check values against the chart's schema."),
  disableOpenAPIValidation: flag("Do not check rendered objects against the cluster's schemas."),
  disableHooks: flag("Run no hooks."),
  dependencyUpdate: flag("Fetch missing chart dependencies first."),
  enableClientCache: flag("Let the Helm client cache."),
  passCredentialsAll: bareFlag("Send the repository's credentials to other hosts too."),
  postRenderStrategy: optional(
    z.enum(["combined", "separate", "nohooks"]),
    "Whether hooks are patched with the other objects, apart from them, or not at all.",
  ),
  labels: stringMap("Labels for the release's records."),
  description: text("A description for the release's records."),
  installOptions: optional(installOptions, "Options for installing."),
  upgradeOptions: optional(upgradeOptions, "Options for upgrading."),
  uninstallOptions: optional(uninstallOptions, "Options for uninstalling."),
});

export type HelmOptions = Shape<typeof helmOptions>;

const registryCredentials = z.object({
  credentials: optional(secretReference, "A Docker config Secret, or one with username and password."),
  key: text("The key in that Secret that holds the Docker config."),
  ca: optional(secretReference, "A Secret whose ca.crt signed the server's certificate."),
  insecureSkipTLSVerify: bareFlag("Accept any server certificate."),
  plainHTTP: bareFlag("Reach the registry without TLS."),
});

const signatureVerification = z.object({
  provider: z.enum(["PublicKey", "Keyless"]).describe("How the chart was signed."),
  secretRef: optional(secretReference, "For PublicKey: a Secret with cosign.pub."),
  matchOIDCIdentity: list(
    z.object({
      issuer: nonEmpty("A regular expression for the OIDC issuer."),
      subject: nonEmpty("A regular expression for the signer."),
    }),
    "For Keyless: the identities to trust.",
  ),
});

const provenanceVerification = z.object({
  keyringSecretRef: secretReference.describe("A Secret with keyring.gpg."),
});

/** A Flux source holds one chart at one version, so only a repository needs to be told which. */
const repositoryNeeds = ["repositoryName", "chartName", "chartVersion"].map((field) => ({
  rule: `has(self.${field}) && self.${field} != '' || !['http', 'oci'].exists(s, self.repositoryURL.startsWith(s))`,
  message: `an HTTP or OCI repository needs ${field}`,
}));

export const helmChart = z
  .object({
    repositoryURL: nonEmpty(
      "An HTTP or OCI repository, a Git folder as git+https://HOST/REPOSITORY.git//FOLDER?ref=REF, or a Flux source as gitrepository://namespace/name/path.",
    ),
    repositoryName: text("A name for the repository. Required for HTTP and OCI."),
    chartName: text("The chart, with or without repositoryName/ in front. Required for HTTP and OCI."),
    chartVersion: text("The chart's version. Required for HTTP and OCI."),
    releaseName: nonEmpty("The release's name."),
    releaseNamespace: nonEmpty("The release's namespace."),
    helmChartAction: z.enum(["Install", "Uninstall"]).default("Install").describe("Whether the release should exist."),
    values: text("Values as YAML, rendered as a template."),
    valuesFrom: list(valueSource, "Sources of more values, which override the inline ones."),
    options: optional(helmOptions, "How Helm is run."),
    registryCredentialsConfig: optional(registryCredentials, "How to reach and sign in to the repository."),
    signatureVerification: optional(signatureVerification, "Verify an OCI chart's Cosign signature."),
    provenanceVerification: optional(provenanceVerification, "Verify an HTTP chart's provenance file."),
  })
  .meta(rules(...repositoryNeeds));

export type HelmChart = Shape<typeof helmChart>;

/** Helm's own rule. It also keeps a name from being read as a flag. */
export const RELEASE_NAME = /^(?=.{1,53}$)[a-z\d]([-a-z\d]*[a-z\d])?(\.[a-z\d]([-a-z\d]*[a-z\d])?)*$/;
