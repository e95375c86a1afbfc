/** What is shown while a command waits for a profile: a bar on a terminal, and elsewhere a line for each change. */
import type { Output } from "../common/output.ts";
import type { ProfileLine } from "../status/reports.ts";
import { bar, countsText, reasonSpan } from "../status/text.ts";

export class Progress {
  #shown = "";

  constructor(private readonly err: Output) {}

  show({ counts, reason, message }: ProfileLine): void {
    const text = `${countsText(counts)} ${reason} ${message}`;
    // Until the controller answers, the counts are about something else.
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
