/** The URL paths of the Kubernetes API. */
import type { GroupVersionKind, ObjectName, ResourceType } from "../api/object.ts";
import { ApiError } from "./errors.ts";

export function groupPath(group: string): string {
  return group === "" ? "/api" : `/apis/${segment("API group", group)}`;
}

export function groupVersionPath({ group, version }: Pick<GroupVersionKind, "group" | "version">): string {
  return `${groupPath(group)}/${segment("API version", version)}`;
}

/** Without a namespace, the path covers all of them. */
export function listPath(type: ResourceType, namespace: string | undefined): string {
  const scope = type.namespaced && namespace !== undefined ? `/namespaces/${segment("namespace", namespace)}` : "";
  return `${groupVersionPath(type)}${scope}/${segment("resource", type.plural)}`;
}

export function objectPath(type: ResourceType, { namespace = "", name }: ObjectName, subresource?: string): string {
  const path = `${listPath(type, namespace)}/${segment(`${type.kind} name`, name)}`;
  return subresource ? `${path}/${segment("subresource", subresource)}` : path;
}

export function withQuery(path: string, query: Record<string, string | number | false | undefined>): string {
  const pairs = Object.entries(query).flatMap(([key, value]) => (value ? `${key}=${encodeURIComponent(value)}` : []));
  return pairs.length === 0 ? path : `${path}?${pairs.join("&")}`;
}

/** These would address something else: a delete with an empty name deletes the whole collection. */
function segment(what: string, value: string): string {
  // The server decodes %2F before it routes, so encoding a slash is not enough.
  if (value && value !== "." && value !== ".." && !value.includes("/")) return encodeURIComponent(value);
  throw new ApiError({ code: 400, reason: "BadRequest", message: `"${value}" is not a valid ${what}` });
}
