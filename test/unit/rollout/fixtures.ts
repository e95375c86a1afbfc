import { compilePolicy } from "../../../src/rollout/policy.ts";

export const NOW = Date.parse("2030-01-01T00:00:00Z");
export const MINUTE = 60_000;

export function policyObject(spec = {}, name = "careful") {
  return {
    apiVersion: "fleetwright.io/v1alpha1",
    kind: "RolloutPolicy",
    metadata: { name, uid: `uid-${name}`, resourceVersion: "1", generation: 1 },
    spec,
  };
}

export const policy = (spec = {}) => compilePolicy(policyObject(spec));

export const ring = (name, soak?) => ({ name, clusterSelector: { matchLabels: { ring: name } }, soak });

export const assignment = (revision) => ({ revision, rollout: revision, inputs: "", clusterUid: "", endpoint: "" });

/** Run 2 of a profile, which takes it from v1 to v2. */
export function record(fields = {}) {
  return { id: "v2", phase: "Progressing", run: 2, firstRun: 2, wave: 0, lastGood: "v1", ...fields };
}

/** A cluster that run 2 has started. */
export function touched(name, state, { terms = {}, update = {}, ...fields } = {}) {
  return {
    cluster: `Sveltos/fleet/${name}`,
    wave: 0,
    position: "current",
    update: {
      summary: name,
      uid: name,
      sequence: 2,
      state,
      hasSucceeded: state === "healthy",
      since: NOW,
      message: "check db fails",
      terms: { purpose: "update", run: 2, deadline: NOW, waitForWorkloads: true, fallback: assignment("v1"), ...terms },
      ...update,
    },
    ...fields,
  };
}

/** One that still has what run 1 gave it. */
export function behind(name, { state = "healthy", terms = {}, ...fields } = {}) {
  return touched(name, state, { position: "behind", terms: { run: 1, ...terms }, ...fields });
}

export function newcomer(name, fields = {}) {
  return behind(name, { state: "unassigned", update: { terms: undefined, sequence: 0 }, ...fields });
}
