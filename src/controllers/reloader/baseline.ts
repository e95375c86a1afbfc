/** What a workload's pods were started with, kept on the workload so that it outlives the controller. */
import { createHmac } from "node:crypto";
import { canonicalJson } from "../../api/digest.ts";
import { isMapping } from "../../api/json.ts";
import { OWN_PREFIX } from "../../api/labels.ts";
import type { StringMap } from "../../api/object.ts";
import type { ConfigMap, Secret } from "../../api/resources/builtin.ts";
import { type Mount, mountKey } from "./mounts.ts";

/** On the workload, where changing it restarts nothing. */
export const BASELINE = `${OWN_PREFIX}mounted`;
/** On its pod template. */
export const RELOADED = `${OWN_PREFIX}reloaded`;

const ABSENT = "absent";

export interface Reading {
  readonly mount: Mount;
  /** Undefined for one that does not exist. */
  readonly digest: string | undefined;
}

export interface ReloadDecision {
  readonly baseline: string;
  /** The mounts whose data has changed. Any of them calls for a restart. */
  readonly changed: readonly string[];
}

/** Keyed, so that who can read a workload cannot test guesses at its Secrets, nor tell which of them are equal. */
export function dataDigest(key: Buffer, source: ConfigMap & Secret): string {
  const { kind, metadata, data = {}, binaryData = {} } = source;
  return keyed(key, canonicalJson([kind, metadata.namespace, metadata.name, data, binaryData]));
}

export function decide(key: Buffer, recorded: string | undefined, readings: readonly Reading[]): ReloadDecision {
  const keyId = keyed(key, "id");
  const before = parse(recorded, keyId);
  const after: Record<string, string> = { key: keyId };
  const changed: string[] = [];
  for (const { mount, digest } of readings) {
    const name = mountKey(mount);
    // Pods keep running without a source that was deleted, and new ones might not start. It is compared on its return.
    const now = digest ?? before[name] ?? (mount.isOptional ? ABSENT : undefined);
    if (now !== undefined) after[name] = now;
    if (before[name] !== undefined && before[name] !== now) changed.push(name);
  }
  return { baseline: canonicalJson(after), changed };
}

/** One that was damaged, or made with another key, says nothing about what the pods have. */
function parse(text: string | undefined, keyId: string): StringMap {
  try {
    const value: unknown = JSON.parse(text ?? "{}");
    const isUsable = isMapping(value) && value.key === keyId;
    return isUsable && Object.values(value).every((each) => typeof each === "string") ? (value as StringMap) : {};
  } catch {
    return {};
  }
}

function keyed(key: Buffer, text: string): string {
  return createHmac("sha256", key).update(text).digest("hex").slice(0, 24);
}
