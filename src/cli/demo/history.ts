/** Every value that the sample's setting has had in each workload cluster, as its own API server reports it. */
import { type ConfigMap, configMaps } from "../../api/resources/builtin.ts";
import type { WatchEvent } from "../../kube/client.ts";
import { poll } from "../../sandbox/poll.ts";
import type { ApiServer } from "../../sandbox/sandbox.ts";
import { sampleNamespace } from "./reports.ts";
import type { Stage } from "./stage.ts";

const settings = { namespace: sampleNamespace, name: "settings" };

/** Runs `action`, then prints every write that it caused: the end state cannot tell untouched from rolled back. */
export async function withHistory({ workloads, out, signal }: Stage, action: () => Promise<void>): Promise<void> {
  const done = new AbortController();
  try {
    const watching = AbortSignal.any([signal, done.signal]);
    const recordings = await Promise.all(workloads.map((server) => record(server, watching)));
    await action();
    out.table(["CLUSTER", "EVERY logLevel IT HAS RUN"], await Promise.all(recordings.map((rowOf) => rowOf())));
  } finally {
    done.abort();
  }
}

async function record({ name, client }: ApiServer, signal: AbortSignal): Promise<() => Promise<string[]>> {
  const scope = { namespace: settings.namespace, fieldSelector: `metadata.name=${settings.name}` };
  const { items, resourceVersion } = await client.list(configMaps, scope);
  const versions = [...items];
  const onEvent = (event: WatchEvent<ConfigMap>): void => {
    if (event.type !== "BOOKMARK") versions.push(event.object);
  };
  let failure: unknown;
  client.watch(configMaps, onEvent, { ...scope, resourceVersion, signal }).catch((error: unknown) => {
    failure = error;
  });

  return async () => {
    const { metadata } = await client.get(configMaps, settings);
    const expectCaughtUp = async (): Promise<void> => {
      if (versions.some((each) => each.metadata.resourceVersion === metadata.resourceVersion)) return;
      throw failure ?? new Error(`the watch on ${name} is behind`);
    };
    await poll(expectCaughtUp, { signal });
    return [name, versions.map(({ data }) => data?.logLevel).join(" → ")];
  };
}
