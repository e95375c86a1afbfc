import { LRUCache } from "lru-cache";
import { type Failure, isRetriable, ReconcileError } from "../api/failure.ts";
import type { StringMap } from "../api/object.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { FADING } from "../runtime/fading.ts";
import { manifestFiles } from "../source/tree.ts";
import type { ClusterHistory } from "./generated/history.ts";
import { type Render, renderKeepingValues } from "./generated/values.ts";
import { type Found, Gatherer, gatherInputs, type Inputs } from "./inputs.ts";
import type { NamedVersion } from "./profile-version.ts";
import type { Reader } from "./references.ts";
import { renderRevision } from "./render.ts";
import type { RenderDeps } from "./render-deps.ts";
import { type Revision, revisionDigest } from "./revision.ts";

export interface Rendering {
  readonly digest: string;
  readonly revision: Revision;
}

/** A mistake is kept as plain data: an Error's stack holds on to the parser that threw it, and all that it had read. */
type Result = Rendering | Failure | "generates";

const CACHE_BYTES = 32 * 2 ** 20;

/** Renders once for all the clusters that have the same inputs. A mistake in them is found once, too. */
export class Renderer {
  readonly #results = new LRUCache<string, Result>({
    ...FADING,
    maxSize: CACHE_BYTES,
    sizeCalculation: (result) => JSON.stringify(result).length,
  });
  readonly #underWay = new Map<string, Promise<Result>>();
  /** A rollout holds its sources, so their files are unpacked once and kept for as long as it is. */
  readonly #files = new WeakMap<object, Map<string | undefined, Promise<StringMap>>>();

  constructor(private readonly deps: RenderDeps) {}

  /** Cheap enough for every reconcile: it runs templates, but parses no YAML and starts no program. */
  gather(content: NamedVersion, cluster: Cluster, reader: Reader): Promise<Inputs> {
    const gatherer = new Gatherer(content, cluster, reader, this.deps.templates);
    return gatherInputs(content.version, gatherer, (found, path) => this.#filesOf(found, path));
  }

  async render(inputs: Inputs, history: ClusterHistory): Promise<Rendering> {
    const { sharedDigest: digest, clusterUid } = inputs;
    await refuseBlanked(inputs, history);
    const render: Render = (textOf) => renderRevision(inputs, this.deps, textOf);
    // Only rendering shows for certain whether values are generated, which no two clusters may share.
    let result = await this.#once(digest, () => unlessGenerating(render));
    if (result === "generates") {
      result = await this.#once(`${digest}/${clusterUid}/${history.key}`, () =>
        renderKeepingValues(render, history, this.deps.clock.now()),
      );
    }
    if (typeof result === "object" && "revision" in result) return result;
    const { reason, message } = result as Failure;
    throw new ReconcileError(reason, message);
  }

  async #once(key: string, render: () => Promise<Revision | "generates">): Promise<Result> {
    const known = this.#results.get(key) ?? this.#underWay.get(key);
    if (known) return known;
    const rendering = resultOf(render);
    this.#underWay.set(key, rendering);
    try {
      const result = await rendering;
      this.#results.set(key, result);
      return result;
    } finally {
      this.#underWay.delete(key);
    }
  }

  #filesOf({ id, source }: Found, path: string | undefined): Promise<StringMap> {
    const byPath = this.#files.get(source) ?? new Map<string | undefined, Promise<StringMap>>();
    const files = byPath.get(path) ?? manifestFiles(id, source, path);
    this.#files.set(source, byPath.set(path, files));
    return files;
  }
}

async function resultOf(render: () => Promise<Revision | "generates">): Promise<Result> {
  try {
    const revision = await render();
    return revision === "generates" ? revision : { digest: revisionDigest(revision), revision };
  } catch (error) {
    if (!(error instanceof ReconcileError) || isRetriable(error)) throw error;
    return { reason: error.reason, message: error.message };
  }
}

class Generates extends Error {}

function unlessGenerating(render: Render): Promise<Revision | "generates"> {
  return render(({ text, generator }) => (generator ? Promise.reject(new Generates()) : Promise.resolve(text))).catch(
    (error: unknown) => {
      if (error instanceof Generates) return "generates";
      throw error;
    },
  );
}

/** A failed `curl > file` or `helm template > file` leaves just this. A template that prints nothing has decided to. */
async function refuseBlanked({ manifests }: Inputs, history: ClusterHistory): Promise<void> {
  const blank = manifests.flatMap(({ fragments }) => fragments).filter((fragment) => fragment.isBlank);
  const objects = (blank.length > 0 && (await history.previous())?.objects) || [];
  const emptied = blank.find(({ location }) =>
    objects.some((object) => object.location.startsWith(`${location}, line `)),
  );
  if (!emptied) return;
  const message = `${emptied.location} held objects and is now blank; to remove them, take the key or the reference away`;
  throw new ReconcileError("SourceInvalid", message);
}
