/**
 * What every client in the process sends, on Node's diagnostics channels. Clients are made in many places, one for
 * each cluster and identity, and none of them can be left out of the count this way.
 */
import { channel } from "node:diagnostics_channel";

export type Verb = "get" | "list" | "watch" | "create" | "update" | "patch" | "delete";

type Traffic =
  /** Without a code, no answer came. */
  | { readonly type: "request"; readonly server: string; readonly verb: Verb; readonly code?: number }
  /** A watch that its owner did not stop. `closed` is the server's routine end, and `expired` calls for a new list. */
  | { readonly type: "watchEnd"; readonly server: string; readonly cause: "closed" | "expired" | "error" };

const traffic = channel("fleetwright:kube");

export function announce(event: Traffic): void {
  traffic.publish(event);
}

/** The listener must not throw. The function returned removes it. */
export function onTraffic(listener: (event: Traffic) => void): () => void {
  const onMessage = (message: unknown): void => listener(message as Traffic);
  traffic.subscribe(onMessage);
  return () => traffic.unsubscribe(onMessage);
}
