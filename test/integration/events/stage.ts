/** Triggers over the ConfigMaps that are labelled as requests in a fleet's target namespace. */
import { expect } from "vitest";
import type { StringMap } from "../../../src/api/object.ts";
import type { AnyObject } from "../../support/admin.ts";
import { eventually } from "../../support/eventually.ts";
import type { Fleet } from "../../support/fleet.ts";

export const INSTANTIATE = { "projectsveltos.io/instantiate": "ok" };
export const TEMPLATE = { "projectsveltos.io/template": "ok" };

export function library(kind: string, name: string, spec: object, metadata: object = {}) {
  return { apiVersion: "lib.projectsveltos.io/v1beta1", kind, metadata: { name, ...metadata }, spec };
}

export function requestSelector(fleet: Fleet, more: object = {}) {
  const labelFilters = [{ key: "request", operation: "Has" }];
  return { group: "", version: "v1", kind: "ConfigMap", namespace: fleet.target, labelFilters, ...more };
}

export function request(fleet: Fleet, name: string, data: StringMap = {}) {
  const plain = fleet.configMap(name, data);
  return { ...plain, metadata: { ...plain.metadata, labels: { request: "yes" } } };
}

export function applySource(fleet: Fleet, name: string, selector: object = {}, spec: object = {}) {
  const resourceSelectors = [requestSelector(fleet, selector)];
  return fleet.admin.apply(library("EventSource", name, { collectResources: true, resourceSelectors, ...spec }));
}

/** By default it watches the whole fleet, for each match of the EventSource of the same name. */
export function trigger(fleet: Fleet, name: string, spec: object = {}, metadata: object = {}) {
  const defaults = { sourceClusterSelector: { matchLabels: fleet.labels }, eventSourceName: name, oneForEvent: true };
  return library("EventTrigger", name, { ...defaults, ...spec }, metadata);
}

/** A ConfigMap as template text. `data` is the inside of a YAML flow mapping. */
export function answer(fleet: Fleet, name: string, data = ""): string {
  return `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n  namespace: ${fleet.target}\ndata: { ${data} }\n`;
}

/** Waits for this reason at the current generation, and returns the message. */
export function reasonOf(fleet: Fleet, kind: string, name: string, reason: string, message = /./): Promise<string> {
  return eventually(async () => {
    const { metadata, status } = await fleet.admin.get(kind, name);
    const ready = status?.conditions?.find(({ type }: AnyObject) => type === "Ready");
    const state = `${status?.observedGeneration} ${ready?.reason}: ${ready?.message}`;
    expect(state.startsWith(`${metadata.generation} ${reason}: `), `${state}\n${fleet.logs.text(5)}`).toBe(true);
    expect(ready.message).toMatch(message);
    return ready.message;
  });
}

export function sveltosManager(name: string, replicas: number) {
  const labels = { "control-plane": name };
  const template = { metadata: { labels }, spec: { containers: [{ name: "manager", image: "manager" }] } };
  const spec = { replicas, selector: { matchLabels: labels }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name, labels }, spec };
}
