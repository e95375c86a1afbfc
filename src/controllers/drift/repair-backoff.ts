/** Notices that the repairs of an object keep being undone, and spaces them out. */
import { type Backoff, backoffMs } from "../../runtime/backoff.ts";

/** Repairs in a row that are made at once. */
const PROMPT_REPAIRS = 3;

interface Repairs {
  repairs: number;
  /** When it was last repaired, or while a repair is put off, when that is due. */
  at: number;
  isPutOff: boolean;
  complaint?: string;
}

/** Those of one summary. An object's backoff ends once a repair has lasted for the backoff's longest delay. */
export class RepairBackoff {
  readonly #repairs = new Map<string, Repairs>();

  /** A complaint from before a restart stands for as long as a new one would. */
  constructor(
    private readonly backoff: Backoff,
    now: number,
    inherited?: string,
  ) {
    if (inherited) this.#repairs.set("", { repairs: 0, at: now, isPutOff: false, complaint: inherited });
  }

  isResting(subject: string, now: number): boolean {
    const record = this.#repairs.get(subject);
    return record !== undefined && record.isPutOff && now < record.at;
  }

  /** Call it on finding drift. False puts the repair off. */
  mayRepair(subject: string, cause: string, now: number): boolean {
    this.#expire(now);
    const record = this.#repairs.get(subject);
    if (!record || record.repairs < PROMPT_REPAIRS) return true;
    if (record.isPutOff) return now >= record.at;
    this.#repairs.delete("");
    const remedy = "stop that, or add the field to driftExclusions";
    record.complaint = `${subject} keeps being ${cause}, so it is repaired less often; ${remedy}`;
    record.at = now + backoffMs(this.backoff, record.repairs - PROMPT_REPAIRS + 1);
    record.isPutOff = true;
    return false;
  }

  repaired(subject: string, now: number): void {
    const record = this.#repairs.get(subject);
    this.#repairs.set(subject, { ...record, repairs: (record?.repairs ?? 0) + 1, at: now, isPutOff: false });
  }

  /** What to report, and when that or a repair next needs a look. */
  status(now: number): { readonly complaint?: string; readonly nextAt?: number } {
    this.#expire(now);
    const open = [...this.#repairs.values()].filter(({ complaint }) => complaint !== undefined);
    if (open.length === 0) return {};
    // One that fell due during this reconcile has not had its repair, and must not wait for the backoff's end.
    const times = open.map(({ at, isPutOff }) => (isPutOff ? at : at + this.backoff.maxMs));
    return { complaint: open[0]?.complaint, nextAt: Math.min(...times) };
  }

  /** Call it on finding no drift, so that a repair which was put off is no longer owed. */
  calm(subject: string): void {
    const record = this.#repairs.get(subject);
    if (record) record.isPutOff = false;
  }

  #expire(now: number): void {
    for (const [subject, { at }] of this.#repairs) {
      if (now >= at + this.backoff.maxMs) this.#repairs.delete(subject);
    }
  }
}
