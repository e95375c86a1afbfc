/** What the API server would hold, and what the clusters do with it. */
import { waveOf } from "../../../../src/rollout/policy.ts";
import { assignment, NOW, policy, ring } from "../fixtures.ts";

export const DEADLINE_MS = 30_000;
export const RETRY_DELAY_MS = 120_000;

/** Every version of an object, so that a reader can be given an old one. */
export class Versions {
  constructor(first) {
    this.all = [first];
  }

  get latest() {
    return this.all.at(-1);
  }

  read(lag) {
    return this.all[Math.max(0, this.all.length - 1 - lag)];
  }

  swap(seen, next) {
    if (seen !== this.latest || JSON.stringify(seen) === JSON.stringify(next)) return false;
    this.all.push(next);
    return true;
  }
}

export function createWorld({ spec, soaks, profiles, clusters }) {
  const compiled = policy({ ...spec, waves: soaks.map((soak, index) => ring(`r${index}`, soak)) });
  const world = { policy: compiled, now: NOW, desiredStates: [] };
  world.status = new Versions({ slots: [], lastStart: 0, lastProfile: "" });
  world.clusters = clusters.map(({ ring, region, joinsLate }, index) => ({
    key: `Sveltos/fleet/c${index}`,
    wave: waveOf(compiled, { ring: `r${ring}` }),
    topology: region,
    isPresent: index === 0 || !joinsLate,
    isPaused: false,
  }));
  world.profiles = profiles.map(({ maxUpdate, isNew }, index) => ({
    key: `p${index}`,
    maxUpdate,
    id: "v1",
    edits: 1,
    /** For each revision, the clusters on which it never turns healthy, as a bit mask. */
    failsOn: { v1: 0 },
    status: new Versions({
      record: isNew ? undefined : { id: "v1", phase: "Complete", run: 1, firstRun: 1, lastGood: "v1" },
      slots: [],
    }),
    pairs: world.clusters.map((cluster, bit) => {
      const identity = { summary: `p${index}-c${bit}`, uid: `p${index}-c${bit}`, since: 0 };
      const summary =
        isNew || !cluster.isPresent
          ? { ...identity, sequence: 0, state: "unassigned", hasSucceeded: false }
          : { ...identity, sequence: 1, state: "healthy", hasSucceeded: true, revision: "v1", good: "v1" };
      return { cluster, bit, summary: new Versions(summary), wants: undefined };
    }),
  }));
  return world;
}

export function memberOf({ cluster, summary, wants }, id, lag) {
  const update = summary.read(lag);
  const position = cluster.isPaused ? "away" : update.revision === id ? "current" : "behind";
  return { cluster: cluster.key, wave: cluster.wave, topology: cluster.topology, position, update, wants };
}

export function fallbackOf({ terms, good }, record) {
  return (terms?.run ?? -1) >= record.firstRun ? terms.fallback : good && assignment(good);
}

/** The ClusterSummaryReconciler. */
export function deploy(world, profile, { cluster, bit, summary }) {
  const seen = summary.latest;
  if (seen.state !== "busy" || cluster.isPaused) return;
  const since = world.now;
  if (!((profile.failsOn[seen.revision] >> bit) & 1)) {
    summary.swap(seen, { ...seen, state: "healthy", hasSucceeded: true, good: seen.revision, since });
  } else if (world.now >= seen.terms.deadline) {
    summary.swap(seen, { ...seen, state: "failed", since, message: "not healthy in time" });
  }
}
