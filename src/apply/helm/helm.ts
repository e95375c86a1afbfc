/** Runs the `helm` program against one cluster, in a directory of its own that is gone when the call ends. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { LRUCache } from "lru-cache";
import { clusterKey, profileKey } from "../../api/identity.ts";
import type { Manifest } from "../../api/object.ts";
import type { InventoryEntry } from "../../api/resources/cluster-summary.ts";
import type { BlobReader } from "../../revision/blob-store.ts";
import type { Release, WantedRelease } from "../../revision/revision.ts";
import type { Clock } from "../../runtime/clock.ts";
import { FADING } from "../../runtime/fading.ts";
import { ProcessError, type ProcessResult, runProcess, withScratch } from "../../runtime/process.ts";
import type { Chart } from "../../source/chart.ts";
import { failAtHome } from "../errors.ts";
import type { Target } from "../target.ts";
import { complaintIn, HelmError, isOutage } from "./errors.ts";
import { CHART_FILE, timeLimitOf, waits } from "./options.ts";
import { dumpValues } from "./output.ts";
import { mapRendered, patchRendered, POST_RENDERER, withLiveExclusions, withPostRenderer } from "./post-renderer.ts";
import { type Deleter, kubeconfigFor, withApiProxy } from "./proxy.ts";
import { describeRelease, isRecordOf } from "./records.ts";
import { withSchemaRelay } from "./schemas.ts";
import { type Grant, HELM_LIMITS, Throttle } from "./throttle.ts";

export interface Invocation {
  readonly release: Release;
  /** The command comes first. */
  readonly args: readonly string[];
  /** Set where the command needs the chart. */
  readonly chart?: string;
  /** Set where the command renders it. */
  readonly inputs?: Pick<WantedRelease, "values" | "patches">;
  /** The size of the manifest in the release's record, where the command reads that. */
  readonly recordBytes?: number;
  /** To be withheld from what Helm says. */
  readonly secrets: readonly string[];
  /** Set where the command changes the cluster. */
  readonly guard?: Guard;
}

export interface Guard {
  /** Given what the chart has rendered, before anything is applied. It throws to stop Helm. */
  readonly review?: (objects: readonly Manifest[]) => Promise<Review>;
  readonly delete: Deleter;
}

export interface Review {
  /** In the order given. Undefined leaves one out of the release. */
  readonly objects: readonly (Manifest | undefined)[];
  /** To be called once Helm has ended. */
  readonly end: () => void;
}

export interface Helmsman {
  readonly target: Target;
  readonly helm: Helm;
}

const MAX_UNPACKED_BYTES = 16 * 2 ** 20;
/** Helm downloads what a chart's values.schema.json refers to. Go never uses a proxy for ours, which is on loopback. */
const NETWORK_VARIABLE = /^(https?_proxy|no_proxy|ssl_cert_(file|dir))$/i;

export class Helm {
  readonly #throttle: Throttle;
  readonly #definitions = new LRUCache<string, string>({
    ...FADING,
    maxSize: MAX_UNPACKED_BYTES,
    sizeCalculation: (text) => text.length + 1,
  });

  constructor(
    private readonly charts: BlobReader<Chart>,
    clock: Clock,
    memoryBytes: number,
    private readonly program = "helm",
  ) {
    this.#throttle = new Throttle(clock, { ...HELM_LIMITS, memoryBytes });
  }

  /** Returns Helm's output, or fails as `HelmFailed`. The target's signal ends it, whether in line or running. */
  async run(target: Target, invocation: Invocation): Promise<string> {
    const { release, args } = invocation;
    const secrets = target.showsSecrets ? [] : invocation.secrets;
    const [command] = args;
    const chart = invocation.chart === undefined ? undefined : await this.#load(invocation.chart);
    const { profile, cluster } = target.pair;
    const ticket = {
      profile: profileKey(profile),
      cluster: clusterKey(cluster),
      waits: invocation.guard !== undefined && (waits(release) || command === "test"),
      isReadOnly: !invocation.guard,
      contentBytes: contentBytesOf(invocation, chart),
    };
    const failure = (cause: string, isTransient?: boolean): HelmError =>
      new HelmError(`${describeRelease(release)}: helm ${command} failed: ${cause}`, isTransient);

    const result = await this.#throttle
      .run(ticket, target.signal, (grant) =>
        withScratch((directory) =>
          withChart(target, invocation, chart, directory, () => this.#start(target, invocation, grant, directory)),
        ),
      )
      .catch((error: unknown) => {
        throw error instanceof ProcessError ? failure(error.message) : error;
      });
    if (result.status !== 0) throw failure(complaintIn(result.stderr, secrets), isOutage(result.stderr));
    return result.stdout;
  }

  /** The crds directories of the chart and its subcharts. Most charts have none, and are spared the process. */
  async showDefinitions(target: Target, release: WantedRelease): Promise<string> {
    const chart = release.chart.digest;
    const show = async (): Promise<string> =>
      (await mayHaveDefinitions(await this.#load(chart)))
        ? this.run(target, { release, args: ["show", "crds", CHART_FILE], chart, secrets: [] })
        : "";
    const text = this.#definitions.get(chart) ?? (await show());
    this.#definitions.set(chart, text);
    return text;
  }

  #load(digest: string): Promise<Chart> {
    return this.charts.load(digest).catch(failAtHome);
  }

  async #start(
    target: Target,
    invocation: Invocation,
    { heapBytes, onStart }: Grant,
    directory: string,
  ): Promise<ProcessResult> {
    const { signal, clock } = target;
    const { release, inputs, guard } = invocation;
    const kubeconfig = join(directory, "kubeconfig");
    const plugins = join(directory, "plugins");

    // Every other path of Helm's derives from HOME.
    const env = {
      ...networkSettings(),
      HOME: directory,
      TMPDIR: directory,
      KUBECONFIG: kubeconfig,
      HELM_PLUGINS: plugins,
      NODE: process.execPath,
      GOMEMLIMIT: String(heapBytes),
    };
    const timeoutMs = timeLimitOf(release);
    const stdin = inputs && (await dumpValues(inputs.values, describeRelease(release)));
    const options = { env, cwd: directory, stdin, signal, clock, timeoutMs, onStart };
    const isRecord = (entry: InventoryEntry): boolean => isRecordOf(release, entry);
    const start = (args: readonly string[]): Promise<ProcessResult> =>
      withApiProxy({ connection: target, deleter: guard?.delete, isRecord, timeoutMs }, async (server) => {
        await writeFile(kubeconfig, kubeconfigFor(server), { mode: 0o600 });
        // The wait in line may have been long.
        target.checkpoint();
        const result = await runProcess(this.program, args, options);
        return { ...result, stderr: result.stderr.replaceAll(server, target.client.server) };
      });

    const excludes = invocation.args[0] === "upgrade" && Boolean(target.exclusions?.length);
    const reviews = inputs && guard?.review;
    if (release.action !== "Install" || !(reviews || excludes || inputs?.patches?.length))
      return start(invocation.args);
    let review: Review | undefined;
    const finish = async (objects: readonly Manifest[]): Promise<Review["objects"]> => {
      const keep = (object: Manifest): Promise<Manifest> => withLiveExclusions(target, release.namespace, object);
      const kept = excludes ? await target.client.concurrency.map(objects, keep) : objects;
      review = await reviews?.(kept);
      return review?.objects ?? kept;
    };
    return withPostRenderer(
      { directory, plugins, release },
      async (text) => mapRendered(await patchRendered(text, release), release, finish),
      () => start(invocation.args.toSpliced(1, 0, `--post-renderer=${POST_RENDERER}`)),
    ).finally(() => review?.end());
  }
}

/** Puts the chart where Helm expects it, for as long as `start` runs. */
async function withChart(
  { addressRule, signal }: Target,
  { release, inputs }: Invocation,
  chart: Chart | undefined,
  directory: string,
  start: () => Promise<ProcessResult>,
): Promise<ProcessResult> {
  if (!chart) return start();
  const file = join(directory, CHART_FILE);
  // Only a command that renders reads the schemas.
  if (!addressRule || !inputs) return writeFile(file, chart.archive, "base64").then(start);
  return withSchemaRelay({ addressRule, signal, origin: `the chart of ${describeRelease(release)}` }, async (relay) => {
    await writeFile(file, await relay.confine(Buffer.from(chart.archive, "base64")));
    const result = await start();
    const [failure] = relay.failures;
    return {
      ...result,
      stderr: failure ? `the chart's values.schema.json refers to a schema: ${failure}` : relay.restore(result.stderr),
    };
  });
}

function contentBytesOf({ inputs, recordBytes = 0 }: Invocation, chart: Chart | undefined): number {
  // Gzip data ends with its unpacked size.
  const end = Buffer.from(chart?.archive.slice(-12) ?? "", "base64");
  const chartBytes = end.length < 4 ? 0 : end.readUInt32LE(end.length - 4);
  return chartBytes + JSON.stringify(inputs?.values ?? {}).length + recordBytes;
}

function networkSettings(): Record<string, string> {
  return Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value]) =>
      value && NETWORK_VARIABLE.test(name) ? [[name, value]] : [],
    ),
  );
}

/** A tar archive has its paths in plain text, but not those inside a packed subchart. */
async function mayHaveDefinitions({ archive }: Chart): Promise<boolean> {
  const options = { maxOutputLength: MAX_UNPACKED_BYTES };
  const tar = await promisify(gunzip)(Buffer.from(archive, "base64"), options).catch(() => undefined);
  return !tar || tar.includes("crds") || tar.includes(".tgz");
}
