import type { KubeObject } from "../../api/object.ts";
import type { Notification, NotificationRecord } from "../../api/spec/notifications.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { sameJson } from "../../kube/equal.ts";
import { isNotFound } from "../../kube/errors.ts";
import { type Backoff, backoffMs } from "../../runtime/backoff.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import type { SecretReader } from "../../source/secrets.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { type Situation, withNews, withResult } from "./record.ts";
import { send } from "./send.ts";
import type { Refusal } from "./services.ts";

export interface Sender extends KubeObject {
  readonly spec?: { readonly notifications?: readonly Notification[] };
  readonly status?: { readonly notifications?: NotificationRecord };
}

export interface NotifierOptions {
  readonly secrets: SecretReader;
  readonly notifyDelayMs: number;
  readonly backoff: Backoff;
}

interface Dependencies<T extends Sender> extends NotifierOptions {
  readonly senders: CachedClient<T>;
  /** `record` has what has been said so far. Undefined while it is too early to tell. */
  readonly situationsOf: (sender: T, record: NotificationRecord) => readonly Situation[] | undefined;
}

const MAX_RETRY_AFTER_MS = 3_600_000;
const MAX_TRIED = 5;

/** Writes messages into the status of their sender, and delivers them from there. Nothing else waits for either. */
export class Notifier<T extends Sender> {
  readonly #writer: Controller;
  readonly #courier: Controller;
  /** By sender: when its news has had time to gather. */
  readonly #dueAt = new Map<string, number>();
  /** By sender and notification. */
  readonly #setbacks = new Map<string, { readonly count: number; readonly until: number }>();

  constructor(
    private readonly deps: Dependencies<T>,
    private readonly env: ReconcilerEnv,
  ) {
    const { senders, notifyDelayMs } = deps;
    const name = senders.type.kind.toLowerCase();
    this.#writer = new Controller({
      ...env,
      name: `${name}-news`,
      concurrency: 4,
      minIntervalMs: notifyDelayMs / 20,
      reconcile: (key) => this.#write(key),
    });
    this.#courier = new Controller({
      ...env,
      name: `${name}-delivery`,
      concurrency: 8,
      patienceMs: 1000,
      reconcile: (key, signal) => this.#deliver(key, signal),
    });
    senders.onChange((current) => current && this.wake(current.metadata.name));
  }

  get isIdle(): boolean {
    return this.#writer.isIdle && this.#courier.isIdle;
  }

  async run(signal: AbortSignal): Promise<void> {
    for (const { metadata } of this.deps.senders.list()) this.wake(metadata.name);
    await Promise.all([this.#writer.run(signal), this.#courier.run(signal)]);
  }

  wake(name: string): void {
    const { spec, status } = this.deps.senders.get(name) ?? {};
    if (spec?.notifications?.length || status?.notifications) this.#writer.enqueue(name);
  }

  async #write(name: string): Promise<Result> {
    const { senders, situationsOf, notifyDelayMs } = this.deps;
    const now = this.env.clock.now();
    const sender = senders.get(name);
    if (!sender) return void this.#dueAt.delete(name);
    let until = Infinity;
    const written = await this.#update(sender, (record, current) => {
      const { notifications = [] } = current.spec ?? {};
      if (notifications.length === 0) return undefined;
      const situations = situationsOf(current, record);
      const news = situations && withNews(record, situations, notifications, current.metadata.uid, now);
      const dueAt = news?.hasNews ? (this.#dueAt.get(name) ?? now + notifyDelayMs) : now;
      if (dueAt > now) this.#dueAt.set(name, dueAt);
      until = dueAt > now ? dueAt : (news?.until ?? Infinity);
      return news && dueAt <= now ? news.record : { ...record, since: record.since ?? news?.record.since };
    });
    if (until !== this.#dueAt.get(name)) this.#dueAt.delete(name);
    for (const each of new Set(written?.outbox?.flatMap(({ pending }) => pending)))
      this.#courier.enqueue(`${name} ${each}`);
    return until === Infinity ? undefined : { requeueAfterMs: until - now };
  }

  async #deliver(key: string, signal: AbortSignal): Promise<Result> {
    const { senders, secrets, backoff } = this.deps;
    const { clock, log } = this.env;
    const [senderName, name] = [key.slice(0, key.indexOf(" ")), key.slice(key.indexOf(" ") + 1)];
    const sender = senders.get(senderName);
    const waiting = sender?.status?.notifications?.outbox?.filter(({ pending }) => pending.includes(name)) ?? [];
    const namesakes = sender?.spec?.notifications?.filter((each) => each.name === name) ?? [];
    if (!sender || waiting.length === 0 || !namesakes[0]) return void this.#setbacks.delete(key);
    const { count = 0, until = 0 } = this.#setbacks.get(key) ?? {};
    if (until > clock.now()) return { requeueAfterMs: until - clock.now() };

    let refusal: Refusal | undefined = { problem: "two notifications have this name" };
    const tried: string[] = [];
    // A message that is refused just before the next is taken will never pass, and must not hold up the rest.
    for (const message of namesakes[1] ? [] : waiting.slice(0, MAX_TRIED)) {
      tried.push(message.id);
      refusal = await send({ ...this.env, secrets }, sender, namesakes[0], message, signal);
      if (!refusal?.mayBeContent) break;
    }
    if (refusal && signal.aborted) return;
    const waitMs = Math.max(Math.min(refusal?.retryAfterMs ?? 0, MAX_RETRY_AFTER_MS), backoffMs(backoff, count + 1));
    if (refusal) this.#setbacks.set(key, { count: count + 1, until: clock.now() + waitMs });
    else this.#setbacks.delete(key);
    if (refusal && count === 0)
      log.warn({ sender: senderName, notification: name }, `a message was not delivered: ${refusal.problem}`);
    const status = refusal ? "FailedToDeliver" : "Delivered";
    await this.#update(sender, (record) =>
      withResult(record, tried, { name, status, failureMessage: refusal?.problem }),
    );
    return { requeueAfterMs: refusal ? waitMs : 1 };
  }

  async #update(
    sender: T,
    change: (record: NotificationRecord, current: T) => NotificationRecord | undefined,
  ): Promise<NotificationRecord | undefined> {
    const senders = this.deps.senders as unknown as CachedClient<Sender>;
    try {
      const written = await senders.updateStatus(sender, (current) => {
        const before = current.status?.notifications;
        const notifications = change(before ?? {}, current as T);
        return sameJson(notifications ?? {}, before ?? {}) ? undefined : { ...current.status, notifications };
      });
      return written.status?.notifications;
    } catch (error) {
      if (isNotFound(error)) return undefined;
      throw error;
    }
  }
}
