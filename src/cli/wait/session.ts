/** Annotates one profile, and waits until its status shows that the controller has observed that. */
import { randomUUID } from "node:crypto";
import { describeProfile, type ProfileId } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import type { Profile } from "../../api/resources/profile.ts";
import { versionOf } from "../../kube/snapshot.ts";
import { withClient } from "../common/connect.ts";
import { CliError } from "../common/errors.ts";
import { Feed } from "../common/feed.ts";
import type { Io } from "../common/io.ts";
import type { GlobalFlags } from "../common/options.ts";
import { readProfile } from "../status/fleet.ts";
import { annotate, parseProfile } from "../status/reference.ts";
import { isCurrent, profileReport } from "../status/reports.ts";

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
  ) {}

  /** Also asks the controller to read everything afresh, so that an older status is not taken for the new one. */
  async annotate(changes: Readonly<Record<string, string | null>>): Promise<Profile> {
    this.#written = await annotate(this.feed.client, this.id, { ...changes, [annotations.sync]: randomUUID() });
    return this.#written;
  }

  /** Like `annotate`, and returns the profile once the controller has observed the change. */
  async ask(changes: Readonly<Record<string, string | null>> = {}): Promise<Profile> {
    await this.annotate(changes);
    return this.until(isCurrent);
  }

  /** `holds` never sees a version older than our last write. */
  async until(holds: (profile: Profile) => boolean): Promise<Profile> {
    for (; ; await this.feed.changed()) {
      const profile = await readProfile(this.feed, this.id);
      const written = this.#written;
      if (written && versionOf(profile) < versionOf(written)) continue;
      this.latest = profile;
      // Someone else's newer request is as good as ours. One that was removed, or put back as it was, is not.
      const sync = profile.metadata.annotations?.[annotations.sync];
      if (written && (sync === undefined || sync === written.status?.observedSync)) await this.annotate({});
      else if (holds(profile)) return profile;
    }
  }
}

/** The timeout covers connecting as well. */
export async function withSession<T>(
  text: string,
  flags: SessionFlags,
  io: Io,
  use: (session: Session) => Promise<T>,
): Promise<T> {
  const deadline = new AbortController();
  let session: Session | undefined;
  const expire = (): void => deadline.abort(timedOut(session?.latest));
  const timer = Number.isFinite(flags.timeout) ? setTimeout(expire, flags.timeout) : undefined;
  const limited = { ...io, signal: AbortSignal.any([io.signal, deadline.signal]) };
  try {
    return await withClient(flags, limited, (client) => {
      const id = parseProfile(text, flags.namespace, client.endpoint.namespace);
      session = new Session(new Feed(client, limited, true), id);
      return use(session);
    });
  } finally {
    clearTimeout(timer);
    session?.feed.close();
  }
}

function timedOut(profile: Profile | undefined): CliError {
  const report = profile && profileReport(profile);
  const what = report ? `${describeProfile(report)}: ${report.reason}: ${report.message}` : "the API server";
  return new CliError(`timed out waiting for ${what}`, { exitCode: EXIT_TIMEOUT });
}
