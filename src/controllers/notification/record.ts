/** Decides what is news. A message is on record before it is sent, so a restart neither loses one nor writes it twice. */
import { digestOf } from "../../api/digest.ts";
import { unlessEmpty } from "../../api/json.ts";
import type {
  Announcement,
  Message,
  Notification,
  NotificationRecord,
  NotificationSummary,
} from "../../api/spec/notifications.ts";
import { firstFew, shorten } from "../../api/wording.ts";
import { timestampOf } from "../../runtime/clock.ts";

export interface Occasion {
  readonly event: string;
  readonly isTrouble: boolean;
  readonly headline: string;
}

/** Where one subject stands. A subject that has none is forgotten. */
export interface Situation {
  readonly subject: string;
  /** Undefined where that is not known now, so that what was said last stands. */
  readonly state?: string;
  /** What to say when it comes to that state. */
  readonly news?: { readonly occasion: Occasion; readonly name: string; readonly details: string };
  /** How long after the last message this one has to wait. */
  readonly quietMs?: number;
}

const MAX_OUTBOX = 50;
const MAX_NAMED = 3;
const MAX_ITEMS = 10;
const MAX_TEXT = 3500;

/** Subjects that have come to the same occasion share a message. `until` says when one that is held back falls due. */
export function withNews(
  record: NotificationRecord,
  situations: readonly Situation[],
  notifications: readonly Notification[],
  owner: string,
  now: number,
): { readonly record: NotificationRecord; readonly hasNews: boolean; readonly until: number } {
  const said = new Map(record.announced?.map((each) => [each.subject, each]));
  const time = timestampOf(now);
  const items = new Map<Occasion, NonNullable<Situation["news"]>[]>();
  let until = Infinity;
  const announced = situations.flatMap(({ subject, state, news, quietMs }): Announcement | [] => {
    const last = said.get(subject);
    if (state === undefined || state === last?.state) return last ?? [];
    const dueAt = Date.parse(last?.time ?? "") + (quietMs ?? 0);
    if (last && dueAt > now) {
      until = Math.min(until, dueAt);
      return last;
    }
    if (news && !items.get(news.occasion)?.push(news)) items.set(news.occasion, [news]);
    return { subject, state, time };
  });
  const names = [...new Set(notifications.map(({ name }) => name))];
  const messages = [...items].map(([{ event, isTrouble, headline }, all]): Message => {
    const rest = all.length > MAX_ITEMS ? [`and ${all.length - MAX_ITEMS} more`] : [];
    const text = shorten([...all.slice(0, MAX_ITEMS).map(({ details }) => details), ...rest].join("\n\n"), MAX_TEXT);
    const title = shorten(`${headline}: ${firstFew(all, MAX_NAMED, ({ name }) => name)}`.replace(/\s+/g, " "), 200);
    return { id: digestOf([owner, now, event, text]).slice(-24), time, event, isTrouble, title, text, pending: names };
  });
  const waiting = [...onlyFor(record.outbox, (name) => names.includes(name)), ...messages];
  const next = {
    since: record.since ?? time,
    announced: unlessEmpty(announced.sort((a, b) => (a.subject < b.subject ? -1 : 1))),
    outbox: unlessEmpty(waiting.slice(-MAX_OUTBOX)),
    dropped: (record.dropped ?? 0) + Math.max(waiting.length - MAX_OUTBOX, 0) || undefined,
    summaries: unlessEmpty(record.summaries?.filter(({ name }) => names.includes(name)) ?? []),
  };
  return { record: next, hasNews: messages.length > 0, until };
}

/** `tried` has the messages that were sent in turn. If the last was delivered, those before it are given up. */
export function withResult(
  record: NotificationRecord,
  tried: readonly string[],
  summary: NotificationSummary,
): NotificationRecord {
  const done = summary.status === "Delivered" ? tried : [];
  const isDone = (name: string, message: Message): boolean => name === summary.name && done.includes(message.id);
  const summaries = [...(record.summaries ?? []).filter(({ name }) => name !== summary.name), summary];
  return {
    ...record,
    outbox: unlessEmpty(onlyFor(record.outbox, (name, message) => !isDone(name, message))),
    dropped: (record.dropped ?? 0) + done.slice(1).length || undefined,
    summaries: summaries.sort((a, b) => (a.name < b.name ? -1 : 1)),
  };
}

function onlyFor(
  outbox: readonly Message[] | undefined,
  isOwed: (name: string, message: Message) => boolean,
): Message[] {
  return (outbox ?? [])
    .map((message) => ({ ...message, pending: message.pending.filter((name) => isOwed(name, message)) }))
    .filter(({ pending }) => pending.length > 0);
}
