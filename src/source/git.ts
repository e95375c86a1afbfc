/** Folders of Git repositories. A repository is asked once for all who read it, and each commit is fetched once. */
import pLimit from "p-limit";
import { digestOf } from "../api/digest.ts";
import { keyOf } from "../api/object.ts";
import { KeyedMutex } from "../kube/keyed-mutex.ts";
import type { Clock } from "../runtime/clock.ts";
import { Listeners } from "../runtime/listeners.ts";
import { Subscriptions } from "../runtime/subscriptions.ts";
import { describeUrl } from "./download.ts";
import { readGitAccess } from "./git/access.ts";
import { type GitAddress, parseGitAddress } from "./git/address.ts";
import type { Checkout } from "./git/checkout.ts";
import { isCommit, type Refs, resolveRef, type Target } from "./git/refs.ts";
import { Remote, type RemoteOptions } from "./git/remote.ts";
import { failureMemoryMs, Memo } from "./memo.ts";
import type { SecretReader } from "./secrets.ts";
import { describeSource, type GitUse, type Source, sourceKey, type UrlSourceId } from "./source.ts";
import { intervalOf, minIntervalMs } from "./urls.ts";

export interface GitOptions {
  /** Keeps only the files that a reference uses, so that a commit to any other starts no rollout. */
  readonly selectFiles: (checkout: Checkout, folder: string, use: GitUse, subject: string) => Promise<Source>;
  /** For a plan: a working copy that stands in for the repository. */
  readonly workingCopyOf?: (address: GitAddress) => Checkout | undefined;
}

interface Dependencies extends GitOptions, RemoteOptions {
  readonly secrets: SecretReader;
  readonly clock: Clock;
}

/** One that has been read since its interval last ended. */
interface Repository {
  readonly key: string;
  readonly remote: Remote;
  /** Source keys. */
  readonly readers: Set<string>;
  listing?: Listing;
  poll?: { readonly at: number; readonly cancel: () => void };
}

interface Listing {
  readonly refs: Promise<Refs>;
  /** Absent if it failed. */
  readonly digest?: string;
  readonly at: number;
  /** How often news had been expected when it was asked for. */
  readonly news: number;
}

const CACHE_BYTES = 128 * 2 ** 20;

export class GitSources {
  readonly changes = new Listeners<[sourceKey: string]>();
  readonly #repositories = new Map<string, Repository>();
  readonly #secretReaders = new Subscriptions();
  readonly #checkouts: Memo<Checkout>;
  readonly #selections: Memo<Source>;
  readonly #mutex = new KeyedMutex();
  readonly #limit = pLimit(8);
  #news = 0;

  constructor(private readonly deps: Dependencies) {
    this.#checkouts = new Memo(deps.clock, CACHE_BYTES, ({ size }) => size);
    this.#selections = new Memo(deps.clock, CACHE_BYTES, ({ blob = "" }) => blob.length);
    deps.secrets.onChange((secret) => {
      for (const key of this.#secretReaders.keysFor(secret)) this.changes.notify(key);
    });
    const stopPolling = (): void => {
      for (const { poll } of this.#repositories.values()) poll?.cancel();
    };
    deps.signal.addEventListener("abort", stopPolling, { once: true });
  }

  /** Someone may have pushed a moment ago. No live read is answered from what a repository said before now. */
  expectNews(): void {
    this.#news++;
  }

  /** Ends every interval now. */
  refresh(): void {
    for (const repository of this.#repositories.values()) this.#expire(repository);
  }

  async read(id: UrlSourceId, { live = false }: { readonly live?: boolean } = {}): Promise<Source> {
    const { secrets, selectFiles, workingCopyOf } = this.deps;
    const address = parseGitAddress(id.url);
    const { folder, ref } = address;
    const use = id.git ?? { use: "manifests" };
    const select = (version: string, checkout: () => Promise<Checkout>): Promise<Source> =>
      this.#selections.get(digestOf([version, id.url, use]), async () =>
        selectFiles(await checkout(), folder, use, describeSource(id)),
      );
    const workingCopy = workingCopyOf?.(address);
    if (workingCopy) return select("local", async () => workingCopy);

    for (const secret of [id.secret, use.ca]) if (secret) this.#secretReaders.add(sourceKey(id), keyOf(secret));
    const access = await readGitAccess(secrets, id, address.remote);
    const repository = this.#follow(
      id,
      digestOf([address.remote, access]),
      new Remote(address.remote, access, this.deps),
    );
    const target: Target = isCommit(ref)
      ? { id: ref.toLowerCase() }
      : resolveRef(await this.#list(repository, live), ref, describeUrl(address.remote));
    const version = `${repository.key}/${target.id}`;
    const fetch = (): Promise<Checkout> => this.#limit(() => repository.remote.fetch(target.id));
    const source = await select(version, () => this.#checkouts.get(version, fetch));
    return target.tag ? { ...source, origin: { ...source.origin, tag: target.tag } } : source;
  }

  /** It is asked again when the shortest interval among its readers ends. */
  #follow(id: UrlSourceId, key: string, remote: Remote): Repository {
    const { clock, signal } = this.deps;
    const intervalMs = intervalOf(id);
    const repository = this.#repositories.get(key) ?? { key, remote, readers: new Set() };
    this.#repositories.set(key, repository);
    repository.readers.add(sourceKey(id));
    const at = clock.now() + intervalMs;
    if (at < (repository.poll?.at ?? Infinity) && !signal.aborted) {
      repository.poll?.cancel();
      repository.poll = { at, cancel: clock.after(intervalMs, () => this.#expire(repository)) };
    }
    return repository;
  }

  #expire({ key, poll, readers }: Repository): void {
    poll?.cancel();
    this.#repositories.delete(key);
    for (const reader of readers) this.changes.notify(reader);
  }

  #list(repository: Repository, live: boolean): Promise<Refs> {
    const { clock } = this.deps;
    const [askedAt, needed] = [clock.now(), live ? this.#news : 0];
    return this.#mutex.take(repository.key, async () => {
      const last = repository.listing;
      const maxAgeMs = last?.digest === undefined ? failureMemoryMs : live ? minIntervalMs : Infinity;
      if (last && last.news >= needed && askedAt - last.at < maxAgeMs) return last.refs;
      const news = this.#news;
      const refs = this.#limit(() => repository.remote.listRefs());
      const digest = await refs.then((found) => digestOf([...found])).catch(() => undefined);
      repository.listing = { refs, digest, at: clock.now(), news };
      // All move to a commit together, or an object that it moves between two folders would be in neither.
      if (last && digest && digest !== last.digest)
        for (const reader of repository.readers) this.changes.notify(reader);
      return refs;
    });
  }
}
