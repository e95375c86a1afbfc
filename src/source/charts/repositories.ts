/** The two kinds of chart repository behind one interface. */
import { posix } from "node:path";
import { digestOf } from "../../api/digest.ts";
import { ReconcileError } from "../../api/failure.ts";
import type { Clock } from "../../runtime/clock.ts";
import {
  type Access,
  bodyOf,
  checkDigest,
  describeUrl,
  type Downloader,
  requireHttp,
  StatusError,
} from "../download.ts";
import { inIndexWorker } from "../jobs/in-worker.ts";
import { Memo } from "../memo.ts";
import { digestAt, listLayers, listTags, pullLayer } from "../oci.ts";
import { isOci, parseReference, Registry, type RegistryAccess } from "../registry.ts";
import type { Offer } from "./index-file.ts";
import { verifySignature } from "./signatures.ts";
import type { Signer } from "./signers.ts";
import { isExactVersion, pickVersion } from "./versions.ts";

/** One chart in one repository, as seen with one set of credentials. */
export interface ChartListing {
  /** Without a final slash. */
  readonly repositoryURL: string;
  readonly name: string;
  readonly access: RegistryAccess;
}

interface Download {
  readonly archive: Buffer;
  /** Its provenance names the archive by this. HTTP repositories only. */
  readonly fileName?: string;
  readonly provenance?: Buffer;
}

/** Many charts share an index, so it is kept whole but compressed, and a chart is looked up in it once. */
interface Index {
  readonly deflated: Buffer;
  readonly size: number;
  readonly offers: Memo<Offer[]>;
}

/** How old a list of versions may be when it settles a range. */
export const rangeFreshnessMs = 15_000;

const MiB = 1024 * 1024;
const CACHED_INDEX_BYTES = 32 * MiB;
const CHART_LAYERS = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const PROVENANCE_LAYER = "application/vnd.cncf.helm.chart.provenance.v1.prov";

export function describeListing({ repositoryURL, name }: Pick<ChartListing, "repositoryURL" | "name">): string {
  return `chart ${name} in ${describeUrl(repositoryURL)}`;
}

export class Repositories {
  readonly #indexes: Memo<Index>;
  readonly #tags: Memo<Offer[]>;
  /** Only shares work and remembers misses. */
  readonly #searches: Memo<Offer>;

  constructor(
    private readonly downloader: Downloader,
    private readonly clock: Clock,
  ) {
    this.#indexes = new Memo(clock, CACHED_INDEX_BYTES, ({ deflated }) => deflated.length);
    this.#tags = new Memo(clock, 100_000, (offers) => offers.length);
    this.#searches = new Memo(clock, 1);
  }

  find(listing: ChartListing, wanted: string): Promise<Offer> {
    return this.#searches.get(digestOf([listing, wanted]), () => this.#search(listing, wanted), 0);
  }

  async versions(listing: ChartListing): Promise<string[]> {
    return (await this.#offers(listing, rangeFreshnessMs, () => {})).map(({ version }) => version);
  }

  async download(listing: ChartListing, offer: Offer, withProvenance: boolean): Promise<Download> {
    if (isOci(listing.repositoryURL)) return pull(this.#registry(listing), offer.location, withProvenance);
    try {
      return await this.#downloadListed(listing, offer, withProvenance);
    } catch (error) {
      this.forgetIndex(listing);
      throw error;
    }
  }

  /** The tag is read once. What is verified and what is pulled are then both named by that digest. */
  async downloadSigned(
    listing: ChartListing,
    offer: Offer,
    withProvenance: boolean,
    signer: Signer,
  ): Promise<Download> {
    const registry = this.#registry(listing);
    const digest = await digestAt(registry, offer.location);
    await verifySignature(registry, digest, signer, `version ${offer.version} of ${describeListing(listing)}`);
    return pull(registry, digest, withProvenance);
  }

  /** For when a download was not what the index promised: the chart may have been moved or replaced since. */
  forgetIndex(listing: ChartListing): void {
    this.#indexes.forget(indexKey(listing));
  }

  async #search(listing: ChartListing, wanted: string): Promise<Offer> {
    const origin = describeListing(listing);
    const isExact = isExactVersion(wanted);
    let isFresh = false;
    const list = (maxAgeMs: number): Promise<Offer[]> =>
      this.#offers(listing, maxAgeMs, () => {
        isFresh = true;
      });
    if (isExact && isOci(listing.repositoryURL)) {
      const tagged = await this.#findTag(listing, wanted);
      if (tagged) return tagged;
    }
    let offers = await list(isExact ? Number.POSITIVE_INFINITY : rangeFreshnessMs);
    if (!isFresh && !pickVersion(offers, wanted, origin)) offers = await list(0);
    const offer = pickVersion(offers, wanted, origin);
    if (offer) return offer;
    const newest = pickVersion(offers, ">=0.0.0-0", origin);
    const problem = newest ? `has no version "${wanted}"; the newest is ${newest.version}` : "was not found";
    throw new ReconcileError("SourceUnavailable", `${origin} ${problem}`);
  }

  /** Tried before listing, which some registries forbid. */
  async #findTag(listing: ChartListing, version: string): Promise<Offer | undefined> {
    const location = tagOf(version);
    try {
      await listLayers(this.#registry(listing), location);
      return { version, location };
    } catch (error) {
      if (error instanceof StatusError && error.status === 404) return undefined;
      throw error;
    }
  }

  async #offers(listing: ChartListing, maxAgeMs: number, onFetch: () => void): Promise<Offer[]> {
    if (isOci(listing.repositoryURL)) {
      const loadTags = async (): Promise<Offer[]> => {
        onFetch();
        const tags = await listTags(this.#registry(listing));
        return tags.map((tag) => ({ version: tag.replaceAll("_", "+"), location: tag }));
      };
      return this.#tags.get(digestOf(listing), loadTags, maxAgeMs);
    }
    const url = within(listing.repositoryURL, "index.yaml").href;
    const loadIndex = async (): Promise<Index> => {
      onFetch();
      const limits = { maxBytes: 100 * MiB, maxDeflatedBytes: CACHED_INDEX_BYTES };
      const answer = await this.downloader.request(url, { ...listing.access, ...limits });
      return {
        deflated: bodyOf(answer, url),
        size: answer.size,
        offers: new Memo(this.clock, 20_000, (offers) => offers.length),
      };
    };
    const subject = describeUrl(url);
    const { deflated, size, offers } = await this.#indexes.get(indexKey(listing), loadIndex, maxAgeMs);
    try {
      return await offers.get(listing.name, () =>
        inIndexWorker("offersInDeflated", [deflated, size, listing.name, subject], { subject }),
      );
    } catch (error) {
      this.forgetIndex(listing);
      throw error;
    }
  }

  async #downloadListed(
    listing: ChartListing,
    { version, location, digest }: Offer,
    withProvenance: boolean,
  ): Promise<Download> {
    const home = requireHttp(listing.repositoryURL);
    if (isOci(location)) {
      const reference = parseReference(tagOf(location));
      const registry = new Registry(this.downloader, reference, accessAt(listing.access, reference.host === home.host));
      return pull(registry, reference.version ?? tagOf(version), withProvenance);
    }
    const url = within(listing.repositoryURL, location);
    const access = accessAt(listing.access, url.origin === home.origin);
    const archive = await this.downloader.get(url.href, access);
    if (digest) checkDigest(archive, digest.includes(":") ? digest : `sha256:${digest}`, describeUrl(url.href));
    if (!withProvenance) return { archive };
    const fileName = posix.basename(url.pathname).replaceAll(/%2B/gi, "+");
    url.pathname += ".prov";
    return { archive, fileName, provenance: await this.downloader.get(url.href, access) };
  }

  #registry({ repositoryURL, name, access }: ChartListing): Registry {
    return new Registry(this.downloader, parseReference(`${repositoryURL}/${name}`), access);
  }
}

/** A tag cannot hold a `+`, so Helm writes `_`. */
function tagOf(version: string): string {
  return version.replaceAll("+", "_");
}

/** An index may point anywhere, and the credentials are the repository's. */
function accessAt<T extends Access>(access: T, isHome: boolean): T {
  return isHome || access.passCredentialsAll ? access : { ...access, credentials: undefined };
}

async function pull(registry: Registry, tag: string, withProvenance: boolean): Promise<Download> {
  const layers = await listLayers(registry, tag);
  const layer = (types: readonly string[], problem: string): Promise<Buffer> => {
    const found = layers.find(({ mediaType = "" }) => types.includes(mediaType));
    if (found) return pullLayer(registry, found);
    throw new ReconcileError("SourceInvalid", `${registry.name}:${tag} ${problem}`);
  };
  const archive = await layer(CHART_LAYERS, "is not a Helm chart");
  return { archive, provenance: withProvenance ? await layer([PROVENANCE_LAYER], "has no provenance") : undefined };
}

function indexKey({ repositoryURL, access }: ChartListing): string {
  return digestOf([repositoryURL, access]);
}

/** A relative link keeps the repository's query, which may be its access token. */
function within(repositoryURL: string, link: string): URL {
  const base = requireHttp(repositoryURL);
  base.pathname = base.pathname.replace(/\/*$/, "/");
  if (!URL.canParse(link, base.href)) {
    throw new ReconcileError(
      "SourceInvalid",
      `the index of ${describeUrl(repositoryURL)} has a link that is not a URL`,
    );
  }
  const url = new URL(link, base);
  if (url.origin === base.origin && !URL.canParse(link)) url.search ||= base.search;
  return url;
}
