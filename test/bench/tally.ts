/** Counts the objects that are in some state, by watch, so that waiting makes no requests. */
import { pino } from "pino";
import type { KubeObject, ResourceType } from "../../src/api/object.ts";
import { Reflector } from "../../src/kube/reflector.ts";
import type { ApiServer } from "../../src/sandbox/api-server.ts";

const patienceSeconds = 1200;

export class Tally<T extends KubeObject> {
  count = 0;
  /** The highest resourceVersion at which an object began to count. */
  version = 0;
  /** When any object last changed, by `performance.now()`. */
  changedAt = 0;
  readonly #stop = new AbortController();
  readonly #reflector: Reflector<T>;
  #onChange = (): void => {};

  /** Without `counts`, only metadata is watched. */
  private constructor(
    { client }: ApiServer,
    private readonly type: ResourceType<T>,
    counts?: (object: T) => boolean,
  ) {
    type Marked = T & { readonly isCounted: boolean };
    const trim = (object: T): T => {
      const { namespace, name, uid, resourceVersion } = object.metadata;
      return { metadata: { namespace, name, uid, resourceVersion }, isCounted: counts?.(object) } as Marked;
    };
    const log = pino({ level: "warn" }, process.stderr);
    this.#reflector = new Reflector(client, type, trim, { log, metadataOnly: !counts });
    this.#reflector.onChange((current, previous) => {
      const step = Number(!!(current as Marked)?.isCounted) - Number(!!(previous as Marked)?.isCounted);
      if (step > 0) this.version = Math.max(this.version, Number(current!.metadata.resourceVersion));
      this.count += step;
      this.changedAt = performance.now();
      this.#onChange();
    });
  }

  /** Returns once the objects that exist have been counted. */
  static async start<T extends KubeObject>(
    server: ApiServer,
    type: ResourceType<T>,
    counts?: (object: T) => boolean,
  ): Promise<Tally<T>> {
    const tally = new Tally(server, type, counts);
    void tally.#reflector.run(tally.#stop.signal);
    await tally.#reflector.whenSynced();
    return tally;
  }

  /** Tells whether the count was reached in time. For one caller at a time. */
  within(seconds: number, total: number): Promise<boolean> {
    return new Promise((resolve) => {
      const deadline = setTimeout(resolve, seconds * 1000, false).unref();
      this.#onChange = () => {
        if (this.count < total) return;
        clearTimeout(deadline);
        resolve(true);
      };
      this.#onChange();
    });
  }

  /** Throws if the count is not reached in any reasonable time. */
  async reach(total: number): Promise<void> {
    if (await this.within(patienceSeconds, total)) return;
    throw new Error(`only ${this.count} of ${total} ${this.type.plural} got there`);
  }

  stop(): void {
    this.#stop.abort();
  }
}
