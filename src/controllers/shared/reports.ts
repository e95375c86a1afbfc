/** The reports of HealthChecks, EventSources or Classifiers: one for each of those and each cluster that it looks at. */
import type { Logger } from "pino";
import { type ClusterId, clusterKey, parseClusterKey } from "../../api/identity.ts";
import { MANAGED_BY } from "../../api/labels.ts";
import { findingName, labelValue } from "../../api/names.ts";
import type { Draft, ResourceType } from "../../api/object.ts";
import type { Report } from "../../api/resources/reports.ts";
import { CachedClient } from "../../kube/cached-client.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isConflict, isNamespaceTerminating } from "../../kube/errors.ts";

/** Sveltos's names for each kind of report. */
const NAMING = {
  HealthCheckReport: { field: "healthCheckName", label: "healthcheck-name", prefix: "healthcheckreport" },
  EventReport: { field: "eventSourceName", label: "eventsource-name", prefix: "eventreport" },
  ClassifierReport: { field: "classifierName", label: "classifier-name", prefix: "classifier" },
} as const;

/** What a report's spec has besides its names must fit in this, as JSON. */
export const MAX_REPORT_BYTES = 512 * 1024;

export class Reports<R extends Report> {
  readonly cache: CachedClient<R>;
  readonly #naming: (typeof NAMING)[keyof typeof NAMING];

  constructor(client: KubeClient, type: ResourceType<R>, log: Logger) {
    this.#naming = NAMING[type.kind as keyof typeof NAMING];
    this.cache = new CachedClient(client, type, {
      log,
      indexes: { cluster: (report) => [clusterKey(clusterOf(report))] },
    });
  }

  /** By the name of what they report on. */
  on(cluster: ClusterId): Map<string, R> {
    return new Map(this.cache.byIndex("cluster", clusterKey(cluster)).map((report) => [this.ownerOf(report), report]));
  }

  ownerOf({ spec }: R): string {
    return String((spec as Readonly<Record<string, unknown>> | undefined)?.[this.#naming.field]);
  }

  /** Undefined if the cluster's namespace is going. */
  async put(cluster: ClusterId, owner: string, findings: object): Promise<R | undefined> {
    const { field, label, prefix } = this.#naming;
    const { type, namespace, name } = cluster;
    const spec = { clusterNamespace: namespace, clusterName: name, clusterType: type, [field]: owner, ...findings };
    const labels = {
      ...MANAGED_BY,
      [`projectsveltos.io/${label}`]: labelValue(owner),
      [`${prefix}.projectsveltos.io/cluster-name`]: labelValue(name),
      [`${prefix}.projectsveltos.io/cluster-type`]: type.toLowerCase(),
    };
    const found = this.on(cluster).get(owner);
    if (found) {
      return this.cache.update(found, (current) => ({
        ...current,
        metadata: { ...current.metadata, labels: { ...current.metadata.labels, ...labels } },
        spec,
      }));
    }
    const metadata = { namespace, name: findingName(owner, cluster), labels };
    return this.cache.create({ metadata, spec } as unknown as Draft<R>).catch(async (error: unknown) => {
      if (isNamespaceTerminating(error)) return undefined;
      if (isConflict(error)) await this.cache.fetch(metadata);
      throw error;
    });
  }

  async keepOnly(cluster: ClusterId, isWanted: (owner: string) => boolean): Promise<void> {
    for (const report of this.cache.byIndex("cluster", clusterKey(cluster)))
      if (!isWanted(this.ownerOf(report))) await this.cache.delete(report);
  }
}

/** A report speaks only for a cluster beside it. */
export function clusterOf({ metadata, spec }: Report): ClusterId {
  return parseClusterKey(`${spec?.clusterType}/${metadata.namespace}/${spec?.clusterName}`);
}
