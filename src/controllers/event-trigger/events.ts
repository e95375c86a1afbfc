/** The events that a cluster's matches come to, and what a trigger's templates see of each. */
import type { Cause } from "../../api/cause.ts";
import { digestOf } from "../../api/digest.ts";
import { groupVersionKindOf, keyOf } from "../../api/object.ts";
import { secretValuesIn } from "../../api/redaction.ts";
import type { EventSourceSpec, EventTrigger } from "../../api/resources/event-trigger.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Answer, Match } from "../../cluster/queries.ts";
import { MAX_REPORT_BYTES } from "../shared/reports.ts";

/** It gets one profile: one matching object, or all of a cluster's together. */
export interface Event {
  readonly key: string;
  readonly cause: Cause;
  readonly matches: readonly Match[];
}

export function queryIdOf(source: EventSourceSpec): string {
  return digestOf(source).slice(-12);
}

export function eventsOf(
  { metadata, spec }: EventTrigger,
  { type, namespace, name }: Cluster,
  source: EventSourceSpec,
  matches: readonly Match[],
): Event[] {
  const cause = { trigger: metadata.name, cluster: { type, namespace, name }, query: queryIdOf(source) };
  if (!spec?.oneForEvent) return matches.length > 0 ? [{ key: "", cause, matches }] : [];
  const events = matches.map((match): Event => {
    const object = { apiVersion: match.apiVersion, kind: match.kind, namespace: match.namespace, name: match.name };
    return { key: eventKeyOf({ object }), cause: { ...cause, object }, matches: [match] };
  });
  return [...new Map(events.map((event) => [event.key, event])).values()];
}

/** The version is left out: it is a way of looking at an object, not part of its name. */
export function eventKeyOf({ object }: Pick<Cause, "object">): string {
  if (!object) return "";
  const { group, kind } = groupVersionKindOf({ apiVersion: object.apiVersion ?? "", kind: object.kind ?? "" });
  return `${group}/${kind}/${keyOf(object)}`;
}

/** What Sveltos made for this event has no kind on record. */
export function keysFor({ key, cause: { object } }: Event): string[] {
  return object ? [key, eventKeyOf({ object: { namespace: object.namespace, name: object.name } })] : [key];
}

export function dataFor({ cause, matches }: Event, cluster: Cluster): Record<string, unknown> {
  const references = matches.map(({ apiVersion, kind, namespace = "", name }) => ({
    APIVersion: apiVersion,
    Kind: kind,
    Namespace: namespace,
    Name: name,
  }));
  const resources = matches.flatMap(({ resource }) => resource ?? []);
  return cause.object
    ? { Cluster: cluster.object, MatchingResource: references[0], Resource: resources[0] ?? null }
    : { Cluster: cluster.object, MatchingResources: references, Resources: resources };
}

/** Undefined unless a Secret has been collected. */
export function secretsIn({ matches }: Event): string[] | undefined {
  const collected = matches.filter(({ isSecret }) => isSecret);
  const valuesOf = ({ kind, resource }: Match): string[] =>
    secretValuesIn(kind === "Secret" ? resource?.data : resource);
  return collected.length > 0 ? collected.flatMap(valuesOf) : undefined;
}

/** For the EventReport. */
export function findingsIn({ matches }: Answer<"EventSource">): object {
  let size = 0;
  const references = matches.map(({ apiVersion, kind, namespace, name }) => ({ apiVersion, kind, namespace, name }));
  const listed = references.filter((each) => (size += JSON.stringify(each).length) <= MAX_REPORT_BYTES);
  const texts = matches.flatMap(({ isSecret, resource }) => (resource && !isSecret ? [JSON.stringify(resource)] : []));
  const resources = Buffer.from(texts.join("\n---\n")).toString("base64");
  return {
    matchingResources: listed.length > 0 ? listed : undefined,
    resources: (size + resources.length <= MAX_REPORT_BYTES && resources) || undefined,
  };
}
