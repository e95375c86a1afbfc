/** Names and labels of the objects we create. They are Sveltos's wherever Sveltos's can work. */
import { sha256 } from "./digest.ts";
import { type ClusterId, type Pair, pairKey, type ProfileId } from "./identity.ts";
import { labels } from "./labels.ts";
import type { StringMap } from "./object.ts";

const MAX_NAME = 253;
const MAX_LABEL_VALUE = 63;

function withHash(text: string, identity: string, limit: number): string {
  const suffix = `-${sha256(identity).slice(0, 10)}`;
  return text.slice(0, limit - suffix.length).replace(/[^a-z0-9]+$/i, "") + suffix;
}

/** Some kinds allow names, such as `system:node`, that a label cannot hold. */
export function labelValue(name: string): string {
  const plain = name.replace(/[^\w.-]/g, "-").replace(/^[^a-z0-9]+|[^a-z0-9]+$/gi, "") || "x";
  return name.length <= MAX_LABEL_VALUE && (plain === name || !name) ? name : withHash(plain, name, MAX_LABEL_VALUE);
}

/** For something that an EventTrigger makes. `identity` is all that tells it from the others. */
export function generatedName(words: readonly string[], identity: string): string {
  const plain = words
    .join("-")
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-");
  return withHash(plain, identity, MAX_LABEL_VALUE);
}

/** For the report of a HealthCheck, EventSource or Classifier on a cluster. */
export function findingName(owner: string, { type, name }: ClusterId): string {
  const plain = `${type.toLowerCase()}--${owner}--${name}`;
  const isPlain = plain.length <= MAX_NAME && !owner.includes("--");
  return isPlain ? plain : withHash(plain, `${owner}/${plain}`, MAX_NAME);
}

export function configurationName({ type, name }: ClusterId): string {
  const plain = `${type.toLowerCase()}--${name}`;
  return plain.length <= MAX_NAME ? plain : withHash(plain, plain, MAX_NAME);
}

/** The names to try in order. The plain one is ambiguous, so another pair may have taken it. */
export function summaryNames(pair: Pair): readonly string[] {
  return pairNames(pair, "-");
}

/** Like `summaryNames`, for a ClusterReport. */
export function reportNames(pair: Pair): readonly string[] {
  return pairNames(pair, "--");
}

function pairNames(pair: Pair, separator: string): readonly string[] {
  const { profile, cluster } = pair;
  const plain =
    (profile.kind === "Profile" ? "p--" : "") +
    [profile.name, cluster.type.toLowerCase(), cluster.name].join(separator);
  const hashed = withHash(plain, pairKey(pair), MAX_NAME);
  return plain.length <= MAX_NAME ? [plain, hashed] : [hashed];
}

export function clusterLabels({ type, name }: ClusterId): StringMap {
  return { [labels.clusterName]: labelValue(name), [labels.clusterType]: type };
}

export function profileLabels({ kind, name }: ProfileId): StringMap {
  return { [kind === "Profile" ? labels.profileName : labels.clusterProfileName]: labelValue(name) };
}
