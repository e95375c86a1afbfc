import { type ProfileId, profileKey } from "../../api/identity.ts";
import type { ProfileSnapshot } from "../../rollout/snapshot.ts";

interface Debt {
  readonly paid: Promise<void>;
  readonly pay: () => void;
  /** Whether the profile has changed again since its reading began. */
  isRenewed: boolean;
}

/** The plan in force for each profile, and whether a newer one is on its way. */
export class ProfileSnapshots {
  readonly #snapshots = new Map<string, ProfileSnapshot>();
  readonly #debts = new Map<string, Debt>();
  #isClosed = false;

  get(profile: ProfileId): ProfileSnapshot | undefined {
    return this.#snapshots.get(profileKey(profile));
  }

  list(): ProfileSnapshot[] {
    return [...this.#snapshots.values()];
  }

  set(snapshot: ProfileSnapshot): void {
    this.#snapshots.set(profileKey(snapshot.id), snapshot);
  }

  delete(profile: ProfileId): void {
    this.#snapshots.delete(profileKey(profile));
  }

  /** The plan, once every change seen so far has been read into it. */
  async latest(profile: ProfileId): Promise<ProfileSnapshot | undefined> {
    await this.#debts.get(profileKey(profile))?.paid;
    return this.get(profile);
  }

  /** Notes that the profile has to be read again. */
  outdate(profile: ProfileId): void {
    if (this.#isClosed) return;
    const debt = this.#debts.get(profileKey(profile));
    if (debt) {
      debt.isRenewed = true;
      return;
    }
    let pay = (): void => {};
    const paid = new Promise<void>((resolve) => {
      pay = resolve;
    });
    this.#debts.set(profileKey(profile), { paid, pay, isRenewed: true });
  }

  /** Runs a reading of the profile, and afterwards releases those who wait for it. */
  async reading<R>(profile: ProfileId, read: () => Promise<R>): Promise<R> {
    const debt = this.#debts.get(profileKey(profile));
    if (debt) debt.isRenewed = false;
    try {
      return await read();
    } finally {
      if (debt && !debt.isRenewed) {
        this.#debts.delete(profileKey(profile));
        debt.pay();
      }
    }
  }

  /** No more readings will come. Whoever waits for one finds no plan, and so decides nothing. */
  close(): void {
    this.#isClosed = true;
    this.#snapshots.clear();
    for (const { pay } of this.#debts.values()) pay();
    this.#debts.clear();
  }
}
