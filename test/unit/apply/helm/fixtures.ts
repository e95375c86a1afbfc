import { inputsOf, ownerLabels, recordLabels } from "../../../../src/apply/helm/labels.ts";
import { pair } from "../fixtures.ts";

export function release(fields = {}) {
  const chart = { name: "web", version: "1.0.0", digest: "v1-a", repositoryURL: "https://charts.example" };
  return { action: "Install", namespace: "apps", name: "web", chart, values: { colour: "red" }, ...fields };
}

/** A record of `release()` that somebody else wrote. */
export function record(fields = {}) {
  const content = { chart: { name: "web", version: "1.0.0" }, defaults: {}, values: { colour: "red" }, manifest: "" };
  return { metadata: {}, labels: {}, version: 1, status: "deployed", startedAt: 0, ...content, ...fields };
}

export function ours({ operation = "install", version = 1, labels = {}, ...fields } = {}) {
  const own = { [recordLabels.inputs]: inputsOf(release()), [recordLabels.run]: `${operation}.${version}.id` };
  return record({ version, labels: { ...ownerLabels(pair), ...own, ...labels }, ...fields });
}
