/** The artifacts of Flux's source-controller. */
import { z } from "zod";
import { digestOf } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import type { Clock } from "../runtime/clock.ts";
import { Listeners } from "../runtime/listeners.ts";
import { checkDigest, type Downloader } from "./download.ts";
import { FetchError } from "./http.ts";
import { Memo } from "./memo.ts";
import type { Objects } from "./objects.ts";
import { annotationsOf, blobSource, describeSource, type ObjectSourceId, type Source, sourceKey } from "./source.ts";

const GROUP = "source.toolkit.fluxcd.io";
const POLICY_ADVICE =
  "; Flux's default NetworkPolicy blocks downloads from other namespaces, so check that the NetworkPolicy " +
  "allow-fleetwright in config/overlays/flux is applied";
const maxCachedBytes = 128 * 1024 * 1024;

const fluxSource = z.object({
  status: z.object({
    artifact: z
      .object({ url: z.string().min(1), digest: z.string().default(""), revision: z.string().optional() })
      .optional(),
    conditions: z.array(z.object({ type: z.string(), reason: z.string().optional() })).optional(),
  }),
});

export class FluxSources {
  readonly changes = new Listeners<[sourceKey: string]>();
  readonly #artifacts: Memo<Source>;

  constructor(
    private readonly downloader: Downloader,
    private readonly objects: Objects,
    clock: Clock,
  ) {
    this.#artifacts = new Memo(clock, maxCachedBytes, ({ blob = "" }) => blob.length);
    objects.changes.add((key) => {
      if (key.includes(`.${GROUP}/`)) this.changes.notify(key.replace(`.${GROUP}/`, "/"));
    });
  }

  /** While Flux fails to fetch a newer revision, its last artifact stands. */
  async read(id: ObjectSourceId, options: { readonly live?: boolean }): Promise<Source | undefined> {
    const { kind, namespace, name } = id;
    const object = await this.objects.read({ apiVersion: `${GROUP}/v1`, kind, namespace, name }, options);
    if (!object) return undefined;
    const { artifact, conditions } = fluxSource.safeParse(object).data?.status ?? {};
    if (!artifact) {
      // Only the reason: Flux's message may quote a URL with its password.
      const reason = conditions?.find(({ type }) => type === "Ready")?.reason;
      throw new ReconcileError(
        "SourceUnavailable",
        `${describeSource(id)} has no artifact yet${reason ? ` (${reason})` : ""}`,
      );
    }
    const content = await this.#artifacts.get(`${sourceKey(id)}@${artifact.digest}`, () =>
      this.#download(id, artifact),
    );
    const annotations = annotationsOf(object);
    const commit = kind === "GitRepository" ? /[0-9a-f]{40,}$/.exec(artifact.revision ?? "")?.[0] : undefined;
    const digest = digestOf({ annotations, content: content.digest });
    return { ...content, annotations, digest, ...(commit && { origin: { commit } }) };
  }

  async #download(id: ObjectSourceId, { url, digest }: { url: string; digest: string }): Promise<Source> {
    const body = await this.downloader.get(url).catch((cause: unknown) => {
      if (!(cause instanceof ReconcileError)) throw cause;
      const advice = mayBeBlocked(cause) ? POLICY_ADVICE : "";
      throw new ReconcileError(cause.reason, `${describeSource(id)}: ${cause.message}${advice}`, { cause });
    });
    checkDigest(body, digest, describeSource(id));
    return blobSource(body.toString("base64"));
  }
}

/** A network plugin may drop the packets or reject them. Any answer, or a name that is unknown, has another cause. */
function mayBeBlocked({ reason, cause }: ReconcileError): boolean {
  if (reason !== "SourceUnavailable" || !(cause instanceof FetchError)) return false;
  return (cause.cause as NodeJS.ErrnoException | undefined)?.syscall !== "getaddrinfo";
}
