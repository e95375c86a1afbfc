import { digestOf } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import type { StringMap } from "../api/object.ts";
import type { ConfigMap, Secret } from "../api/resources/builtin.ts";
import { decodeText } from "../api/text.ts";
import type { ContentCache } from "../kube/content-cache.ts";
import { Listeners } from "../runtime/listeners.ts";
import type { GitSources } from "./git.ts";
import { requireSourceType, type SecretReader } from "./secrets.ts";
import {
  annotationsOf,
  blobSource,
  describeSource,
  type ObjectSourceId,
  type Source,
  type SourceId,
  sourceKey,
  type UrlSourceId,
} from "./source.ts";

export { describeSource, type ObjectSourceId, type Source, type SourceId, sourceKey, type UrlSourceId };

const ARCHIVE_KEY = "kustomize.tar.gz";

interface ReadOptions {
  /** Ask the API server, not the cache. A URL is fetched again, unless that was done in the last second. */
  readonly live?: boolean;
}

interface Reader<Id> {
  readonly changes: Listeners<[sourceKey: string]>;
  read(id: Id, options: ReadOptions): Promise<Source | undefined>;
}

/** Reads content from ConfigMaps, Secrets, Flux sources, URLs and Git. */
export class Sources {
  readonly changes = new Listeners<[sourceKey: string]>();
  /** A source shared by a thousand clusters is decoded and hashed once. */
  readonly #decoded = new WeakMap<object, Source>();
  readonly #archives = new WeakMap<object, Source>();

  constructor(
    private readonly configMaps: ContentCache<ConfigMap>,
    private readonly secrets: SecretReader,
    private readonly flux: Reader<ObjectSourceId>,
    private readonly urls: Reader<UrlSourceId>,
    readonly git: Reader<UrlSourceId> & Pick<GitSources, "expectNews" | "refresh">,
  ) {
    const announce = (key: string): void => {
      this.changes.notify(key);
      this.changes.notify(`${key}/archive`);
    };
    configMaps.onChange((key) => announce(`ConfigMap/${key}`));
    secrets.onChange((key) => announce(`Secret/${key}`));
    for (const reader of [flux, urls, git]) reader.changes.add((key) => this.changes.notify(key));
  }

  /** Undefined only when the API server itself says that the source does not exist. */
  async read(id: SourceId, options: ReadOptions = {}): Promise<Source | undefined> {
    if (id.kind === "URL") return (id.git ? this.git : this.urls).read(id, options);
    if (id.kind !== "ConfigMap" && id.kind !== "Secret") return this.flux.read(id, options);
    const name = { namespace: id.namespace, name: id.name };
    const object = await (id.kind === "Secret"
      ? this.secrets.read(name, { ...options, confined: id.confined })
      : this.configMaps.read(name, options));
    if (!object) return undefined;
    if (id.kind === "Secret") requireSourceType(object);
    const known = id.archive ? this.#archives : this.#decoded;
    const source = known.get(object) ?? (id.archive ? archiveIn(id, object) : decode(id, object));
    known.set(object, source);
    return source;
  }
}

function archiveIn(id: SourceId, object: ConfigMap): Source {
  const blob = (id.kind === "Secret" ? object.data : object.binaryData)?.[ARCHIVE_KEY];
  if (blob) return blobSource(blob, annotationsOf(object));
  const field = id.kind === "Secret" ? "data" : "binaryData";
  throw new ReconcileError("SourceInvalid", `${describeSource(id)} has no key "${ARCHIVE_KEY}" under ${field}`);
}

function decode(id: SourceId, object: ConfigMap | Secret): Source {
  const files = id.kind === "Secret" ? decodeFiles(id, object.data ?? {}) : filesOfConfigMap(id, object);
  const annotations = annotationsOf(object);
  return { digest: digestOf({ annotations, files }), annotations, files };
}

/** kubectl puts a file that is not UTF-8, such as one saved by PowerShell, under binaryData. */
function filesOfConfigMap(id: SourceId, { data, binaryData = {} }: ConfigMap): StringMap {
  const manifests = Object.entries(binaryData).filter(([key]) => /\.(ya?ml|json)$/i.test(key));
  return { ...decodeFiles(id, Object.fromEntries(manifests)), ...data };
}

function decodeFiles(id: SourceId, encoded: StringMap): StringMap {
  return Object.fromEntries(
    Object.entries(encoded).map(([key, value]) => [
      key,
      decodeText(Buffer.from(value, "base64"), describeSource(id, key)),
    ]),
  );
}
