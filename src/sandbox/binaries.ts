/** Finds the programs that a sandbox runs, and installs them into a cache when the machine has none. */
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { sha256 } from "../api/digest.ts";
import { messageOf } from "../api/failure.ts";
import { installInto, searchCache, type Supplier } from "./cache.ts";
import { Child } from "./child.ts";
import { type EnvtestArchive, envtestRelease } from "./envtest.ts";
import { makersReleases, type Releases } from "./releases.ts";
import {
  type Binaries,
  condaPackages,
  type ContentTools,
  contentTools,
  controlPlane,
  findExecutable,
  type Kit,
  searchTools,
} from "./tools.ts";

export type { Binaries, ContentTools };

interface FindOptions {
  readonly env?: NodeJS.ProcessEnv;
  /** Replaces the pinned release, for a mirror of it. */
  readonly envtest?: EnvtestArchive;
  /** The same for Helm and Kustomize. */
  readonly releases?: Releases;
  /** Told before anything slow begins. */
  readonly onInstall?: (message: string) => void;
}

/** From KUBEBUILDER_ASSETS or PATH, else the cache, else conda-forge, else the envtest release. */
export function findBinaries({ env = process.env, envtest, onInstall }: FindOptions = {}): Promise<Binaries> {
  return find(controlPlane, envtestRelease(env, envtest), env, onInstall);
}

/** From the same places, with their makers' releases as the last. */
export function findContentTools({ env = process.env, releases, onInstall }: FindOptions = {}): Promise<ContentTools> {
  return find(contentTools, makersReleases(env, releases), env, onInstall);
}

/** For programs that only the project's own checks need. Their last source is conda-forge. */
export function findPrograms<T>(kit: Kit<T>, { env = process.env, onInstall }: FindOptions = {}): Promise<T> {
  return find(kit, undefined, env, onInstall);
}

async function find<T>(
  kit: Kit<T>,
  lastResort: Supplier | undefined,
  env: NodeJS.ProcessEnv,
  onInstall: FindOptions["onInstall"],
): Promise<T> {
  const path = (env.PATH ?? "").split(delimiter).filter(Boolean);
  const local = await searchTools(kit, [...(await assetDirectories(env)), ...path]);
  if ("found" in local) return local.found;

  const cache = join(env.XDG_CACHE_HOME || join(env.HOME || homedir(), ".cache"), "fleetwright");
  const suppliers = [await condaForge(condaPackages(kit), path, env), ...(lastResort ? [lastResort] : [])];
  for (const supplier of suppliers) {
    const cached = await searchCache(kit, cache, supplier);
    if (cached) return cached;
  }

  const problems = [`KUBEBUILDER_ASSETS and PATH: no ${local.missing.join(", ")}`];
  for (const supplier of suppliers) {
    try {
      return await installInto(kit, cache, supplier, onInstall);
    } catch (error) {
      problems.push(`${supplier.title}: ${messageOf(error)}`);
    }
  }
  throw new Error(
    [
      `${kit.title} were not found and could not be installed`,
      ...problems.map((problem) => `  ${problem}`),
      `Install micromamba and try again; it will fetch ${condaPackages(kit).join(", ")} from conda-forge.`,
      `Or put ${local.missing.join(", ")} on PATH, or in a directory that KUBEBUILDER_ASSETS names.`,
    ].join("\n"),
  );
}

/** Whoever sets the variable wants that version, so a mistake in it must not quietly give another. */
async function assetDirectories({ KUBEBUILDER_ASSETS: assets }: NodeJS.ProcessEnv): Promise<string[]> {
  if (!assets) return [];
  if (await findExecutable(controlPlane.tools.kubeApiserver.file, [assets])) return [assets];
  throw new Error(`KUBEBUILDER_ASSETS names ${assets}, which has no executable kube-apiserver; correct it or unset it`);
}

const clients = ["micromamba", "mamba", "conda"];

/** Binaries from conda-forge, through whichever conda client is installed. */
async function condaForge(
  packages: readonly string[],
  path: readonly string[],
  env: NodeJS.ProcessEnv,
): Promise<Supplier> {
  const digest = sha256(packages.join(" ")).slice(0, 8);
  const names = { title: "conda-forge", entry: `conda-${process.platform}-${process.arch}-${digest}` };
  const client = (await Promise.all(clients.map((file) => findExecutable(file, path)))).find(Boolean);
  if (!client) return { ...names, unavailable: `none of ${clients.join(", ")} is on PATH` };
  return {
    ...names,
    // Most conda environments break when moved. Our programs need no absolute path to their prefix.
    install(prefix, scratch) {
      const args = [
        "create",
        "--yes",
        "--quiet",
        "--prefix",
        prefix,
        "--override-channels",
        "--channel",
        "conda-forge",
      ];
      return new Child(client, [...args, ...packages], join(scratch, "install.log"), env).finished();
    },
  };
}
