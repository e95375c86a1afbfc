/** Gets Helm charts: from repositories, once per version for the whole fleet, or from the files of a source. */
import type { TrustMaterial } from "@sigstore/verify";
import pLimit from "p-limit";
import { digestOf, sha256 } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { describeObject } from "../api/object.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Chart, ChartRequest } from "./chart.ts";
import type { Offer } from "./charts/index-file.ts";
import type { ChartPlace, Dependency } from "./charts/package.ts";
import { verifyProvenance } from "./charts/provenance.ts";
import { type ChartListing, describeListing, Repositories } from "./charts/repositories.ts";
import { holderOf, keyHolder, loadTrustedRoot, type Signer } from "./charts/signers.ts";
import { constraintOf, isExactVersion, isSameVersion, pickVersion, withoutV } from "./charts/versions.ts";
import { type Downloader, maxDownloadBytes } from "./download.ts";
import { inChartWorker } from "./jobs/in-worker.ts";
import { Memo } from "./memo.ts";
import type { Confinable } from "./scope.ts";
import { repositoryCredentials, requireKey, requireSecret, type SecretReader, tokenServiceIn } from "./secrets.ts";
import { treePath } from "./tree.ts";

export { isExactVersion };

interface ChartsOptions {
  readonly downloader: Downloader;
  readonly secrets: SecretReader;
  readonly clock: Clock;
  readonly helmBinary: string;
  /** The path of a `trusted_root.json`, in place of Sigstore's public one. */
  readonly sigstoreTrustedRoot?: string;
  readonly signal: AbortSignal;
}

export type PackOptions = Pick<ChartRequest, "dependencyUpdate" | "confined">;

/** What a chart has to pass. `signerId` tells one signer from another. */
interface Checks {
  readonly keyring?: Buffer;
  readonly signer?: Signer;
  readonly signerId?: string;
}

type Supply = (dependency: Dependency) => Promise<Chart>;

const trustedRootMs = 3_600_000;
const trustedRootTimeoutMs = 15_000;
const maxCachedBytes = 128 * 1024 * 1024;
/** Counts the `file://` dependencies of one chart, however nested, which also ends a cycle. */
const maxLocalDependencies = 100;

export class Charts {
  readonly #repositories: Repositories;
  readonly #charts: Memo<Chart>;
  readonly #trustedRoot: Memo<TrustMaterial>;
  readonly #verifying = pLimit(2);

  constructor(private readonly options: ChartsOptions) {
    this.#repositories = new Repositories(options.downloader, options.clock);
    this.#charts = new Memo(options.clock, maxCachedBytes, ({ archive }) => archive.length);
    this.#trustedRoot = new Memo(options.clock, 1);
  }

  /** The Secrets are read on every call, so a cached chart is served only to whoever could download it. */
  async fetch(request: ChartRequest): Promise<Chart> {
    const listing = await this.#listing(request);
    const keyring =
      request.keyring && requireKey(await requireSecret(this.options.secrets, request.keyring, request), "keyring.gpg");
    const chart = await this.#version(listing, request.version.trim(), { keyring, ...(await this.#signerOf(request)) });
    if (!request.dependencyUpdate) return chart;
    return this.#charts.get(digestOf([listing, chart.archive]), () =>
      complete({ blob: chart.archive }, describeListing(listing), (each) => this.#dependency(each, request, listing)),
    );
  }

  /** All that the repository offers of the chart. */
  async versions(request: ChartRequest): Promise<string[]> {
    return this.#repositories.versions(await this.#listing(request));
  }

  /** `path` names a chart's directory or a packaged chart in `blob`, an archive in base64. Equal files give equal bytes. */
  fromArchive(blob: string, path: string, origin: string, options: PackOptions = {}): Promise<Chart> {
    let locals = 0;
    const build = async (written: string): Promise<Chart> => {
      const root = treePath(written, origin);
      const at = `${origin}, path "${root || "."}"`;
      const supply: Supply = (dependency) => {
        if (!dependency.repository?.startsWith("file://")) return this.#dependency(dependency, options);
        if (++locals <= maxLocalDependencies) return build(`${root}/${dependency.repository.slice("file://".length)}`);
        throw new ReconcileError(
          "SourceInvalid",
          `${at}: file:// dependencies form a cycle, or number over ${maxLocalDependencies}`,
        );
      };
      const place = { blob, inside: { root, written, origin } };
      return complete(place, at, options.dependencyUpdate ? supply : undefined);
    };
    return build(path);
  }

  async #listing(request: ChartRequest): Promise<ChartListing> {
    const { secrets } = this.options;
    const { repositoryURL, name, credentials: login, ca, plainHTTP, passCredentialsAll } = request;
    const secret = login && (await requireSecret(secrets, login, request));
    const access = {
      credentials: secret && repositoryCredentials(secret, hostOf(repositoryURL), login?.key),
      tokenService: secret && tokenServiceIn(secret),
      ca: ca && requireKey(await requireSecret(secrets, ca, request), "ca.crt").toString(),
      insecureSkipVerify: request.insecureSkipTLSVerify || undefined,
      plainHTTP: plainHTTP || undefined,
      passCredentialsAll: passCredentialsAll || undefined,
      confined: request.confined,
    };
    return { repositoryURL: repositoryURL.replace(/\/+$/, ""), name, access };
  }

  async #signerOf({ signedBy, confined }: ChartRequest): Promise<Checks> {
    const { secrets, sigstoreTrustedRoot: path } = this.options;
    if (!signedBy) return {};
    if ("key" in signedBy) {
      const pem = requireKey(await requireSecret(secrets, signedBy.key, { confined }), "cosign.pub");
      return { signer: keyHolder(pem, describeObject("Secret", signedBy.key)), signerId: sha256(pem) };
    }
    const trustedRoot = (): Promise<TrustMaterial> =>
      this.#trustedRoot.get("", () => loadTrustedRoot(path, trustedRootTimeoutMs), trustedRootMs);
    return { signer: holderOf(signedBy.identities, trustedRoot), signerId: digestOf(signedBy) };
  }

  async #version(listing: ChartListing, wanted: string, checks: Checks = {}): Promise<Chart> {
    const { keyring, signerId } = checks;
    constraintOf(wanted, describeListing(listing));
    const settled = isExactVersion(wanted) ? undefined : await this.#repositories.find(listing, wanted);
    const key = digestOf([listing, withoutV(settled?.version ?? wanted), keyring && sha256(keyring), signerId]);
    return this.#charts.get(key, async () =>
      this.#download(listing, settled ?? (await this.#repositories.find(listing, wanted)), checks),
    );
  }

  async #download(listing: ChartListing, offer: Offer, { keyring, signer }: Checks): Promise<Chart> {
    const origin = `version ${offer.version} of ${describeListing(listing)}`;
    const download = await (signer
      ? this.#repositories.downloadSigned(listing, offer, keyring !== undefined, signer)
      : this.#repositories.download(listing, offer, keyring !== undefined));
    const chart = await complete({ blob: download.archive.toString("base64") }, origin);
    const { name, version } = chart.info;
    if (!isSameVersion(version, offer.version)) {
      this.#repositories.forgetIndex(listing);
      throw new ReconcileError("SourceInvalid", `${origin} leads to a package of version ${version}`);
    }
    if (!keyring && !signer) return chart;
    // A signature vouches for an archive, not for where the index lists it.
    if (name !== listing.name.split("/").at(-1) || withoutV(version) !== withoutV(offer.version)) {
      throw new ReconcileError(
        "SourceInvalid",
        `${origin} failed its ${keyring ? "provenance" : "signature"} check: it holds ${name} ${version}`,
      );
    }
    if (!keyring) return chart;
    const { archive, provenance = Buffer.alloc(0), fileName = `${name}-${version}.tgz` } = download;
    const { helmBinary, signal } = this.options;
    await this.#verifying(() =>
      verifyProvenance(helmBinary, { archive, provenance, fileName, keyring }, origin, signal),
    );
    return chart;
  }

  /** It gets the credentials of the chart that needs it only on that chart's own server. */
  async #dependency(
    { name, version = "", repository = "" }: Dependency,
    { confined }: Confinable,
    parent?: ChartListing,
  ): Promise<Chart> {
    if (!/^(https?|oci):\/\//i.test(repository)) {
      throw new ReconcileError(
        "SourceInvalid",
        `dependency ${name} is not under charts/ and has no http, https or oci repository`,
      );
    }
    const isHome = parent !== undefined && serverOf(parent.repositoryURL) === serverOf(repository);
    const access = isHome || parent?.access.passCredentialsAll ? parent.access : { confined };
    return this.#version({ repositoryURL: repository.replace(/\/+$/, ""), name, access }, version);
  }
}

/** With `supply`, it adds the dependencies that `charts/` lacks. */
async function complete(place: ChartPlace, origin: string, supply?: Supply): Promise<Chart> {
  const job = { subject: origin };
  const added = new Map<string, string>();
  if (supply) {
    const { present, dependencies } = await inChartWorker("dependenciesAt", [place, origin], job);
    let bytes = 0;
    for (const dependency of dependencies) {
      const namesakes = present.filter(({ name }) => name === dependency.name);
      if (dependency.repository ? pickVersion(namesakes, dependency.version ?? "", origin) : namesakes[0]) continue;
      const { info, archive } = await supply(dependency);
      bytes += Buffer.byteLength(archive, "base64");
      if (bytes > maxDownloadBytes)
        throw new ReconcileError("TooLarge", `${origin}: its dependencies are larger than ${maxDownloadBytes} bytes`);
      added.set(`charts/${info.name}-${info.version}.tgz`, archive);
      present.push(info);
    }
  }
  return inChartWorker("chartAt", [place, added, origin], job);
}

function hostOf(url: string): string {
  return URL.canParse(url) ? new URL(url).host : "";
}

function serverOf(url: string): string {
  return `${url.split(":")[0]}://${hostOf(url)}`.toLowerCase();
}
