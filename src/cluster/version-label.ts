/**
 * The label that holds a SveltosCluster's Kubernetes version. A cluster that 0.1.0 probed gets it late, when templates
 * that print all of its labels have been deployed. Upgrading must not redeploy those, so the label is hidden from them.
 */
import { annotations, labels } from "../api/labels.ts";
import { hasAnnotation, withMetadata } from "../api/metadata.ts";
import type { KubeObject } from "../api/object.ts";
import type { SveltosCluster } from "../api/resources/sveltos-cluster.ts";

/** A distribution's suffix is left out, as `+k3s1` is not allowed in a label. */
export function withVersionLabel(object: SveltosCluster, version = ""): SveltosCluster | undefined {
  const [, number] = /^v?(\d{1,9}\.\d{1,9}\.\d{1,9})/.exec(version) ?? [];
  if (!number) return undefined;
  const { metadata, status } = object;
  const isLate = status?.endpoint !== undefined && metadata.labels?.[labels.kubernetesVersion] === undefined;
  return withMetadata(object, {
    labels: { ...metadata.labels, [labels.kubernetesVersion]: `v${number}` },
    ...(isLate && { annotations: { ...metadata.annotations, [annotations.hideVersionLabel]: "true" } }),
  });
}

/** The object as it was before a late label was added. Any other is returned as it is. */
export function withoutLateVersionLabel(object: KubeObject): KubeObject {
  if (!hasAnnotation(object, annotations.hideVersionLabel)) return object;
  const { labels: allLabels, annotations: allAnnotations, ...metadata } = object.metadata;
  const { [labels.kubernetesVersion]: _label, ...otherLabels } = allLabels ?? {};
  const { [annotations.hideVersionLabel]: _mark, ...otherAnnotations } = allAnnotations ?? {};
  return {
    ...object,
    metadata: {
      ...metadata,
      ...(Object.keys(otherLabels).length > 0 && { labels: otherLabels }),
      ...(Object.keys(otherAnnotations).length > 0 && { annotations: otherAnnotations }),
    },
  };
}

export function namesVersionLabel(template: string): boolean {
  return template.includes(labels.kubernetesVersion);
}
