/** What a RolloutPolicy's notifications say about the profiles that it applies to. */
import { conditionIn } from "../../api/conditions.ts";
import { describeProfile, profileIdOf, profileKey } from "../../api/identity.ts";
import { keyOf } from "../../api/object.ts";
import type { Profile } from "../../api/resources/profile.ts";
import type { NotificationRecord } from "../../api/spec/notifications.ts";
import { counted, firstFew } from "../../api/wording.ts";
import { workloadHealthIn } from "../../api/workload-health.ts";
import { runIdOf } from "../../rollout/approval.ts";
import { describeCurrent } from "../../rollout/history.ts";
import type { Occasion, Situation } from "./record.ts";

const occasions = {
  Halted: { event: "RolloutHalted", isTrouble: true, headline: "Rollout halted" },
  RolledBack: { event: "RolledBack", isTrouble: true, headline: "Rolled back" },
  Complete: { event: "RolloutComplete", isTrouble: false, headline: "Rollout complete" },
  approval: { event: "AwaitingPromotion", isTrouble: false, headline: "Waiting for approval" },
  held: { event: "WithdrawalHeld", isTrouble: true, headline: "Withdrawal held" },
  Degraded: { event: "Degraded", isTrouble: true, headline: "Degraded" },
  Healthy: { event: "Recovered", isTrouble: false, headline: "Healthy again" },
} satisfies Record<string, Occasion>;

/** After this a completed rollout is no news, and is forgotten, so that the record does not grow with the profiles. */
const COMPLETION_MS = 3_600_000;
const MAX_CAUSES = 3;

export function rolloutSituations(profiles: readonly Profile[], record: NotificationRecord, now: number): Situation[] {
  const said = new Map(record.announced?.map(({ subject, state }) => [subject, state]));
  const oldest = Math.max(Date.parse(record.since ?? "") || now, now - COMPLETION_MS);
  return profiles.flatMap((profile): Situation[] => {
    const id = profileIdOf(profile);
    const at = (topic: string, state?: string, occasion?: Occasion, details = ""): Situation => ({
      subject: `${topic} ${profileKey(id)}`,
      state,
      news: occasion && { occasion, name: keyOf(id), details: `${describeProfile(id)}: ${details}` },
    });
    const { rollout, history = [], withdrawals, conditions, degraded = [] } = profile.status ?? {};
    const situations: Situation[] = [];

    const title = rollout && describeCurrent(rollout, history);
    const [row] = history;
    if (rollout?.awaitingApproval) {
      const { wave, id: approval } = rollout.awaitingApproval;
      const command = `fleetwright rollout promote ${keyOf(id)} --id ${approval}`;
      situations.push(
        at("rollout", approval, occasions.approval, `wave ${wave} of ${title} waits. Approve it with: ${command}`),
      );
    } else if (rollout?.phase === "Halted" || rollout?.phase === "RolledBack") {
      const state = `${runIdOf(rollout)}/${rollout.run}/${rollout.phase}`;
      situations.push(
        at("rollout", state, occasions[rollout.phase], `${title} is ${rollout.phase}. ${rollout.cause ?? ""}`.trim()),
      );
    } else if (row?.phase !== "Complete") situations.push(at("rollout"));
    else if (Date.parse(row.endTime ?? "") >= oldest) {
      const change = [...(row.charts ?? []), row.subject, row.author ?? row.manager].filter(Boolean).join("; ");
      situations.push(
        at("rollout", row.endTime, occasions.Complete, `${title} is complete${change && ` (${change})`}`),
      );
    }

    const { held } = withdrawals ?? {};
    if (held) situations.push(at("withdrawal", "held", occasions.held, conditionIn(conditions)?.message));

    const health = workloadHealthIn(conditions);
    const causes = degraded
      .slice(0, MAX_CAUSES)
      .map(
        ({ message, count, clusters }) =>
          `\nOn ${counted(count, "cluster")}, such as ${firstFew(clusters.slice(0, 3), 3)}: ${message}`,
      );
    const wasDegraded = said.get(at("health").subject) === "Degraded";
    if (health?.reason === "Degraded")
      situations.push(
        at("health", "Degraded", occasions.Degraded, `workloads have stopped being ready${causes.join("")}`),
      );
    else if (wasDegraded)
      situations.push(
        health?.reason === "Healthy" ? at("health", "Healthy", occasions.Healthy, health.message) : at("health"),
      );
    return situations;
  });
}
