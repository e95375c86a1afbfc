/** Renders the profile of one event, and the copies of sources that go with it. It writes nothing. */
import { z } from "zod";
import { causeLabels, causeMetadata } from "../../api/cause.ts";
import { canonicalJson } from "../../api/digest.ts";
import { ReconcileError } from "../../api/failure.ts";
import { annotations, inheritedLabels, SOURCE_SECRET_TYPE } from "../../api/labels.ts";
import { generatedName, labelValue } from "../../api/names.ts";
import { type DraftMeta, keyOf, type ObjectName, type StringMap } from "../../api/object.ts";
import { referenceTo } from "../../api/identity.ts";
import { type EventTrigger, triggerContent, type TriggerSpec } from "../../api/resources/event-trigger.ts";
import { type ProfileSpec, profileSpec } from "../../api/resources/profile.ts";
import type { HelmChart } from "../../api/spec/helm.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { clusterIn } from "../../cluster/references.ts";
import type { KubeClient } from "../../kube/client.ts";
import { type Rendered, renderForEvent, type Text } from "../../render/event.ts";
import { isTemplated, type Reader, sourceNotFound } from "../../revision/references.ts";
import { describeSource } from "../../source/source.ts";
import { refuseChosenDestination } from "./destination.ts";
import { dataFor, type Event, secretsIn } from "./events.ts";

export type CopyKind = "ConfigMap" | "Secret";

export interface Copy {
  readonly kind: CopyKind;
  readonly metadata: DraftMeta;
  readonly files: Readonly<Record<string, Rendered>>;
}

export interface Generated {
  readonly metadata: DraftMeta;
  readonly spec: ProfileSpec;
  readonly copies: readonly Copy[];
}

export interface Generating {
  readonly trigger: EventTrigger & { readonly spec: TriggerSpec };
  readonly cluster: Cluster;
  readonly sourceName: string;
  /** The controller's. */
  readonly namespace: string;
  readonly reader: Pick<Reader, "source">;
  readonly client: KubeClient;
  readonly now: number;
}

/** The names that the event's objects have already, which may be Sveltos's. */
export interface Names {
  readonly profile?: string;
  readonly copyOf: (kind: CopyKind, original: Required<ObjectName>) => string | undefined;
}

const REFERENCE = "(namespace|name)";
/** The fields that are templates over the event. The profile then renders those of its own again. */
const HANDED_ON = new RegExp(
  `^(${[
    `helmCharts\\.\\d+\\.(repositoryURL|repositoryName|chartName|chartVersion|releaseName|releaseNamespace|values)`,
    `kustomizationRefs\\.\\d+\\.(${REFERENCE}|path|targetNamespace|(components|values)\\..+)`,
    `(helmCharts|kustomizationRefs)\\.\\d+\\.valuesFrom\\.\\d+\\.${REFERENCE}`,
    `policyRefs\\.\\d+\\.(${REFERENCE}|path)`,
    `(patchesFrom\\.\\d+|templateResourceRefs\\.\\d+\\.resource)\\.${REFERENCE}`,
  ].join("|")})$`,
);
const OWN =
  /^(profileNameFormat|destinationCluster\.\w+|(configMap|secret)Generator\.\d+\.(namespace|name|nameFormat))$/;
const OBJECT_NAME = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
/** Where the Sveltos manual has its readers look for what a generator makes. */
const SVELTOS_NAMESPACE = "projectsveltos";

interface Reference {
  readonly kind?: string;
  readonly namespace?: string;
  readonly name?: string;
  readonly optional?: boolean;
}

export function refuseUnsupported({
  cloudEventAction = "Create",
  destinationCluster,
  destinationClusterSelector,
}: TriggerSpec): void {
  if (cloudEventAction !== "Create")
    throw new ReconcileError("UnsupportedField", "spec.cloudEventAction: CloudEvents are not supported");
  if (destinationCluster && destinationClusterSelector)
    throw new ReconcileError(
      "InvalidSpec",
      "set only one of spec.destinationCluster and spec.destinationClusterSelector",
    );
}

export async function sourceNameFor(
  { metadata, spec }: Generating["trigger"],
  cluster: Cluster,
  now: number,
): Promise<string> {
  const texts = [{ text: spec.eventSourceName, location: "spec.eventSourceName" }];
  const [name] = await renderForEvent(
    `EventTrigger ${metadata.name}`,
    { data: { Cluster: cluster.object }, texts },
    now,
  );
  return name?.text.trim() ?? "";
}

export class Generation {
  readonly #copies = new Map<string, Copy>();
  readonly #own: { readonly labels: StringMap; readonly annotations: StringMap };
  /** Whatever is rendered from one is kept in Secrets, and so out of profiles, previews and messages. */
  readonly #hasSecret: boolean;
  /** The fields with a random value or the time, by path. */
  readonly #seeds = new Map<string, string>();

  constructor(
    private readonly scope: Generating,
    private readonly event: Event,
    private readonly names: Names,
  ) {
    this.#own = causeMetadata(event.cause, scope.sourceName);
    this.#hasSecret = secretsIn(event) !== undefined;
  }

  async run(): Promise<Generated> {
    const { trigger, cluster } = this.scope;
    const spec = await this.#renderFields();
    await refuseChosenDestination(this.scope, spec.destinationCluster);
    for (const [kind, generators] of [
      ["ConfigMap", spec.configMapGenerator],
      ["Secret", spec.secretGenerator],
    ] as const)
      for (const generator of generators ?? []) await this.#generate(kind, generator);

    const content = Object.fromEntries(Object.entries(spec).filter(([key]) => key in triggerContent.shape));
    const follow = <T extends Reference>(refs: readonly T[] | undefined, isManifests = false) =>
      refs && Promise.all(refs.map((ref) => this.#follow(ref, isManifests)));
    const destination = spec.destinationCluster
      ? clusterIn(spec.destinationCluster, undefined, "spec.destinationCluster")
      : cluster;
    const { data, error } = profileSpec.safeParse({
      ...content,
      ...(spec.destinationClusterSelector
        ? { clusterSelector: spec.destinationClusterSelector }
        : { clusterRefs: [referenceTo(destination)] }),
      policyRefs: await follow(spec.policyRefs, true),
      patchesFrom: await follow(spec.patchesFrom),
      helmCharts:
        spec.helmCharts &&
        (await Promise.all(
          spec.helmCharts.map(async (chart, at) =>
            this.#withValuesMoved({ ...chart, valuesFrom: await follow(chart.valuesFrom) }, at),
          ),
        )),
      kustomizationRefs:
        spec.kustomizationRefs &&
        (await Promise.all(
          spec.kustomizationRefs.map(async (ref) => ({
            ...this.#placed(ref),
            valuesFrom: await follow(ref.valuesFrom),
          })),
        )),
      templateResourceRefs: spec.templateResourceRefs?.map((ref) => ({ ...ref, resource: this.#placed(ref.resource) })),
    });
    if (error)
      throw new ReconcileError(
        "InvalidSpec",
        `the profile would be invalid: ${z.prettifyError(error).replace(/\s+/g, " ")}`,
      );

    const { object } = this.event.cause;
    const name = spec.profileNameFormat
      ? validName(spec.profileNameFormat, "spec.profileNameFormat")
      : (this.names.profile ??
        generatedName([trigger.metadata.name, cluster.name, object?.name ?? []].flat(), this.#identity("")));
    // A RolloutPolicy selects by labels, and the service account is the trigger's whatever the event says.
    const metadata = {
      ...this.#own,
      name,
      labels: { ...inheritedLabels(trigger.metadata.labels), ...this.#own.labels },
    };
    return { metadata, spec: data, copies: [...this.#copies.values()] };
  }

  #render(texts: readonly Text[]): Promise<readonly Rendered[]> {
    const { trigger, cluster, now } = this.scope;
    return renderForEvent(`EventTrigger ${trigger.metadata.name}`, { data: dataFor(this.event, cluster), texts }, now);
  }

  async #renderFields(): Promise<TriggerSpec> {
    const { spec } = this.scope.trigger;
    const texts: (Text & { readonly path: string })[] = [];
    mapStrings(spec, (text, path) => {
      const isTemplate = HANDED_ON.test(path);
      if (text.includes("{{") && (isTemplate || OWN.test(path)))
        texts.push({ text, path, isTemplate, location: `spec.${path.replace(/\.(\d+)/g, "[$1]")}` });
      return text;
    });
    const outputs = await this.#render(texts);
    const rendered = new Map<string, string>();
    for (const [at, { path, location }] of texts.entries()) {
      const { text = "", seed } = outputs[at] ?? {};
      const isValues = /^helmCharts\.\d+\.values$/.test(path);
      if (seed && !isValues)
        throw new ReconcileError("TemplateInvalid", `${location}: random and time functions cannot be used here`);
      if (seed) this.#seeds.set(path, seed);
      rendered.set(path, isValues ? text : text.trim());
    }
    return mapStrings(spec, (text, path) => rendered.get(path) ?? text) as TriggerSpec;
  }

  async #generate(kind: CopyKind, generator: Reference & { readonly nameFormat: string }): Promise<void> {
    const name = validName(generator.nameFormat, `the nameFormat of the ${kind} generator`);
    const copy = await this.#copy({ ...generator, kind }, false, true);
    const metadata = copy && {
      ...copy.metadata,
      name,
      labels: { ...copy.metadata.labels, [causeLabels.generated]: "ok" },
    };
    if (copy && metadata) this.#keep({ ...copy, kind, metadata });
  }

  /** The reference as the profile has it: to a copy, if its source asks to be instantiated. */
  async #follow<T extends Reference>(given: T, isManifests: boolean): Promise<T> {
    const ref = this.#placed(given);
    const isGenerated = ref.namespace === this.scope.namespace && this.#copies.has(`${ref.kind}/${ref.name}`);
    const copy =
      isGenerated || isTemplated([ref.namespace, ref.name]) ? undefined : await this.#copy(ref, isManifests, false);
    if (!copy) return ref;
    this.#keep(copy);
    return { ...ref, kind: copy.kind, namespace: copy.metadata.namespace, name: copy.metadata.name };
  }

  /** An empty namespace means the source cluster's, and not that of whichever cluster the profile goes to. */
  #placed<T extends Reference>(ref: T): T {
    const { cluster, namespace } = this.scope;
    if (ref.namespace === SVELTOS_NAMESPACE && this.#copies.has(`${ref.kind}/${ref.name}`))
      return { ...ref, namespace };
    return ref.kind && !ref.namespace && !("apiVersion" in ref) ? { ...ref, namespace: cluster.namespace } : ref;
  }

  async #copy(
    { kind, namespace, name = "", optional }: Reference,
    isManifests: boolean,
    isForced: boolean,
  ): Promise<Copy | undefined> {
    const { reader, cluster } = this.scope;
    if (kind !== "ConfigMap" && kind !== "Secret") return undefined;
    const id = { kind, namespace: namespace || cluster.namespace, name } as const;
    const source = await reader.source(id);
    if (!source && !optional) throw sourceNotFound(id);
    if (!source || !(isForced || annotations.instantiate in source.annotations)) return undefined;
    if (annotations.lua in source.annotations)
      throw new ReconcileError(
        "InvalidSpec",
        `${describeSource(id)} is Lua, into which text from a cluster must not be put`,
      );
    const isTemplate = annotations.template in source.annotations;
    const files = Object.entries(source.files);
    const outputs = await this.#render(
      files.map(([key, text]) => ({ text, isTemplate, isManifests, location: describeSource(id, key) })),
    );
    const copyKind = this.#hasSecret ? "Secret" : kind;
    const origin = { [causeLabels.originalNamespace]: id.namespace, [causeLabels.originalName]: labelValue(name) };
    const own =
      this.names.copyOf(copyKind, id) ??
      generatedName([this.event.cause.trigger, name], this.#identity(`${kind}/${keyOf(id)}`));
    return {
      kind: copyKind,
      metadata: this.#metadataOf(own, origin, source.annotations),
      files: Object.fromEntries(files.map(([key], at) => [key, outputs[at] as Rendered])),
    };
  }

  /** Values that hold a Secret's data, or a generated password, go first among `valuesFrom`, which is the same order. */
  #withValuesMoved(chart: HelmChart, at: number): HelmChart {
    const seed = this.#seeds.get(`helmCharts.${at}.values`);
    if (!chart.values || !(seed || this.#hasSecret)) return chart;
    const name = generatedName(
      [this.event.cause.trigger, "values"],
      this.#identity(`${chart.releaseNamespace}/${chart.releaseName}`),
    );
    const metadata = this.#metadataOf(name, {}, { [annotations.template]: "ok" });
    this.#keep({ kind: "Secret", metadata, files: { values: { text: chart.values, seed } } });
    return {
      ...chart,
      values: undefined,
      valuesFrom: [{ kind: "Secret", namespace: metadata.namespace, name }, ...(chart.valuesFrom ?? [])],
    };
  }

  #metadataOf(name: string, moreLabels: StringMap, moreAnnotations: StringMap): DraftMeta {
    const { labels: ownLabels, annotations: ownAnnotations } = this.#own;
    return {
      name,
      namespace: this.scope.namespace,
      labels: { ...ownLabels, ...moreLabels },
      annotations: { ...moreAnnotations, ...ownAnnotations },
    };
  }

  #keep(copy: Copy): void {
    this.#copies.set(`${copy.kind}/${copy.metadata.name}`, copy);
  }

  #identity(part: string): string {
    return canonicalJson([this.event.cause.trigger, this.scope.cluster.key, this.event.key, part]);
  }
}

/** A copy as it is stored. A random value that it has already is kept for as long as its seed is. */
export function copyBody(
  { kind, metadata, files }: Copy,
  before?: { readonly metadata: DraftMeta; readonly data?: StringMap },
): { readonly metadata: DraftMeta; readonly type?: string; readonly data?: StringMap } {
  const seeds = Object.entries(files).flatMap(([key, { seed }]) => (seed ? [`${key}=${seed}`] : []));
  const kept = before?.metadata.annotations?.[annotations.rendered]?.split(",") ?? [];
  const data = Object.entries(files).map(([key, { text, seed }]) => [
    key,
    (kept.includes(`${key}=${seed}`) ? before?.data?.[key] : undefined) ??
      (kind === "Secret" ? Buffer.from(text).toString("base64") : text),
  ]);
  return {
    metadata: {
      ...metadata,
      annotations: { ...metadata.annotations, ...(seeds.length > 0 && { [annotations.rendered]: seeds.join() }) },
    },
    data: data.length > 0 ? (Object.fromEntries(data) as StringMap) : undefined,
    ...(kind === "Secret" && { type: SOURCE_SECRET_TYPE }),
  };
}

function validName(name: string, field: string): string {
  if (OBJECT_NAME.test(name)) return name;
  throw new ReconcileError(
    "InvalidSpec",
    `${field} gives ${JSON.stringify(name.slice(0, 100))}, which is not a valid name`,
  );
}

function mapStrings(value: unknown, change: (text: string, path: string) => string, path = ""): unknown {
  if (typeof value === "string") return change(value, path);
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(
    ([key, item]) => [key, mapStrings(item, change, path ? `${path}.${key}` : key)] as const,
  );
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}
