/** What the tests of the pool have a worker do. */
import { threadId } from "node:worker_threads";
import { ReconcileError } from "../../../src/api/failure.ts";
import { sharedFiles } from "../../../src/runtime/pool/shared-files.ts";

export const thread = () => threadId;
export const held = () => Object.fromEntries([...sharedFiles].map(([key, files]) => [key, files.a.slice(0, 5)]));

/** Holds the thread until the test opens the gate, or for `ms`. */
export function block(gate: Int32Array, ms = Infinity) {
  Atomics.add(gate, 1, 1);
  Atomics.wait(gate, 0, 0, ms);
  return threadId;
}

export function refuse() {
  throw new ReconcileError("PatchInvalid", "no");
}

export function hoard() {
  for (let chain = {}; ; ) chain = { chain, more: [1, 2, 3] };
}
