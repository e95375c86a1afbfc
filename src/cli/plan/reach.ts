/** Which profiles and clusters the given objects have a bearing on. */
import { type ClusterId, profileIdOf, profileKey } from "../../api/identity.ts";
import { isMapping } from "../../api/json.ts";
import { keyOf } from "../../api/object.ts";
import type { Profile } from "../../api/resources/profile.ts";
import { allPrerequisitesOf } from "../../controllers/profile/dependencies.ts";
import type { Profiles } from "../../controllers/profile/profiles.ts";
import type { Edit } from "./edits.ts";

/** Whether a cluster or a set is given, which can change what any profile selects. */
export function movesClusters(edits: readonly Edit[]): boolean {
  return edits.some(({ type }) => ["SveltosCluster", "ClusterSet", "Set"].includes(type.kind));
}

export class Reach {
  /** By kind and key, as a reader announces what it reads. */
  readonly #given: ReadonlySet<string>;
  readonly #sourceNames: readonly string[];
  readonly #prerequisites: ReadonlySet<string>;
  readonly #movesClusters: boolean;

  constructor(edits: readonly Edit[], profiles: Profiles) {
    const of = (...kinds: readonly string[]): Edit[] => edits.filter(({ type }) => kinds.includes(type.kind));
    this.#given = new Set(edits.map(({ type, after }) => `${type.kind}/${keyOf(after.metadata)}`));
    this.#sourceNames = of("ConfigMap", "Secret").map(({ after }) => after.metadata.name);
    this.#movesClusters = movesClusters(edits);
    // The old version counts too: a prerequisite that is no longer named may leave.
    const versions = of("ClusterProfile", "Profile").flatMap(
      ({ before, after }) => [before ?? after, after] as Profile[],
    );
    const needed = versions.flatMap((profile) => allPrerequisitesOf(profile, profiles.peersOf(profileIdOf(profile))));
    this.#prerequisites = new Set(needed.map((profile) => profileKey(profileIdOf(profile))));
  }

  /** Errs towards yes. It spares reading the sources and charts of profiles that cannot be concerned. */
  mayConcern(profile: Profile): boolean {
    return this.isGiven(profile) || this.mayMove(profile) || this.mayRead(profile);
  }

  isGiven({ kind, metadata }: Profile): boolean {
    return this.#given.has(`${kind}/${keyOf(metadata)}`);
  }

  /** Whether it could join or leave a cluster although it is not given itself. */
  mayMove(profile: Profile): boolean {
    return this.#movesClusters || this.#prerequisites.has(profileKey(profileIdOf(profile)));
  }

  mayRead({ spec }: Profile): boolean {
    return mentions(spec, this.#sourceNames);
  }

  hasCluster(cluster: ClusterId): boolean {
    return cluster.type === "Sveltos" && this.#given.has(`SveltosCluster/${keyOf(cluster)}`);
  }

  /** `topic` is what `subscribingReader` announces. */
  hasTopic(topic: string): boolean {
    const [kind = "", ...key] = topic.split("/");
    return this.#given.has([kind.replace(/\..*/, ""), ...key.slice(0, 2)].join("/"));
  }
}

/** A name that is a template could come to anything. */
export function mentions(value: unknown, names: readonly string[]): boolean {
  if (names.length === 0) return false;
  if (Array.isArray(value)) return value.some((item) => mentions(item, names));
  if (!isMapping(value)) return false;
  const { name } = value;
  if (typeof name === "string" && (name.includes("{{") || names.includes(name))) return true;
  return Object.values(value).some((item) => mentions(item, names));
}
