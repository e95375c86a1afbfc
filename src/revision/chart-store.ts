import { LRUCache } from "lru-cache";
import { ReconcileError } from "../api/failure.ts";
import { type Chart, chartDigest, type ChartInfo, type ChartRequest } from "../source/chart.ts";
import type { Charts, PackOptions } from "../source/charts.ts";
import type { Source } from "../source/sources.ts";
import type { BlobStore } from "./blob-store.ts";

/** One package of a chart, by its digest in the store. */
export interface Pin extends ChartInfo {
  readonly digest: string;
}

/** Gets charts into the store, from which they are deployed. */
export class ChartStore {
  readonly #digests = new WeakMap<Chart, string>();
  readonly #packed = new LRUCache<string, Promise<Chart>>({ max: 16 });

  constructor(
    private readonly charts: Pick<Charts, "fetch" | "fromArchive">,
    private readonly store: Pick<BlobStore<Chart>, "save" | "find" | "distrust">,
  ) {}

  /** With an earlier pin, the result is that same version, and nothing is downloaded while it is still stored. */
  async pin(request: ChartRequest, earlier?: Pin): Promise<Pin> {
    if (earlier && (await this.keep(earlier.digest))) return earlier;
    try {
      return await this.#store(await this.charts.fetch({ ...request, version: earlier?.version ?? request.version }));
    } catch (error) {
      // Nothing tells us when a version is published or a credential corrected, so these are worth a retry as well.
      const isPassing = error instanceof ReconcileError && ["SourceNotFound", "SourceInvalid"].includes(error.reason);
      throw isPassing ? new ReconcileError("SourceUnavailable", error.message, { cause: error }) : error;
    }
  }

  /** For a chart inside a Git folder or a Flux source. */
  async pack(source: Source, path: string, origin: string, options: PackOptions): Promise<Pin> {
    const key = JSON.stringify([source.digest, path, options]);
    const packing = this.#packed.get(key) ?? this.charts.fromArchive(source.blob ?? "", path, origin, options);
    this.#packed.set(key, packing);
    packing.catch((error: unknown) => {
      if (!(error instanceof ReconcileError && error.reason === "TooLarge")) this.#packed.delete(key);
    });
    return this.#store(await packing);
  }

  /** Keeps the collector off a chart that is about to be named again. False if it is no longer there. */
  async keep(digest: string): Promise<boolean> {
    const chart = await this.store.find(digest);
    if (chart) await this.store.save(digest, chart);
    return chart !== undefined;
  }

  distrust(digest: string): void {
    this.store.distrust(digest);
  }

  async #store(chart: Chart): Promise<Pin> {
    const digest = this.#digests.get(chart) ?? chartDigest(chart);
    this.#digests.set(chart, digest);
    await this.store.save(digest, chart);
    return { ...chart.info, digest };
  }
}
