/** Everything that reads content, wired to one set of caches and limits. */
import { once, setMaxListeners } from "node:events";
import { refusePrivate } from "./address.ts";
import { Charts } from "./charts.ts";
import type { SecretGuard } from "./cluster-secrets.ts";
import { Downloader } from "./download.ts";
import { FluxSources } from "./flux.ts";
import { type GitOptions, GitSources } from "./git.ts";
import { Objects, type ObjectsOptions } from "./objects.ts";
import type { SecretReader } from "./secrets.ts";
import { Sources } from "./sources.ts";
import { Urls } from "./urls.ts";

interface SourcesOptions extends ObjectsOptions, GitOptions {
  /** For checking provenance. By default it is looked up on PATH. */
  readonly helmBinary?: string;
  readonly sigstoreTrustedRoot?: string;
  /** For each request. */
  readonly fetchTimeoutMs?: number;
  /** The private hosts that a namespaced Profile may fetch from. */
  readonly profileAllowedHosts?: readonly string[];
  /** Asked about every Secret that is read for a namespaced Profile. */
  readonly guard: SecretGuard;
}

export interface Readers {
  readonly sources: Sources;
  readonly objects: Objects;
  readonly charts: Charts;
  /** Reading works before this is called. When the signal aborts, watches, polls and downloads end. */
  run(signal: AbortSignal): Promise<void>;
}

export function createSources(options: SourcesOptions): Readers {
  const { configMaps, clock, sigstoreTrustedRoot, helmBinary = "helm", fetchTimeoutMs: timeoutMs = 30_000 } = options;
  const secrets = guarded(options.secrets, options.guard);
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const downloader = new Downloader(
    { timeoutMs, env: process.env, signal: stop.signal },
    refusePrivate(options.profileAllowedHosts),
  );
  const objects = new Objects({ ...options, secrets }, stop.signal);
  const flux = new FluxSources(downloader, objects, clock);
  const git = new GitSources({ ...options, downloader, secrets, timeoutMs, signal: stop.signal });
  return {
    sources: new Sources(configMaps, secrets, flux, new Urls(downloader, secrets, clock, stop.signal), git),
    objects,
    charts: new Charts({ downloader, secrets, clock, helmBinary, sigstoreTrustedRoot, signal: stop.signal }),
    async run(signal) {
      if (!signal.aborted) await once(signal, "abort");
      stop.abort();
    },
  };
}

function guarded(secrets: SecretReader, guard: SecretGuard): SecretReader {
  return {
    onChange: (listener) => secrets.onChange(listener),
    async read(name, options) {
      const secret = await secrets.read(name, options);
      if (secret && options?.confined) guard(secret);
      return secret;
    },
  };
}
