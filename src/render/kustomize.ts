/** Builds kustomizations with the real binary, once for each distinct input. */
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { digestOf } from "../api/digest.ts";
import { type Failure, isRetriable, messageOf, ReconcileError } from "../api/failure.ts";
import { renderPool } from "../runtime/pool/pool.ts";
import { moduleUrl } from "../runtime/pool/thread.ts";
import { ProcessError, runProcess, withScratch } from "../runtime/process.ts";
import type { Confined } from "./kustomize/confine.ts";
import type * as KustomizeJobs from "./kustomize/jobs.ts";
import { yamlLimits } from "./yaml/limits.ts";

interface BuildRequest {
  /** Identifies the archive. */
  readonly digest: string;
  /** The archive, in base64. */
  readonly blob: string;
  readonly path?: string;
  /** Relative to `path`. */
  readonly components?: readonly string[];
  /** Leads every message. */
  readonly origin: string;
  /** Set it for an archive from a Secret. Kustomize's own messages quote the files, and are then withheld. */
  readonly sensitive?: boolean;
}

interface KustomizeLimits {
  readonly processes: number;
  readonly timeoutMs: number;
  readonly outputBytes: number;
  readonly cachedCharacters: number;
}

/** Shared by every origin with the same input, so it names none. */
type Outcome = string | (Failure & { readonly said?: string });

const defaultLimits: KustomizeLimits = {
  processes: 2,
  timeoutMs: 60_000,
  outputBytes: yamlLimits.characters,
  cachedCharacters: 64 * 2 ** 20,
};
const CACHED_BUILDS = 2000;
const QUOTED_CHARACTERS = 1000;

const inWorker = renderPool.jobsOf<typeof KustomizeJobs>(moduleUrl("./kustomize/jobs", import.meta.url));

export class Kustomize {
  readonly #binary: string;
  readonly #limits: KustomizeLimits;
  readonly #limit: ReturnType<typeof pLimit>;
  readonly #built: LRUCache<string, Outcome>;
  readonly #building = new Map<string, Promise<Outcome>>();

  constructor(binary = "kustomize", limits: Partial<KustomizeLimits> = {}) {
    this.#binary = binary;
    this.#limits = { ...defaultLimits, ...limits };
    this.#limit = pLimit(this.#limits.processes);
    this.#built = new LRUCache({
      max: CACHED_BUILDS,
      maxSize: this.#limits.cachedCharacters,
      sizeCalculation: (outcome) => (typeof outcome === "string" ? outcome : outcome.message).length + 1,
    });
  }

  /** The YAML that Kustomize printed. Bad input is `KustomizeFailed` or `TooLarge`; trouble with the process is `InternalError`. */
  async build(request: BuildRequest): Promise<string> {
    const outcome = await this.#outcome(request);
    if (typeof outcome === "string") return outcome;
    const { origin, blob, sensitive } = request;
    const { reason, message, said } = outcome;
    const shown =
      said && sensitive ? await inWorker("redactComplaint", [said, blob, origin], { subject: origin }) : said;
    throw new ReconcileError(reason, `${origin}: ${message}${shown === undefined ? "" : `: ${shown}`}`);
  }

  async #outcome(request: BuildRequest): Promise<Outcome> {
    const key = digestOf([request.digest, request.path ?? "", request.components ?? []]);
    const known = this.#built.get(key);
    if (known !== undefined) return known;
    // A build rejects only if its caller's source failed, which says nothing about ours.
    const shared = this.#building.get(key);
    if (shared) return shared.catch(() => this.#outcome(request));

    const building = this.#attempt(request)
      .then((outcome) => {
        if (typeof outcome === "string" || !isRetriable(outcome)) this.#built.set(key, outcome);
        return outcome;
      })
      .finally(() => this.#building.delete(key));
    this.#building.set(key, building);
    return building;
  }

  async #attempt({ blob, origin, path, components }: BuildRequest): Promise<Outcome> {
    const confined = await inWorker("confineArchive", [blob, origin, path, components], { subject: origin });
    if ("reason" in confined) return confined;
    try {
      return await this.#limit(() => withScratch((scratch) => this.#run(confined, scratch)));
    } catch (error) {
      return failureOf(error);
    }
  }

  async #run({ files, directory }: Confined, scratch: string): Promise<Outcome> {
    for (const [path, bytes] of files) {
      await mkdir(dirname(join(scratch, path)), { recursive: true });
      // Where the file system ignores case, one file must not replace another that was checked.
      await writeFile(join(scratch, path), bytes, { flag: "wx" });
    }
    const args = ["build", "--load-restrictor=LoadRestrictionsNone", join(scratch, directory)];
    const { status, stdout, stderr } = await runProcess(this.#binary, args, {
      env: { HOME: scratch, TMPDIR: scratch, GIT_ALLOW_PROTOCOL: "none" },
      timeoutMs: this.#limits.timeoutMs,
      maxOutputBytes: this.#limits.outputBytes,
    });
    if (status === 0) return stdout;
    const said = complaintIn(stderr.replaceAll(`${scratch}/`, "").replaceAll(scratch, "."));
    // Any other status is a crash, which a shortage of memory or threads can cause.
    if (status !== 1) return { reason: "InternalError", message: `kustomize crashed with status ${status}`, said };
    return { reason: "KustomizeFailed", message: "kustomize build failed", said };
  }
}

function failureOf(error: unknown): Failure {
  if (error instanceof ProcessError) {
    return { reason: error.problem === "TooMuchOutput" ? "TooLarge" : "InternalError", message: error.message };
  }
  const { code } = error as NodeJS.ErrnoException;
  if (!code) return { reason: "InternalError", message: messageOf(error) };
  const isBadName = ["EEXIST", "ENOTDIR", "EISDIR", "ENAMETOOLONG", "ERR_INVALID_ARG_VALUE"].includes(code);
  return isBadName
    ? { reason: "KustomizeFailed", message: `the archive has file names that clash or cannot be used (${code})` }
    : { reason: "InternalError", message: `the temporary directory cannot be written (${code})` };
}

/** Kustomize wraps the cause once for each base on the way to it, so a long message loses its middle. */
function complaintIn(stderr: string): string {
  const text = stderr
    .replace(/^# Warning:.*$|^Error: /gm, "")
    .replace(/\s+/g, " ")
    .trim();
  const half = QUOTED_CHARACTERS / 2;
  return text.length > QUOTED_CHARACTERS ? `${text.slice(0, half)} … ${text.slice(-half)}` : text;
}
