/**
 * Calls and replies between the controller and an agent, which can reach each other only through one object. Each side
 * writes its own half of it. A call stays there until its reply has been read, so after a crash it may be carried out
 * twice, and every method has to allow for that.
 */
import { randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { z } from "zod";
import { clip } from "../api/conditions.ts";
import { isFailureReason, ReconcileError } from "../api/failure.ts";
import { unlessEmpty } from "../api/json.ts";
import { type Call, type Mailbox, MAX_CALLS, type Reply } from "../api/resources/cluster-agent.ts";
import { ApiError } from "../kube/errors.ts";
import type { Clock } from "../runtime/clock.ts";
import { failureOf } from "../runtime/failure.ts";

/** The object has four lists, and etcd allows it 1.5 MiB. */
const MAX_LIST_BYTES = 340_000;
const MAX_UNPACKED_BYTES = 8 * 2 ** 20;
/** What has been dealt with is cleared by the next write. Only above this size does it get a write of its own. */
const MAX_LEFTOVER_BYTES = 32_000;
/** So leftovers never keep a reply from fitting. */
const MAX_BODY_BYTES = MAX_LIST_BYTES - MAX_LEFTOVER_BYTES;

const outcome = z.object({
  result: z.unknown().optional(),
  error: z.object({ reason: z.string(), message: z.string(), code: z.int().optional() }).optional(),
});

interface ChannelOptions {
  readonly handle: (method: string, args: unknown) => Promise<unknown>;
  /** There is something new for `outgoing`. */
  readonly onChange: () => void;
  readonly clock: Clock;
}

interface Pending {
  readonly call: Call;
  readonly settle: (body: string | Error) => void;
}

/** The other side has not answered in time. The call may still be carried out. */
export class NoReplyError extends Error {
  override readonly name = "NoReplyError";
}

export class Channel {
  readonly #pending = new Map<string, Pending>();
  /** To the other side's open calls. */
  readonly #replies = new Map<string, Reply>();
  readonly #handling = new Map<string, Promise<void>>();
  #theirs: Mailbox = {};
  #calling = 0;

  constructor(private readonly options: ChannelOptions) {}

  get isIdle(): boolean {
    return this.#calling === 0 && this.#handling.size === 0;
  }

  /** Resolves once the calls that are being handled now have their replies. */
  async handled(): Promise<void> {
    await Promise.all(this.#handling.values());
  }

  async call(method: string, args: object, timeoutMs: number): Promise<unknown> {
    const { clock, onChange } = this.options;
    const id = randomBytes(9).toString("base64url");
    let cancel: (() => void) | undefined;
    this.#calling++;
    try {
      const call = { id, method, body: await pack(args) };
      const answer = await new Promise<string | Error>((settle) => {
        cancel = clock.after(timeoutMs, () => settle(new NoReplyError(`no answer within ${timeoutMs / 1000} s`)));
        this.#pending.set(id, { call, settle });
        onChange();
      });
      if (answer instanceof Error) throw answer;
      const { result, error } = outcome.parse(await unpack(answer));
      if (error) throw errorFrom(error);
      return result;
    } finally {
      cancel?.();
      this.#pending.delete(id);
      onChange();
      this.#calling--;
    }
  }

  failAll(error: Error): void {
    for (const { settle } of this.#pending.values()) settle(error);
  }

  /** Takes in both halves as they are stored. Our own says which calls an earlier process has answered. */
  receive(theirs: Mailbox = {}, ours: Mailbox = {}): void {
    this.#theirs = theirs;
    for (const { id, body } of theirs.replies ?? []) this.#pending.get(id)?.settle(body);
    const open = new Map(theirs.calls?.map((call) => [call.id, call]));
    for (const id of this.#replies.keys()) if (!open.has(id)) this.#replies.delete(id);
    for (const reply of ours.replies ?? []) if (open.has(reply.id)) this.#replies.set(reply.id, reply);
    for (const call of open.values()) {
      // A call that was taken back is still being handled, and counts, or there would be no limit.
      const isNew = !this.#replies.has(call.id) && !this.#handling.has(call.id);
      if (isNew && this.#handling.size < MAX_CALLS) this.#handling.set(call.id, this.#handle(call));
    }
  }

  /** Our half as it should be stored, given what it is now. */
  outgoing({ calls: sent = [], replies: answered = [] }: Mailbox = {}): Mailbox {
    const calls = fitting([...this.#pending.values()].map(({ call }) => call));
    // Those that are there keep their place, since the other side may not have read them yet.
    const replies = fitting(
      [...this.#replies.values()].sort((a, b) => Number(has(answered, b)) - Number(has(answered, a))),
    );
    const hasNews = calls.some((call) => !has(sent, call)) || replies.some((reply) => !has(answered, reply));
    const done = sent.filter((call) => !has(calls, call));
    const leftovers = [
      ...done,
      ...(this.#theirs.replies ?? []).filter((reply) => has(done, reply)),
      ...answered.filter((reply) => !has(replies, reply)),
    ];
    return hasNews || sizeOf(leftovers) > MAX_LEFTOVER_BYTES
      ? { calls: unlessEmpty(calls), replies: unlessEmpty(replies) }
      : { calls: unlessEmpty(sent), replies: unlessEmpty(answered) };
  }

  async #handle({ id, method, body }: Call): Promise<void> {
    const { handle, onChange } = this.options;
    const answer = await unpack(body)
      .then(async (args) => pack({ result: await handle(method, args) }))
      .catch((error: unknown) => pack({ error: describeError(error) }));
    this.#handling.delete(id);
    if (has(this.#theirs.calls ?? [], { id })) this.#replies.set(id, { id, body: answer });
    onChange();
  }
}

function has(list: readonly { readonly id: string }[], { id }: { readonly id: string }): boolean {
  return list.some((each) => each.id === id);
}

function sizeOf(list: readonly { readonly body: string }[]): number {
  return list.reduce((sum, { body }) => sum + body.length, 0);
}

/** The rest wait their turn. */
function fitting<T extends { readonly body: string }>(list: readonly T[]): T[] {
  let size = 0;
  return list.slice(0, MAX_CALLS).filter(({ body }) => (size += body.length) <= MAX_LIST_BYTES);
}

async function pack(value: object): Promise<string> {
  const json = JSON.stringify(value);
  const body = json.length > MAX_UNPACKED_BYTES ? undefined : (await promisify(gzip)(json)).toString("base64");
  if (body !== undefined && body.length <= MAX_BODY_BYTES) return body;
  throw new ReconcileError(
    "TooLarge",
    "a message between the agent and the controller is too large; split the profile",
  );
}

async function unpack(body: string): Promise<unknown> {
  try {
    const json = await promisify(gunzip)(Buffer.from(body, "base64"), { maxOutputLength: MAX_UNPACKED_BYTES });
    return JSON.parse(json.toString());
  } catch {
    throw new ReconcileError("APIError", "a message between the agent and the controller is damaged or too large");
  }
}

type SentError = NonNullable<z.output<typeof outcome>["error"]>;

function describeError(error: unknown): SentError {
  if (error instanceof ApiError) return { reason: error.reason, message: error.message, code: error.code };
  const { reason, message } = failureOf(error);
  return { reason, message: clip(message) };
}

function errorFrom({ reason, message, code }: SentError): Error {
  if (code !== undefined) return new ApiError({ code, reason, message });
  return new ReconcileError(isFailureReason(reason) ? reason : "APIError", clip(message));
}
