import { ReconcileError } from "../api/failure.ts";
import type { StringMap } from "../api/object.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { RenderBudget, revisionLimits } from "../render/budget.ts";
import { Results } from "../runtime/pool/results.ts";
import { inWorker } from "../source/jobs/in-worker.ts";
import { describeSource, type Source } from "../source/sources.ts";
import { type Files, type Found, Gatherer } from "./gatherer.ts";
import { documentKey } from "./generated/documents.ts";
import type { ClusterHistory } from "./generated/history.ts";
import { gatherInputs, type Inputs } from "./inputs.ts";
import type { PackedRevision } from "./job.ts";
import { LuaSources } from "./lua-sources.ts";
import { prepare } from "./prepare.ts";
import { inRevisionWorker, ProfileJobs, type RevisionWorker } from "./profile-jobs.ts";
import type { NamedVersion } from "./profile-version.ts";
import type { Reader } from "./references.ts";
import type { RenderDeps } from "./render-deps.ts";
import type { Revision } from "./revision.ts";
import { Unpacker } from "./unpacker.ts";

export interface Rendering {
  readonly digest: string;
  readonly revision: Revision;
  /** As JSON. */
  readonly size: number;
}

const CACHE_BYTES = 32 * 2 ** 20;
/** Unpacked files up to this size are kept for as long as their source is. */
const SMALL_FILES = 2 ** 20;
/** Keeping generated values takes up to this many runs of a script. */
const SCRIPT_RUNS = 3;

/**
 * Renders once for all the clusters that have the same inputs. A mistake in them is found once, too. This class only
 * reads and waits: whatever a user's input can make slow or large is a job for a worker.
 */
export class Renderer {
  readonly #results = new Results<Rendering | undefined>(CACHE_BYTES, (result) => result?.size ?? 0);
  readonly #unpacked = new Results<StringMap>(CACHE_BYTES, sizeOf);
  readonly #smallFiles = new WeakMap<Source, Map<string, StringMap>>();
  readonly #unpacker = new Unpacker();
  readonly #jobs: ProfileJobs;
  readonly #lua: LuaSources;

  constructor(
    private readonly deps: RenderDeps,
    worker: RevisionWorker = inRevisionWorker,
  ) {
    this.#jobs = new ProfileJobs(worker);
    this.#lua = new LuaSources(deps.scripts);
  }

  /** Cheap enough for every reconcile: it has templates run, but parses no YAML and starts no program. */
  gather(content: NamedVersion, cluster: Cluster, reader: Reader): Promise<Inputs> {
    const gatherer = new Gatherer(content, cluster, reader, this.#jobs);
    return gatherInputs(content.version, gatherer, (found, path) => this.#filesOf(found, path));
  }

  async render(inputs: Inputs, history: ClusterHistory): Promise<Rendering> {
    const { sharedDigest: digest, clusterUid } = inputs;
    await refuseBlanked(inputs, history);
    // Only rendering shows for certain whether values are generated, which no two clusters may share.
    const rendering =
      (await this.#results.get(digest, () => this.#renderUnlessGenerating(inputs))) ??
      (await this.#results.get(`${digest}/${clusterUid}/${history.key}`, () => this.#generate(inputs, history)));
    return rendering as Rendering;
  }

  async #renderUnlessGenerating(inputs: Inputs): Promise<Rendering | undefined> {
    const { job, files } = await prepare(inputs, this.deps, this.#lua);
    const result = await this.#jobs.render({ ...inputs, files }, job);
    return "lacks" in result ? undefined : this.#renderingOf(result);
  }

  async #generate(inputs: Inputs, history: ClusterHistory): Promise<Rendering> {
    const { job, files, scripts } = await prepare(inputs, this.deps, this.#lua);
    const live = new Map<string, object | undefined>();
    const outputs = new Map<string, string[]>();
    const { isApplied } = history;
    const generation = { now: this.deps.clock.now(), previous: await history.previous(), isApplied, live, outputs };
    for (;;) {
      const result = await this.#jobs.render({ ...inputs, files }, job, generation);
      if (!("lacks" in result)) return this.#renderingOf(result);
      if (result.lacks === "live") {
        for (const of of result.documents) live.set(documentKey(of), await history.live(of));
        continue;
      }
      for (let run = 0; run < SCRIPT_RUNS; run++) {
        const budget = new RenderBudget();
        for (const [key, script] of scripts)
          outputs.set(key, [...(outputs.get(key) ?? []), await this.#lua.generate(script, budget)]);
      }
    }
  }

  async #renderingOf(packed: PackedRevision): Promise<Rendering> {
    const size = packed.manifests.reduce((sum, { json }) => sum + json.length, packed.rest.length);
    return { digest: packed.digest, revision: await this.#unpacker.unpack(packed), size };
  }

  async #filesOf({ id, source }: Found, path: string | undefined): Promise<Files> {
    if (source.blob === undefined) return { key: source.digest, files: source.files };
    const subject = describeSource(id);
    const key = JSON.stringify([source.digest, subject, path]);
    const small = this.#smallFiles.get(source) ?? new Map<string, StringMap>();
    const known = small.get(key);
    if (known) return { key, files: known };
    const files = await this.#unpacked.get(key, () =>
      inWorker("manifestFiles", [id, source, path, revisionLimits.characters], { subject }),
    );
    if (sizeOf(files) <= SMALL_FILES) this.#smallFiles.set(source, small.set(key, files));
    return { key, files };
  }
}

function sizeOf(files: StringMap): number {
  return Object.entries(files).reduce((sum, [name, text]) => sum + name.length + text.length, 0);
}

/** A failed `curl > file` or `helm template > file` leaves just this. A template that prints nothing has decided to. */
async function refuseBlanked({ manifests }: Inputs, history: ClusterHistory): Promise<void> {
  const blank = manifests.flatMap(({ fragments }) => fragments).filter((fragment) => fragment.isBlank);
  const objects = (blank.length > 0 && (await history.previous())?.objects) || [];
  const filled = new Set(objects.map(({ location }) => location.replace(/, line \d+$/, "")));
  const emptied = blank.find(({ location }) => filled.has(location));
  if (!emptied) return;
  const message = `${emptied.location} held objects and is now blank; to remove them, take the key or the reference away`;
  throw new ReconcileError("SourceInvalid", message);
}
