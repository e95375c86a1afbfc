/** Turns a cluster's inputs into a job for a worker. What needs another program, thread or server happens here. */
import { sha256 } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { annotations } from "../api/labels.ts";
import { NAMESPACE_NAME, type StringMap } from "../api/object.ts";
import { RELEASE_NAME } from "../api/spec/helm.ts";
import { DEFAULT_TIER } from "../api/spec/references.ts";
import { RenderBudget } from "../render/budget.ts";
import type { SharedFiles } from "../runtime/pool/messages.ts";
import { pathIn } from "../source/source.ts";
import { withoutLogin } from "../source/download.ts";
import { isGit } from "../source/git/address.ts";
import { describeSource, type SourceId } from "../source/sources.ts";
import type { ChartInput, Inputs, JobInput, KustomizeInput, ManifestInput } from "./inputs.ts";
import type { FragmentInput, ObjectsInput, ReleaseInput, RenderJob } from "./job.ts";
import type { LuaSources, Script } from "./lua-sources.ts";
import type { RenderDeps } from "./render-deps.ts";
import { featuresIn } from "./revision.ts";

export interface Prepared {
  readonly job: RenderJob;
  readonly files: SharedFiles;
  /** The scripts that use chance or time, by their keys. */
  readonly scripts: ReadonlyMap<string, Script>;
}

interface Preparing {
  readonly files: Map<string, StringMap>;
  readonly scripts: Map<string, Script>;
  /** For what programs and scripts print, which waits here until the job starts. */
  readonly budget: RenderBudget;
}

const NAMES = { releaseName: RELEASE_NAME, releaseNamespace: NAMESPACE_NAME };

export async function prepare(inputs: Inputs, deps: RenderDeps, lua: LuaSources): Promise<Prepared> {
  const state: Preparing = { files: new Map(inputs.files), scripts: new Map(), budget: new RenderBudget() };
  checkReleaseNames(inputs.charts);
  const objects: ObjectsInput[] = [];
  for (const input of inputs.manifests) objects.push(await manifestsOf(input, lua, state));
  for (const input of inputs.kustomizations) objects.push(await kustomized(input, deps, state));
  const releases: ReleaseInput[] = [];
  for (const input of inputs.charts) releases.push(await releaseOf(input, deps));
  const { tier, extraLabels, extraAnnotations, preDeployChecks, validateHealths } = inputs.spec;
  const spec = { tier, extraLabels, extraAnnotations, preDeployChecks, validateHealths };
  const job = {
    spec,
    features: featuresIn(inputs.spec),
    objects,
    releases,
    patches: inputs.patches,
    jobs: inputs.jobs.map(jobOf),
  };
  return { job, files: state.files, scripts: state.scripts };
}

async function manifestsOf(input: ManifestInput, sources: LuaSources, state: Preparing): Promise<ObjectsInput> {
  const { id, lua } = input;
  const common = commonTo(input, { feature: "Resources", source: sourceNamedBy(id) });
  if (!lua) return { ...common, fragments: input.fragments };

  const fragments: FragmentInput[] = [];
  for (const { location, text: written, sensitive } of input.fragments) {
    const text = typeof written === "string" ? written : (state.files.get(written.files)?.[written.name] ?? "");
    const script = { location, text, sensitive, resources: lua.resources };
    const { key, output } = await sources.evaluate(script, state.budget);
    if (output === undefined) state.scripts.set(key, script);
    fragments.push({
      location: `the output of ${location}`,
      text: output ?? "",
      script: output === undefined ? key : undefined,
      sensitive: sensitive || lua.hasSecrets,
      written: sensitive ? undefined : written,
    });
  }
  return { ...common, fragments };
}

async function kustomized(input: KustomizeInput, { kustomize }: RenderDeps, state: Preparing): Promise<ObjectsInput> {
  const { id, ref, source, values } = input;
  const origin = describeSource(id);
  const { components, targetNamespace } = ref;
  const path = pathIn(source, ref.path);
  const isSecret = id.kind === "Secret";
  const { digest, blob = "" } = source;
  const built = await kustomize.build({ sensitive: isSecret, digest, blob, path, components, origin });

  const location = `the Kustomize output of ${origin}`;
  state.budget.spend("characters", built.length, location);
  const text = { files: sha256(built), name: "output" };
  state.files.set(text.files, { [text.name]: built });
  const sensitive = isSecret || [...values.values()].some((value) => value.sensitive);
  const written = { kind: ref.kind ?? "", namespace: ref.namespace ?? "", name: ref.remoteURL?.url ?? ref.name ?? "" };
  return {
    ...commonTo(input, { feature: "Kustomize", source: written }),
    fragments: [{ location, text, sensitive, written: isSecret ? undefined : text }],
    values,
    targetNamespace,
  };
}

function jobOf({ key, id, fragments }: JobInput): [string, ObjectsInput] {
  const source = sourceNamedBy(id);
  return [key, { fragments, isSecret: id.kind === "Secret", fields: { feature: "Resources", source } }];
}

function commonTo(
  { ref, id, source }: ManifestInput | KustomizeInput,
  provenance: Pick<ObjectsInput["fields"], "feature" | "source">,
): Pick<ObjectsInput, "isSecret" | "fields"> {
  return {
    isSecret: id.kind === "Secret",
    fields: {
      ...provenance,
      tier: ref.tier === DEFAULT_TIER ? undefined : ref.tier,
      local: ref.deploymentType === "Local" || undefined,
      force: ref.force || undefined,
      skipNamespaceCreation: ref.skipNamespaceCreation || undefined,
      subresources: source.annotations[annotations.subresources]?.split(/[\s,]+/).filter(Boolean),
    },
  };
}

function sourceNamedBy(id: SourceId): ObjectsInput["fields"]["source"] {
  return id.kind === "URL"
    ? { kind: "", namespace: "", name: id.url }
    : { kind: id.kind, namespace: id.namespace, name: id.name };
}

function checkReleaseNames(inputs: readonly ChartInput[]): void {
  const fields = new Map<string, string>();
  for (const { entry, field } of inputs) {
    for (const key of ["releaseName", "releaseNamespace"] as const) {
      if (NAMES[key].test(entry[key])) continue;
      throw new ReconcileError(
        "InvalidSpec",
        `${field}.${key}: ${JSON.stringify(entry[key])} is not a name that Helm accepts`,
      );
    }
    const key = `${entry.releaseNamespace}/${entry.releaseName}`;
    if (fields.has(key))
      throw new ReconcileError("InvalidSpec", `${field}: release ${key} is already ${fields.get(key)}`);
    fields.set(key, field);
  }
}

async function releaseOf(
  { entry, field, origin, values }: ChartInput,
  { chartStore }: RenderDeps,
): Promise<ReleaseInput> {
  const { releaseNamespace: namespace, releaseName: name, repositoryURL, repositoryName, options } = entry;
  if (!origin) return { field, namespace, name, options, values };
  const pin = await ("request" in origin
    ? chartStore.pin(origin.request, origin.pin)
    : chartStore.pack(origin.source, origin.path, describeSource(origin.id), {
        dependencyUpdate: options?.dependencyUpdate,
        confined: origin.id.confined,
      }));
  // For other kinds of repository the login is part of stored digests.
  const shown = isGit(repositoryURL) ? withoutLogin(repositoryURL) : repositoryURL;
  return { field, namespace, name, options, values, chart: { ...pin, repositoryURL: shown, repositoryName } };
}
