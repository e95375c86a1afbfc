/** Working copies that stand in for Git sources, so that a branch can be planned before it is merged. */
import { lstat, readFile, readlink } from "node:fs/promises";
import { join } from "node:path";
import { runProcess } from "../../runtime/process.ts";
import { type GitAddress, isGit, parseGitAddress, repositoryNameOf } from "../../source/git/address.ts";
import { type Checkout, checkoutOf, type Entry, requireWithinLimits } from "../../source/git/checkout.ts";
import { isCommit, isRange } from "../../source/git/refs.ts";
import { CliError } from "../common/errors.ts";
import type { Io } from "../common/io.ts";

export interface CheckoutFlags {
  /** Each is `DIRECTORY` or `REMOTE=DIRECTORY`. */
  readonly checkout?: readonly string[];
  readonly base?: string;
}

interface WorkingCopy {
  readonly directory: string;
  readonly repositories: readonly string[];
  readonly tags: readonly string[];
  readonly checkout: Checkout;
}

export class WorkingCopies {
  static async read({ checkout = [], base }: CheckoutFlags, io: Io): Promise<WorkingCopies> {
    if (base !== undefined && checkout.length === 0) throw new CliError("--base needs --checkout");
    return new WorkingCopies(await Promise.all(checkout.map((each) => readCopy(each, io))), base);
  }

  private constructor(
    private readonly copies: readonly WorkingCopy[],
    private readonly base: string | undefined,
  ) {}

  /** A merge moves a branch, and no tag or commit. */
  for({ remote, ref }: GitAddress): Checkout | undefined {
    const isBranch = ({ tags }: WorkingCopy): boolean =>
      ref === undefined || (this.base ? ref === this.base : !isCommit(ref) && !isRange(ref) && !tags.includes(ref));
    return this.copies.find((copy) => copy.repositories.includes(repositoryNameOf(remote)) && isBranch(copy))?.checkout;
  }

  isReadBy(spec: unknown): boolean {
    return this.copies.length > 0 && addressesIn(spec).some((address) => this.for(address));
  }

  /** One that no profile reads would pass for a change that does nothing. */
  requireReaders(specs: readonly unknown[]): void {
    const addresses = addressesIn(specs);
    for (const { directory, repositories, checkout } of this.copies) {
      if (addresses.some((address) => this.for(address) === checkout)) continue;
      const which = repositories.length > 0 ? repositories.join(" or ") : "it, as it has no remote";
      throw new CliError(
        `${directory}: no profile reads ${this.base ?? "a branch"} of ${which}; name the repository with --checkout URL=${directory}`,
      );
    }
  }
}

function addressesIn(value: unknown): GitAddress[] {
  if (typeof value === "object" && value !== null) return Object.values(value).flatMap(addressesIn);
  try {
    return typeof value === "string" && isGit(value) ? [parseGitAddress(value)] : [];
  } catch {
    // Its profile reports that.
    return [];
  }
}

/** With the files that are not committed yet, and without those that Git ignores. */
async function readCopy(argument: string, { env, signal }: Io): Promise<WorkingCopy> {
  const [, remote, directory = argument] = /^(.+[:@].+)=([^=]+)$/.exec(argument) ?? [];
  const git = async (cwd: string, ...args: string[]): Promise<string> => {
    const options = { env: { HOME: env.HOME ?? "" }, timeoutMs: 60_000, signal };
    const { status, stdout, stderr } = await runProcess("git", ["-C", cwd, ...args], options);
    if (status !== 0) throw new CliError(`--checkout ${directory}: ${stderr.replace(/^fatal: /, "").trim()}`);
    return stdout;
  };
  const root = (await git(directory, "rev-parse", "--show-toplevel")).trimEnd();
  const listed = (await git(root, "remote", "-v")).split("\n").flatMap((line) => line.split(/\s/)[1] ?? []);
  const remotes = remote ? [isGit(remote) ? parseGitAddress(remote).remote : remote] : listed;
  const paths = new Set((await git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")).split("\0"));
  const present = [];
  for (const path of [...paths].filter(Boolean)) {
    const stats = await lstat(join(root, path)).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOENT") throw error;
    });
    if (stats) present.push({ path: path.replace(/\/$/, ""), stats, size: stats.size });
  }
  requireWithinLimits(present, directory);
  const entries: Entry[] = [];
  for (const { path, stats } of present) {
    const file = join(root, path);
    if (stats.isSymbolicLink()) entries.push({ type: "link", path, bytes: await readlink(file, "buffer") });
    else if (stats.isFile()) entries.push({ type: "file", path, bytes: await readFile(file) });
    else entries.push({ type: "submodule", path, bytes: new Uint8Array() });
  }
  return {
    directory,
    repositories: [...new Set(remotes.map(repositoryNameOf))],
    tags: (await git(root, "tag")).split("\n"),
    checkout: checkoutOf(entries, {}, directory),
  };
}
