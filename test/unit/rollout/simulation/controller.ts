/** The three reconcilers that give out and use slots. Each may read old versions, and writes by compare-and-swap. */
import { directiveFor } from "../../../../src/rollout/directive.ts";
import { isStopped } from "../../../../src/rollout/member.ts";
import { hasSlots } from "../../../../src/rollout/policy.ts";
import { advance } from "../../../../src/rollout/progress.ts";
import {
  admitToPolicy,
  admitToProfile,
  grants,
  isSpent,
  requestOf,
  requestsOf,
  withoutIdle,
} from "../../../../src/rollout/slots.ts";
import { DEADLINE_MS, fallbackOf, memberOf, RETRY_DELAY_MS } from "./world.ts";

export function place(world, profile, pair, { summaryLag = 0, statusLag = 0 } = {}) {
  const { policy, now } = world;
  const { record, slots } = profile.status.read(statusLag);
  if (!pair.cluster.isPresent || record?.id !== profile.id) return;
  const member = memberOf(pair, record.id, summaryLag);
  const seen = member.update;
  const directive = pair.cluster.isPaused
    ? undefined
    : directiveFor(member, { record, policy, now, retryDelayMs: RETRY_DELAY_MS });
  const policySlots = world.status.read(statusLag).slots;
  const contents = {
    current: record.id,
    lastGood: record.lastGood,
    fallback: seen.terms?.fallback?.revision,
    same: seen.revision,
  };
  pair.wants = directive?.type === "start" ? contents[directive.content] : undefined;

  const request = requestOf(profile.key, { ...member, wants: pair.wants });
  if (!request) {
    const attempts = [...slots, ...policySlots].filter(({ uid }) => uid === seen.uid).map(({ attempt }) => attempt);
    const isHeld = pair.cluster.isPaused && seen.state === "busy";
    const sequence = Math.max(seen.sequence, ...attempts);
    pair.summary.swap(seen, { ...seen, sequence, state: isHeld ? "held" : seen.state });
    return;
  }
  if (profile.maxUpdate && !grants(slots, request)) return;
  if (hasSlots(policy) && !grants(policySlots, request)) return;
  const { purpose, run } = directive;
  const terms = { purpose, run, deadline: now + DEADLINE_MS, fallback: fallbackOf(seen, record) };
  const { attempt, revision } = request;
  const assigned = { ...seen, sequence: attempt, revision, terms, state: "busy", hasSucceeded: false };
  if (pair.summary.swap(seen, assigned)) world.desiredStates.push({ profile, pair, before: seen, after: assigned });
}

function situationOf({ policy, now }, profile, lag) {
  const { id, retry, maxUpdate } = profile;
  const members = profile.pairs.filter(({ cluster }) => cluster.isPresent).map((pair) => memberOf(pair, id, lag));
  return { id, policy, members, retry, maxUpdate, expedited: profile.expedite === id, now };
}

function holderOf(world, { uid }, lag) {
  const summaries = world.profiles.flatMap(({ pairs }) => pairs.map(({ summary }) => summary.read(lag)));
  return summaries.find((summary) => summary.uid === uid);
}

export function writeStatus(world, profile, { summaryLag = 0, statusLag = 0 } = {}) {
  const seen = profile.status.read(statusLag);
  const situation = situationOf(world, profile, summaryLag);
  const { members } = situation;
  const record = advance(seen.record, situation);
  const unspent = seen.slots.filter((slot) => !isSpent(slot, holderOf(world, slot, summaryLag), "maxUpdate"));
  const slots = profile.maxUpdate
    ? admitToProfile(withoutIdle(unspent, members, record), requestsOf(profile.key, members), profile.maxUpdate)
    : [];
  profile.status.swap(seen, { record, slots });
}

/** Decides now and returns the write, so that another controller can get in between. */
export function admit(world, { summaryLag = 0, statusLag = 0 } = {}) {
  const { policy, now } = world;
  if (!hasSlots(policy)) return () => {};
  const seen = world.status.read(statusLag);
  const halting = new Set();
  const queues = world.profiles.map((profile) => {
    const { record, slots } = profile.status.latest;
    const situation = situationOf(world, profile, summaryLag);
    const isHalting = record && !isStopped(record) && isStopped(advance(record, situation));
    if (isHalting) halting.add(profile.key);
    // What a member wants may date from before a halt, and a placement that has not seen the halt would use the slot.
    const mayStart = (member) =>
      !isHalting &&
      record &&
      directiveFor(member, { record, policy, now, retryDelayMs: RETRY_DELAY_MS }).type === "start";
    const requests = requestsOf(profile.key, situation.members.filter(mayStart));
    return {
      profile: profile.key,
      requests: requests.filter((request) => !profile.maxUpdate || grants(slots, request)),
      skipsInterval: situation.expedited,
    };
  });
  // Kept until the halt is on record, or a controller that has not seen the failure would give the room away.
  const unspent = seen.slots.filter(
    (slot) => halting.has(slot.profile) || !isSpent(slot, holderOf(world, slot, summaryLag), "policy"),
  );
  const caps = { ...policy, maxPerTopology: policy.maxPerTopology?.max };
  const { slots, lastStart, lastProfile } = admitToPolicy({ ...seen, slots: unspent }, queues, {
    caps,
    strays: [],
    now,
  });
  return () => world.status.swap(seen, { slots, lastStart, lastProfile });
}
