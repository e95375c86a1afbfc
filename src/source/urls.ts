/** Content at an HTTP or OCI URL. */
import { digestOf } from "../api/digest.ts";
import { parseDuration } from "../api/duration.ts";
import { ReconcileError } from "../api/failure.ts";
import { describeObject, keyOf } from "../api/object.ts";
import type { Clock } from "../runtime/clock.ts";
import { Listeners } from "../runtime/listeners.ts";
import { type Access, type Downloader, requireHttp } from "./download.ts";
import { Memo } from "./memo.ts";
import { pullArtifact } from "./oci.ts";
import { isOci, parseReference, Registry } from "./registry.ts";
import {
  plainCredentials,
  requireSecret,
  requireSourceType,
  type SecretReader,
  tokenServiceIn,
  valueOf,
} from "./secrets.ts";
import { blobSource, describeSource, type Source, sourceKey, type UrlSourceId } from "./source.ts";

const defaultIntervalMs = 300_000;
export const minIntervalMs = 1000;
const maxCachedBytes = 128 * 1024 * 1024;

/** A URL that has been read since its interval last ended. */
interface Poll {
  readonly secretKey: string | undefined;
  readonly contentKeys: Set<string>;
  cancel?: () => void;
}

/** When an interval ends, the content is dropped and a change announced. So a URL that nobody reads again is let go. */
export class Urls {
  readonly changes = new Listeners<[sourceKey: string]>();
  readonly #polls = new Map<string, Poll>();
  readonly #contents: Memo<Source>;

  constructor(
    private readonly downloader: Downloader,
    private readonly secrets: SecretReader,
    private readonly clock: Clock,
    private readonly signal: AbortSignal,
  ) {
    this.#contents = new Memo(clock, maxCachedBytes, ({ blob = "" }) => blob.length);
    secrets.onChange((changed) => {
      for (const [key, { secretKey }] of this.#polls) if (secretKey === changed) this.changes.notify(key);
    });
    const stopPolling = (): void => {
      for (const { cancel } of this.#polls.values()) cancel?.();
    };
    signal.addEventListener("abort", stopPolling, { once: true });
  }

  /** A live read does not wait for the interval to end. Those that come together still share one download. */
  async read(id: UrlSourceId, { live }: { readonly live?: boolean } = {}): Promise<Source> {
    const key = sourceKey(id);
    const intervalMs = intervalOf(id);
    // Before the Secret is read, so that no change to it is missed.
    this.#poll(key, id);
    let contentKey = key;
    try {
      const access = await this.#access(id);
      contentKey = `${key}/${digestOf(access)}`;
      return await this.#contents.get(contentKey, () => this.#download(id, access), live ? minIntervalMs : undefined);
    } finally {
      const poll = this.#poll(key, id);
      poll.contentKeys.add(contentKey);
      if (!this.signal.aborted) poll.cancel ??= this.clock.after(intervalMs, () => this.#expire(key, poll));
    }
  }

  #poll(key: string, { secret }: UrlSourceId): Poll {
    const poll = this.#polls.get(key) ?? { secretKey: secret && keyOf(secret), contentKeys: new Set() };
    this.#polls.set(key, poll);
    return poll;
  }

  #expire(key: string, { contentKeys }: Poll): void {
    this.#polls.delete(key);
    for (const contentKey of contentKeys) this.#contents.forget(contentKey);
    this.changes.notify(key);
  }

  async #access({ secret: name, insecureSkipTLSVerify: insecureSkipVerify, confined }: UrlSourceId): Promise<Access> {
    if (!name) return { insecureSkipVerify, confined };
    const secret = await requireSecret(this.secrets, name, { confined });
    requireSourceType(secret);
    // Sveltos trims these, so Secrets that were made for it may have spaces around them.
    const credentials = plainCredentials(secret, (text) => text.trim());
    const ca = valueOf(secret, "caFile")?.toString();
    if (credentials || ca)
      return { credentials, tokenService: tokenServiceIn(secret), ca, insecureSkipVerify, confined };
    const problem = "must have the key token, the keys username and password, or the key caFile";
    throw new ReconcileError("SourceInvalid", `${describeObject("Secret", name)} ${problem}`);
  }

  async #download(id: UrlSourceId, access: Access): Promise<Source> {
    const reference = isOci(id.url) ? parseReference(id.url) : undefined;
    const body = await (reference
      ? pullArtifact(
          new Registry(this.downloader, reference, { ...access, plainHTTP: id.plainHTTP }),
          reference.version,
        )
      : this.downloader.get(requireHttp(id.url).href, access));
    // More likely a file that is being written than a wish to remove everything.
    if (body.length === 0) throw new ReconcileError("SourceUnavailable", `${describeSource(id)} is empty`);
    return blobSource(body.toString("base64"));
  }
}

export function intervalOf(id: UrlSourceId): number {
  const ms = parseDuration(id.interval || "0");
  if (ms !== undefined) return Math.max(ms || defaultIntervalMs, minIntervalMs);
  throw new ReconcileError(
    "InvalidSpec",
    `${describeSource(id)}: interval "${id.interval}" is not a duration such as 5m`,
  );
}
