/** `fleetwright wait` and `fleetwright rollout status`. */
import { describeProfile } from "../api/identity.ts";
import { isTerminating } from "../api/object.ts";
import { printData } from "./common/data.ts";
import { CliError } from "./common/errors.ts";
import type { Io } from "./common/io.ts";
import type { OutputFlags } from "./common/options.ts";
import type { Output } from "./common/output.ts";
import { nameOf } from "./status/reference.ts";
import { type ProfileLine, profileReport } from "./status/reports.ts";
import { bar, countsText, groupLines, reasonSpan } from "./status/text.ts";
import { type SessionFlags, withSession } from "./wait/session.ts";

export interface WaitFlags extends SessionFlags, OutputFlags {}

/** `wait` asks for what the spec and sources say. `rollout` asks only for the end of the rollout on record. */
type Goal = "wait" | "rollout";

function outcomeOf({ ready, stalled, reason }: ProfileLine, goal: Goal): "done" | "failed" | "pending" {
  if (reason === "Undone") return goal === "rollout" ? "done" : "failed";
  if (ready) return "done";
  return stalled || reason === "RollingBack" ? "failed" : "pending";
}

export function runWait(text: string, flags: WaitFlags, io: Io, goal: Goal = "wait"): Promise<void> {
  return withSession(text, flags, io, async (session) => {
    const progress = new Progress(io.err);
    if (goal === "wait") await session.annotate({});
    const profile = await session.until((current) => {
      const report = profileReport(current);
      const isOver = isTerminating(current) || outcomeOf(report, goal) !== "pending";
      if (!isOver) progress.show(report);
      return isOver;
    });
    progress.clear();

    const report = profileReport(profile);
    const name = describeProfile(report);
    if (flags.output === "json" || flags.output === "yaml") printData(io.out, flags.output, report);
    if (isTerminating(profile)) throw new CliError(`${name} is being deleted`);
    if (outcomeOf(report, goal) === "done") {
      if (!flags.output) io.out.line(`${name}: `, reasonSpan(report.reason), `: ${report.message}`);
      return;
    }
    io.err.lines(groupLines(report.failures, false));
    const advice =
      report.reason === "Undone"
        ? 'The fleet does not run the current spec and sources, because "rollout undo" pinned an earlier rollout'
        : `"fleetwright status ${nameOf(report)}" shows each cluster`;
    throw new CliError(`${name}: ${report.reason}: ${report.message}\n${advice}`);
  });
}

/** A bar on a terminal, and elsewhere a line for each change. */
class Progress {
  #shown = "";

  constructor(private readonly err: Output) {}

  show({ counts, reason, message }: ProfileLine): void {
    const text = `${countsText(counts)} ${reason} ${message}`;
    // Until the controller has observed the request, the counts are about something else.
    if (text === this.#shown || (reason === "Pending" && this.#shown)) return;
    this.#shown = text;
    const condition =
      reason === "Pending" ? ["Waiting for the controller to answer"] : [reasonSpan(reason), `: ${message}`];
    const hasBar = this.err.isTerminal && reason !== "Pending";
    this.err.redraw(hasBar ? [[...bar(counts), ` ${countsText(counts)}`], condition] : [condition]);
  }

  clear(): void {
    if (this.err.isTerminal) this.err.redraw([]);
  }
}
