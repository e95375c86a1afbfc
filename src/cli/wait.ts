/** `fleetwright wait` and `fleetwright rollout status`. */
import pLimit from "p-limit";
import { describeProfile, type ProfileId, profileIdOf } from "../api/identity.ts";
import { isTerminating } from "../api/object.ts";
import type { Profile } from "../api/resources/profile.ts";
import { firstFew } from "../api/wording.ts";
import { printData } from "./common/data.ts";
import { CliError } from "./common/errors.ts";
import type { Feed } from "./common/feed.ts";
import type { Io } from "./common/io.ts";
import type { OutputFlags } from "./common/options.ts";
import type { Output } from "./common/output.ts";
import { readProfiles } from "./status/fleet.ts";
import { nameOf, parseProfile } from "./status/reference.ts";
import { type ProfileLine, profileReport } from "../status/reports.ts";
import { bar, countsText, groupLines, reasonSpan, troubleLines } from "./status/text.ts";
import { foremostOf, Session, type SessionFlags, withFeed } from "./wait/session.ts";

export interface WaitFlags extends SessionFlags, OutputFlags {
  readonly selector?: string;
  readonly all?: boolean;
  readonly untilApproval?: boolean;
}

/** `wait` asks for what the spec and sources say. `rollout` asks only for the end of the rollout on record. */
type Goal = "wait" | "rollout";

type Outcome = "done" | "failed" | "pending";

export function runWait(texts: readonly string[], flags: WaitFlags, io: Io, goal: Goal = "wait"): Promise<void> {
  if ([texts.length > 0, flags.selector !== undefined, flags.all].filter(Boolean).length !== 1)
    throw new CliError("say what to wait for, with either the names of profiles, or -l, or --all");
  const outcomeOf = (profile: Profile): Outcome => {
    const { ready, stalled, reason, degraded } = profileReport(profile);
    if (isTerminating(profile)) return "failed";
    if (reason === "Undone") return goal === "rollout" ? "done" : "failed";
    const isOver = ready || (flags.untilApproval && reason === "AwaitingPromotion");
    if (isOver) return goal === "wait" && degraded.length > 0 ? "pending" : "done";
    return stalled || reason === "RollingBack" ? "failed" : "pending";
  };
  const sessions: Session[] = [];
  const awaited = (): Profile[] =>
    sessions.flatMap(({ latest }) => (latest && outcomeOf(latest) !== "done" ? latest : []));
  return withFeed(flags, io, awaited, async (feed) => {
    const ids = await chosen(feed, texts, flags);
    sessions.push(...ids.map((id) => new Session(feed, id, ids.length > 1)));
    if (goal === "wait") await pLimit(8).map(sessions, (session) => session.annotate({}));
    const profiles = await untilOver(feed, sessions, outcomeOf, new Progress(io.err));

    const reports = profiles.map(profileReport);
    if (flags.output === "json" || flags.output === "yaml")
      printData(io.out, flags.output, texts.length === 1 ? reports[0] : reports);
    for (const report of flags.output ? [] : profiles.filter((each) => outcomeOf(each) === "done").map(profileReport))
      io.out.line(`${describeProfile(report)}: `, reasonSpan(report.reason), `: ${report.message}`);
    fail(
      profiles.filter((each) => outcomeOf(each) === "failed"),
      io.err,
    );
  });
}

/** A profile that is being deleted is waited for only if it is named. */
async function chosen(feed: Feed, texts: readonly string[], { namespace, selector }: WaitFlags): Promise<ProfileId[]> {
  if (texts.length > 0)
    return [...new Set(texts)].map((text) => parseProfile(text, namespace, feed.client.endpoint.namespace));
  const found = (await readProfiles(feed, namespace, selector)).filter((profile) => !isTerminating(profile));
  if (found.length > 0) return found.map(profileIdOf);
  // A slip in a label would otherwise pass a pipeline that has deployed nothing.
  throw new CliError(selector === undefined ? "there are no profiles" : `no profile matches ${selector}`);
}

/** One failure ends it, as soon as the controller has answered for all. Those that depend on that one would never end. */
async function untilOver(
  feed: Feed,
  sessions: readonly Session[],
  outcomeOf: (profile: Profile) => Outcome,
  progress: Progress,
): Promise<Profile[]> {
  for (; ; await feed.changed()) {
    const profiles = (await Promise.all(sessions.map((session) => session.look()))).flatMap((each) => each ?? []);
    if (profiles.length < sessions.length) continue;
    const pending = profiles.filter((each) => outcomeOf(each) === "pending").map(profileReport);
    const hasFailed = profiles.some((each) => outcomeOf(each) === "failed");
    if (!pending[0] || (hasFailed && pending.every(({ reason }) => reason !== "Pending"))) {
      progress.clear();
      return profiles;
    }
    const lead = `${profiles.length - pending.length} of ${profiles.length} profiles done; ${nameOf(pending[0])}: `;
    progress.show(pending[0], profiles.length > 1 ? lead : "");
  }
}

function fail(failed: readonly Profile[], err: Output): void {
  const [only, second] = failed;
  if (!only) return;
  if (second) {
    err.lines(troubleLines(failed.map(profileReport), false));
    throw new CliError(
      `${failed.length} profiles have failed: ${firstFew(failed, 5, (each) => nameOf(profileIdOf(each)))}`,
    );
  }
  const report = profileReport(only);
  const name = describeProfile(report);
  if (isTerminating(only)) throw new CliError(`${name} is being deleted`);
  err.lines(groupLines(report.failures, false));
  const advice =
    report.reason === "Undone"
      ? 'The fleet does not run the current spec and sources, because "rollout undo" pinned an earlier rollout'
      : `"fleetwright status ${nameOf(report)}" shows each cluster`;
  throw new CliError(`${name}: ${report.reason}: ${report.message}\n${advice}`);
}

/** A bar on a terminal, and elsewhere a line for each change. */
class Progress {
  #shown = "";

  constructor(private readonly err: Output) {}

  show(report: ProfileLine, lead: string): void {
    const { counts } = report;
    const { reason, message } = foremostOf(report);
    const text = `${lead} ${countsText(counts)} ${reason} ${message}`;
    // Until the controller has observed the request, the counts are about something else.
    if (text === this.#shown || (reason === "Pending" && this.#shown)) return;
    this.#shown = text;
    const condition =
      reason === "Pending" ? ["Waiting for the controller to answer"] : [lead, reasonSpan(reason), `: ${message}`];
    const hasBar = this.err.isTerminal && reason !== "Pending";
    this.err.redraw(hasBar ? [[...bar(counts), ` ${countsText(counts)}`], condition] : [condition]);
  }

  clear(): void {
    if (this.err.isTerminal) this.err.redraw([]);
  }
}
