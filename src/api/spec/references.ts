/** How a profile points at things in the management cluster, or at a URL. */
import { z } from "zod";
import {
  atomicObject,
  bareFlag,
  flag,
  list,
  nonEmpty,
  optional,
  rules,
  type Shape,
  stringMap,
  text,
} from "../crd/fields.ts";
import { DEFAULT_TIER } from "../labels.ts";
import { deploymentType, objectReference } from "../resources/common.ts";

const namespace = text("Empty means each matched cluster's namespace. A Profile always reads its own.");

export const secretReference = atomicObject({
  namespace: text("The Secret's namespace."),
  name: text("The Secret's name."),
});

export const valueSource = z.object({
  kind: z.enum(["ConfigMap", "Secret"]).describe("The source's kind."),
  namespace,
  name: nonEmpty("The source's name."),
  optional: flag("Treat a missing source as empty."),
});

export type ValueSource = Shape<typeof valueSource>;

export const templateResourceRef = z.object({
  identifier: z.string().describe("The name by which templates know the object."),
  resource: objectReference.describe("The object in the management cluster."),
  optional: flag("Carry on when the object is missing."),
  ignoreStatusChanges: flag("Leave out the object's status, so that a change in it deploys nothing."),
  watchFields: list(z.string(), "Keep only these dotted paths of the object. Overrides ignoreStatusChanges."),
});

export type TemplateResourceRef = Shape<typeof templateResourceRef>;

const remoteURL = z.object({
  url: z.string().meta({
    description:
      "An http://, https:// or oci:// address, or a Git folder as git+https://HOST/REPOSITORY.git//FOLDER?ref=REF.",
    pattern: "^(https?|oci|git\\+(https?|ssh))://",
  }),
  interval: text("How often to fetch again, such as 5m."),
  secretRef: optional(
    secretReference,
    "A Secret with token, or username and password, and optionally caFile. For SSH: identity and known_hosts.",
  ),
  insecureSkipTLSVerify: flag("Accept any server certificate."),
  plainHTTP: flag("Reach an OCI registry without TLS."),
});

export { DEFAULT_TIER };

export function tier(description: string): z.ZodDefault<z.ZodInt> {
  return z.int().min(1).default(DEFAULT_TIER).meta({ description, format: "int32" });
}

/** What policyRefs and kustomizationRefs have in common. */
const sourceFields = {
  kind: optional(
    z.enum(["GitRepository", "OCIRepository", "Bucket", "ConfigMap", "Secret"]),
    "The source's kind. Set either this or remoteURL.",
  ),
  namespace,
  name: text("The source's name."),
  optional: flag("Treat a missing source as empty."),
  force: flag("Delete and re-create an object when a change touches an immutable field."),
  skipNamespaceCreation: flag("Do not create the namespaces that the objects need."),
  deploymentType,
  tier: tier("Of two references in this profile that yield the same object, the lower tier wins."),
};

const oneSource = rules({
  rule: "has(self.kind) != has(self.remoteURL)",
  message: "set exactly one of kind and remoteURL",
});

export const policyRef = z
  .object({
    ...sourceFields,
    path: text("The directory to read in a Flux source or a Git folder."),
    remoteURL: optional(
      remoteURL.extend({ template: bareFlag("Render what was fetched as a template.") }),
      "Fetch the manifests from a URL.",
    ),
  })
  .meta(oneSource);

export type PolicyRef = Shape<typeof policyRef>;

export const kustomizationRef = z
  .object({
    ...sourceFields,
    path: text("The directory that holds kustomization.yaml; by default the source's root."),
    remoteURL: optional(remoteURL, "Fetch an archive from a URL."),
    components: list(z.string(), "Paths of components to add to the kustomization."),
    targetNamespace: optional(z.string().min(1).max(63), "Put every object in this namespace."),
    values: stringMap("Values to substitute into the built objects."),
    valuesFrom: list(valueSource, "Sources of more values, one for each key."),
  })
  .meta(oneSource);

export type KustomizationRef = Shape<typeof kustomizationRef>;
