import { dump } from "js-yaml";
import { definitions } from "../src/api/crd/definitions.ts";
import { crdName, crdOf } from "../src/api/crd/generate.ts";

export const CRD_DIRECTORY = new URL("../crds/", import.meta.url);

/** What crds/ should hold, by file name. */
export function crdFiles(): ReadonlyMap<string, string> {
  const crds = new Map(definitions.map((each) => [`${crdName(each.type)}.yaml`, yaml(crdOf(each))]));
  const resources = [...crds.keys()];
  const kustomization = yaml({ apiVersion: "kustomize.config.k8s.io/v1beta1", kind: "Kustomization", resources });
  return crds.set("kustomization.yaml", kustomization);
}

function yaml(value: unknown): string {
  return `# Generated from src/api by \`npm run crds\`. Do not edit.\n${dump(value, { lineWidth: -1, noRefs: true })}`;
}
