/** Annotates one profile, and waits until its status shows that the controller has observed that. */
import { randomUUID } from "node:crypto";
import { describeProfile, type ProfileId } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { isCurrent, type Profile } from "../../api/resources/profile.ts";
import { firstFew } from "../../api/wording.ts";
import { versionOf } from "../../kube/snapshot.ts";
import { withClient } from "../common/connect.ts";
import { CliError } from "../common/errors.ts";
import { Feed } from "../common/feed.ts";
import type { Io } from "../common/io.ts";
import type { GlobalFlags } from "../common/options.ts";
import { readProfile } from "../status/fleet.ts";
import { annotate, nameOf, parseProfile } from "../status/reference.ts";
import { type ProfileLine, profileReport } from "../../status/reports.ts";

export interface SessionFlags extends GlobalFlags {
  /** In milliseconds. */
  readonly timeout: number;
}

const EXIT_TIMEOUT = 2;

export class Session {
  /** The newest version seen. */
  latest: Profile | undefined;
  #written: Profile | undefined;

  constructor(
    readonly feed: Feed,
    readonly id: ProfileId,
    private readonly isAmongMany = false,
  ) {}

  /** Also asks the controller to read everything afresh, so that an older status is not taken for the new one. */
  async annotate(changes: Readonly<Record<string, string | null>>): Promise<Profile> {
    this.#written = await annotate(this.feed.client, this.id, { ...changes, [annotations.sync]: randomUUID() });
    return this.#written;
  }

  /** Like `annotate`, and returns the profile once the controller has observed the change. */
  async ask(changes: Readonly<Record<string, string | null>> = {}): Promise<Profile> {
    await this.annotate(changes);
    for (; ; await this.feed.changed()) {
      const profile = await this.look();
      if (profile && isCurrent(profile)) return profile;
    }
  }

  /** Undefined while the watch is behind our last write. */
  async look(): Promise<Profile | undefined> {
    const profile = await readProfile(this.feed, this.id, this.isAmongMany);
    const written = this.#written;
    if (written && versionOf(profile) < versionOf(written)) return undefined;
    this.latest = profile;
    // Someone else's newer request is as good as ours. One that was removed, or put back as it was, is not.
    const sync = profile.metadata.annotations?.[annotations.sync];
    if (!written || (sync !== undefined && sync !== written.status?.observedSync)) return profile;
    await this.annotate({});
    return undefined;
  }
}

export function withSession<T>(
  text: string,
  flags: SessionFlags,
  io: Io,
  use: (session: Session) => Promise<T>,
): Promise<T> {
  let session: Session | undefined;
  const awaited = (): Profile[] => (session?.latest ? [session.latest] : []);
  return withFeed(flags, io, awaited, (feed) => {
    session = new Session(feed, parseProfile(text, flags.namespace, feed.client.endpoint.namespace));
    return use(session);
  });
}

/** The timeout covers connecting as well. `awaited` gives the profiles that its message names. */
export async function withFeed<T>(
  flags: SessionFlags,
  io: Io,
  awaited: () => readonly Profile[],
  use: (feed: Feed) => Promise<T>,
): Promise<T> {
  const deadline = new AbortController();
  let feed: Feed | undefined;
  const expire = (): void => deadline.abort(timedOut(awaited().map(profileReport)));
  const timer = Number.isFinite(flags.timeout) ? setTimeout(expire, flags.timeout) : undefined;
  const limited = { ...io, signal: AbortSignal.any([io.signal, deadline.signal]) };
  try {
    return await withClient(flags, limited, (client) => use((feed = new Feed(client, limited, true))));
  } finally {
    clearTimeout(timer);
    feed?.close();
  }
}

/** What is being waited for. Once a profile is deployed, that can only be its workloads. */
export function foremostOf(report: ProfileLine): { readonly reason: string; readonly message: string } {
  return report.ready && report.health?.reason === "Degraded" ? report.health : report;
}

function timedOut([report, ...others]: readonly ProfileLine[]): CliError {
  const { reason, message } = report ? foremostOf(report) : {};
  const what = report ? `${describeProfile(report)}: ${reason}: ${message}` : "the API server";
  const besides = others.length > 0 ? `\nand for ${firstFew(others, 5, nameOf)}` : "";
  return new CliError(`timed out waiting for ${what}${besides}`, { exitCode: EXIT_TIMEOUT });
}
