/** Keeps a burst of events, or a trigger that feeds itself, from taking the controller away from everything else. */
import { causeOf } from "../../api/cause.ts";
import { type Condition, conditionIn } from "../../api/conditions.ts";
import { ReconcileError } from "../../api/failure.ts";
import { isCurrent, type Profile } from "../../api/resources/profile.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Event } from "./events.ts";

export const MAX_PROFILES = 5000;
/** New profiles of one trigger that have no result yet. */
const MAX_STARTING = 100;
/** One that takes longer, as on a cluster that hangs, no longer counts. */
const STARTING_MS = 30_000;
const MAX_DEPTH = 3;
const MAX_CHANGES = 20;
const CHANGES_MS = 60_000;

export const BURST: Condition = {
  reason: "AwaitingSlot",
  message: `more matches wait, since ${MAX_STARTING} new profiles start at a time`,
};

export function isStarting(profile: Profile): boolean {
  const reason = isCurrent(profile) ? conditionIn(profile.status?.conditions)?.reason : undefined;
  return reason === undefined || reason === "Provisioning" || reason === "Previewing";
}

export class Limits {
  /** By trigger: the profiles that are being created at this moment. */
  readonly #reserved = new Map<string, number>();
  /** By profile: when it was changed lately. */
  readonly #changes = new Map<string, number[]>();

  constructor(
    private readonly profiles: CachedClient<Profile>,
    private readonly clock: Clock,
  ) {}

  /** Runs `create` with how many of the wanted profiles it may make now, and why it may not make more. */
  async reserving(
    trigger: string,
    wanted: number,
    create: (room: number, obstacle: Condition) => Promise<void>,
  ): Promise<void> {
    const own = wanted > 0 ? this.profiles.byIndex("trigger", trigger) : [];
    const since = this.clock.now() - STARTING_MS;
    const starting = own.filter(
      (each) => isStarting(each) && Date.parse(each.metadata.creationTimestamp ?? "") > since,
    ).length;
    const reserved = this.#reserved.get(trigger) ?? 0;
    const left = MAX_PROFILES - own.length - reserved;
    const room = Math.max(Math.min(wanted, left, MAX_STARTING - starting - reserved), 0);
    const full: Condition = {
      reason: "TooLarge",
      message: `a trigger makes at most ${MAX_PROFILES} profiles; narrow its EventSource, or leave out oneForEvent`,
    };
    this.#reserved.set(trigger, reserved + room);
    try {
      await create(room, own.length >= MAX_PROFILES ? full : BURST);
    } finally {
      this.#reserved.set(trigger, (this.#reserved.get(trigger) ?? 0) - room);
    }
  }

  /** How many generated profiles lie behind a new one. Throws where each has only deployed the cause of the next. */
  depthOf({ cause, matches: [match] }: Event): number | undefined {
    const owner = cause.object && this.profiles.get(match?.owner ?? "");
    const behind = owner && causeOf(owner);
    const depth = behind && (behind.depth ?? 0) + 1;
    if (!depth || depth <= MAX_DEPTH) return depth;
    throw new ReconcileError(
      "DependencyCycle",
      `the trigger feeds itself: ${depth} generated profiles in a row have each deployed a new match`,
    );
  }

  /** When a profile that keeps changing may change again. Undefined if it may now. */
  restsUntil(profile: string): number | undefined {
    const times = (this.#changes.get(profile) ?? []).filter((time) => time > this.clock.now() - CHANGES_MS);
    if (times.length === 0) this.#changes.delete(profile);
    else this.#changes.set(profile, times);
    return times.length >= MAX_CHANGES ? (times[0] ?? 0) + CHANGES_MS : undefined;
  }

  noteChange(profile: string): void {
    this.#changes.set(profile, [...(this.#changes.get(profile) ?? []), this.clock.now()]);
  }

  forget(profile: string): void {
    this.#changes.delete(profile);
  }
}

export const RESTLESS: Condition = {
  reason: "AwaitingSlot",
  message: `its profile has changed ${MAX_CHANGES} times in a minute, and now waits; the trigger may be feeding itself`,
};
