/** The profile of a ClusterPromotion carries the stages in an annotation. They are its selectors, and its waves. */
import { z } from "zod";
import { messageOf, ReconcileError } from "../api/failure.ts";
import { parseJson } from "../api/json.ts";
import { annotations } from "../api/labels.ts";
import type { Profile } from "../api/resources/profile.ts";
import { wave, type WaveSpec } from "../api/resources/rollout-policy.ts";
import { compilePolicy, compileWaves, type Policy } from "./policy.ts";

const FIELD = `the annotation ${annotations.stages}`;

export function stagesOf({ kind, metadata }: Profile): readonly WaveSpec[] | undefined {
  const text = kind === "ClusterProfile" ? metadata.annotations?.[annotations.stages] : undefined;
  if (text === undefined) return undefined;
  const { data } = z.array(wave).safeParse(parseJson(Buffer.from(text)));
  if (data) return data;
  throw new ReconcileError("InvalidSpec", `${FIELD} is not a list of waves`);
}

/** The stages replace a policy's waves, and its other limits hold. With no policy, those are the defaults. */
export function withStages(policy: Policy | undefined, profile: Profile): Policy | undefined {
  const stages = stagesOf(profile);
  if (!stages) return policy;
  const metadata = { name: "", uid: "", resourceVersion: "" };
  const base = policy ?? compilePolicy({ apiVersion: "", kind: "RolloutPolicy", metadata, spec: {} });
  try {
    const waves = compileWaves(stages, FIELD).map((each) =>
      // As in a profile, and unlike in a policy, an empty selector selects none.
      each.selector.isEmpty ? { ...each, selector: { ...each.selector, matches: () => false } } : each,
    );
    return { ...base, waves };
  } catch (error) {
    throw new ReconcileError("InvalidSpec", messageOf(error), { cause: error });
  }
}
