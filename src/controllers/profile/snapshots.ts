import { type ProfileId, profileKey } from "../../api/identity.ts";
import type { ProfileSnapshot } from "../../rollout/snapshot.ts";
import { Listeners } from "../../runtime/listeners.ts";

interface PendingRead {
  readonly done: Promise<void>;
  readonly finish: () => void;
  /** Whether the profile has changed again since its reading began. */
  isRenewed: boolean;
}

/** The snapshot in force for each profile, and whether a newer one is on its way. */
export class ProfileSnapshots {
  /** Fires with the snapshot that was in force before, once a profile has a new one or none. */
  readonly changes = new Listeners<[profile: ProfileId, previous: ProfileSnapshot | undefined]>();
  readonly #snapshots = new Map<string, ProfileSnapshot>();
  readonly #pending = new Map<string, PendingRead>();
  #isClosed = false;

  get(profile: ProfileId): ProfileSnapshot | undefined {
    return this.#snapshots.get(profileKey(profile));
  }

  list(): ProfileSnapshot[] {
    return [...this.#snapshots.values()];
  }

  /** Without a snapshot, the profile no longer exists. */
  replace(profile: ProfileId, snapshot: ProfileSnapshot | undefined): void {
    const previous = this.get(profile);
    if (snapshot) this.#snapshots.set(profileKey(profile), snapshot);
    else this.#snapshots.delete(profileKey(profile));
    this.changes.notify(profile, previous);
  }

  /** The snapshot, once every change seen so far has been read into it. */
  async latest(profile: ProfileId): Promise<ProfileSnapshot | undefined> {
    await this.#pending.get(profileKey(profile))?.done;
    return this.get(profile);
  }

  /** Notes that the profile has to be read again. */
  outdate(profile: ProfileId): void {
    if (this.#isClosed) return;
    const pending = this.#pending.get(profileKey(profile));
    if (pending) {
      pending.isRenewed = true;
      return;
    }
    let finish = (): void => {};
    const done = new Promise<void>((resolve) => {
      finish = resolve;
    });
    this.#pending.set(profileKey(profile), { done, finish, isRenewed: true });
  }

  /** Runs a reading of the profile, and afterwards releases those who wait for it. */
  async reading<R>(profile: ProfileId, read: () => Promise<R>): Promise<R> {
    const pending = this.#pending.get(profileKey(profile));
    if (pending) pending.isRenewed = false;
    try {
      return await read();
    } finally {
      if (pending && !pending.isRenewed) {
        this.#pending.delete(profileKey(profile));
        pending.finish();
      }
    }
  }

  /** No more readings will come. Whoever waits for one finds no snapshot, and so decides nothing. */
  close(): void {
    this.#isClosed = true;
    this.#snapshots.clear();
    for (const { finish } of this.#pending.values()) finish();
    this.#pending.clear();
  }
}
