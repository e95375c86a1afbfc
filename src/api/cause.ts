/** What an EventTrigger puts on the profiles and copies that it makes. The labels are Sveltos's. */
import { z } from "zod";
import { type ClusterId, clusterKey, describeCluster, parseClusterKey } from "./identity.ts";
import { parseJson } from "./json.ts";
import { annotations } from "./labels.ts";
import { labelValue } from "./names.ts";
import { describeObject, type KubeObject, type StringMap } from "./object.ts";

const PREFIX = "eventtrigger.lib.projectsveltos.io/";

export const causeLabels = {
  trigger: `${PREFIX}eventtriggername`,
  clusterNamespace: `${PREFIX}clusterNamespace`,
  clusterName: `${PREFIX}clustername`,
  clusterType: `${PREFIX}clustertype`,
  report: `${PREFIX}eventreportname`,
  source: `${PREFIX}eventsourcename`,
  objectName: `${PREFIX}resourcename`,
  objectNamespace: `${PREFIX}resourcenamespace`,
  originalNamespace: `${PREFIX}refnamespace`,
  originalName: `${PREFIX}refname`,
  generated: `${PREFIX}fromgenerator`,
} as const;

const stored = z.object({
  trigger: z.string(),
  cluster: z.string(),
  /** Absent where one profile stands for all of a cluster's matches. Sveltos recorded no kind. */
  object: z
    .object({
      apiVersion: z.string().optional(),
      kind: z.string().optional(),
      namespace: z.string().optional(),
      name: z.string(),
    })
    .optional(),
  /** How many generated profiles lie behind it, each having deployed the object that caused the next. */
  depth: z.int().optional(),
  /** Identifies the EventSource's spec under which it last matched. */
  query: z.string().optional(),
});

export type Cause = Omit<z.output<typeof stored>, "cluster"> & { readonly cluster: ClusterId };

const causes = new WeakMap<object, Cause | undefined>();

/** Undefined for an object that no trigger made. Taking the trigger's label off one makes it yours. */
export function causeOf({ metadata }: KubeObject): Cause | undefined {
  if (!metadata.labels?.[causeLabels.trigger]) return undefined;
  if (!causes.has(metadata)) causes.set(metadata, read(metadata.labels, metadata.annotations?.[annotations.cause]));
  return causes.get(metadata);
}

function read(labels: StringMap, annotation = ""): Cause | undefined {
  const { data } = stored.safeParse(parseJson(Buffer.from(annotation)));
  if (data) return { ...data, cluster: parseClusterKey(data.cluster) };
  const { trigger, clusterType, clusterNamespace, clusterName, objectNamespace, objectName } = causeLabels;
  const [namespace, name] = [labels[clusterNamespace], labels[clusterName]];
  if (!namespace || !name) return undefined;
  return {
    trigger: labels[trigger] ?? "",
    cluster: { type: labels[clusterType] === "Capi" ? "Capi" : "Sveltos", namespace, name },
    object: labels[objectName] ? { namespace: labels[objectNamespace], name: labels[objectName] } : undefined,
  };
}

export function causeMetadata(cause: Cause, source: string): { labels: StringMap; annotations: StringMap } {
  const { trigger, cluster, object, depth, query } = cause;
  const values = {
    trigger,
    source,
    report: source,
    clusterType: cluster.type,
    clusterNamespace: cluster.namespace,
    clusterName: cluster.name,
    objectNamespace: object?.namespace,
    objectName: object?.name,
  };
  const labels = Object.entries(values).flatMap(([key, value]) =>
    value ? [[causeLabels[key as keyof typeof values], labelValue(value)]] : [],
  );
  const annotation = JSON.stringify({ trigger, cluster: clusterKey(cluster), object, depth, query });
  return { labels: Object.fromEntries(labels), annotations: { [annotations.cause]: annotation } };
}

/** As in `EventTrigger web, for Service shop/cart in SveltosCluster fleet/oslo`. */
export function describeCause({ trigger, cluster, object }: Cause): string {
  const what = object ? describeObject(object.kind ?? "object", object) : "all matches";
  return `EventTrigger ${trigger}, for ${what} in ${describeCluster(cluster)}`;
}

export function causeKey(trigger: string, cluster: ClusterId): string {
  return `${trigger} ${clusterKey(cluster)}`;
}

/** For the caches of profiles and copies. */
export const causeIndexes = {
  trigger: (object: KubeObject): string[] => [causeOf(object)?.trigger ?? []].flat(),
  cause: (object: KubeObject): string[] => {
    const cause = causeOf(object);
    return cause ? [causeKey(cause.trigger, cause.cluster)] : [];
  },
};
