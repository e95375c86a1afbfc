/** What a profile's status remembers of its rollouts. Decisions rest on it, so it outlives any controller. */
import { z } from "zod";
import { atomicList, bareFlag, integer, optional, type Shape, text, dateTime } from "../crd/fields.ts";

const phase = z.enum(["Progressing", "Complete", "Halted", "RollingBack", "RolledBack"]);

const failedUpdate = z.object({
  cluster: z.string().describe("The cluster, as type/namespace/name."),
  sources: text("A digest of the sources that only this cluster reads. A change in them ends a halt."),
});

export const rolloutRecord = z.object({
  id: z.string().describe("A digest of the spec and of the sources that all clusters share."),
  phase: optional(phase, "Where it stands."),
  run: integer("Counts the profile's rollouts and their retries. Each update records it."),
  firstRun: integer("Updates of this run or a later one are those that a rollback undoes."),
  wave: integer("The index of the latest wave to have begun."),
  waveName: text("Its name."),
  soakUntil: dateTime("Set once that wave is healthy, while the next has to wait."),
  approved: atomicList(z.string(), "The manual waves that have been approved for this rollout."),
  awaitingApproval: optional(
    z.object({
      wave: z.string().describe("The manual wave that is next."),
      id: z.string().describe("Put it in the annotation fleetwright.io/promote to let that wave begin."),
    }),
    "Set while the rollout waits for a person.",
  ),
  version: text("What is stored of it, where that includes sources that only some clusters read."),
  entry: text("Its id in the history, once such a source has been edited."),
  failed: atomicList(failedUpdate, "The updates that count against maxFailures."),
  cause: text("The failure that halted it."),
  retry: text("The last fleetwright.io/retry annotation that was acted on."),
  lastGood: text("The latest rollout that completed. Clusters that join while this one is held back get it."),
  lastGoodVersion: text("The version that it had then."),
});

export type RolloutRecord = Shape<typeof rolloutRecord>;

export const pastRollout = z.object({
  id: z.string().describe("The rollout."),
  version: text("What is stored of it, where that includes sources that only some clusters read."),
  phase: phase.describe("How far it came."),
  commit: text("The commit of its Git source."),
  tag: text("The tag that the source's ref led to."),
  author: text("That commit's author, if the commit is what changed."),
  subject: text("And its subject."),
  manager: text("Otherwise, the field manager that made the edit."),
  charts: atomicList(z.string(), "The charts whose versions changed."),
  isUndo: bareFlag("Whether it went back to an earlier rollout."),
  generation: integer("The profile's generation when it began."),
  startTime: dateTime("When it began."),
  endTime: dateTime("When it completed, halted or was rolled back."),
});

export type PastRollout = Shape<typeof pastRollout>;

export const withdrawalRecord = z.object({
  recent: atomicList(
    z.object({
      time: z.string().meta({ description: "When they were allowed.", format: "date-time" }),
      count: z.int().describe("How many."),
    }),
    "Withdrawals that count against the limit for ten minutes.",
  ),
  cleared: atomicList(z.string(), "The ClusterSummaries that may now be withdrawn, by the start of their UID."),
  held: optional(
    z.object({
      id: z.string().describe("Names exactly this set. Put it in the annotation fleetwright.io/approve to approve it."),
      count: z.int().describe("How many clusters are in it."),
      byDefault: bareFlag("Whether the default limit holds it, and not a policy's."),
      rollout: text("The rollout that would leave clusters empty, if that is the cause."),
    }),
    "Withdrawals that wait for approval.",
  ),
});

export type WithdrawalRecord = Shape<typeof withdrawalRecord>;

const slot = z.object({
  profile: z.string().describe("The profile, as kind/namespace/name."),
  cluster: z.string().describe("The cluster, as type/namespace/name."),
  summary: z.string().describe("The name of their ClusterSummary, in the cluster's namespace."),
  uid: z.string().describe("That ClusterSummary's UID."),
  attempt: z.int().describe("The one desired state that the slot allows, by its number."),
  revision: z.string().describe("The revision that it allows."),
  topology: text("The cluster's value of the maxPerTopology label when the slot was taken."),
});

/** Leave for one update, written to the API server before the update starts (rule 5). */
export type Slot = Shape<typeof slot>;

export const slots = atomicList(slot, "The updates that may be in flight. Each is recorded before it starts.");
