/** What the drift tests deploy, and how they wait for quiet. */
import { expect } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { NO_WAIT } from "../../support/manifests.ts";

export const detecting = { syncMode: "ContinuousWithDriftDetection" };

export function deployment(namespace, container = {}, pod = {}) {
  const labels = { app: "web" };
  const containers = [{ name: "web", image: "web:1", ...container }];
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { namespace, name: "web", annotations: NO_WAIT },
    spec: {
      replicas: 1,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers, ...pod } },
    },
  };
}

/** Waits until the controller has been told of this version of an object, and has done all that follows from it. */
export async function digested(fleet, cluster, { metadata: { uid, resourceVersion } }) {
  const isIt = ({ object: { metadata } }) => metadata?.uid === uid && metadata.resourceVersion === resourceVersion;
  await eventually(() => expect(cluster.proxy.history.some(({ events }) => events.some(isIt))).toBe(true));
  await cluster.proxy.flush();
  await fleet.settled();
}

export async function eventsOf(fleet, reason) {
  return (await fleet.events()).filter((event) => event.reason === reason).map(({ message }) => message);
}
