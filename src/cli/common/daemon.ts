/** What the controller and the agent have in common as processes. */
import { setFlagsFromString } from "node:v8";
import { type LevelWithSilent, type Logger, pino } from "pino";
import { messageOf } from "../../api/failure.ts";
import { NAMESPACE_NAME } from "../../api/object.ts";
import { type Address, type HttpServer, type Routes, serve } from "../../runtime/http-server.ts";

/** Shorter than the 30 s that a pod gets by default, so that the log says why it ended. */
const SHUTDOWN_GRACE_MS = 25_000;

export class Daemon {
  readonly log: Logger;
  /** Aborts on the first SIGTERM or SIGINT. A second one, or a shutdown that drags on, ends the process. */
  readonly stopping: AbortSignal;
  readonly #servers: HttpServer[] = [];

  constructor(level: LevelWithSilent) {
    // On a machine with memory to spare, V8 would let the heap grow to four times what is in use before collecting.
    setFlagsFromString("--heap-growing-percent=30");
    this.log = pino({
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    });
    this.stopping = stopSignal(this.log);
  }

  /** Returns the address, if it listens. */
  async listen(flag: string, address: Address | "off", routes?: Routes): Promise<string | undefined> {
    if (address === "off" || !routes) return undefined;
    const server = await serve(address, routes).catch((error: unknown) => {
      throw new Error(`${messageOf(error)}; give ${flag} another address, or 0 for none`, { cause: error });
    });
    this.#servers.push(server);
    return server.address;
  }

  async run(work: { run(signal: AbortSignal): Promise<void> }): Promise<void> {
    await work.run(this.stopping).catch((error: unknown) => {
      // A request that the signal cut short rejects with its reason.
      if (!this.stopping.aborted || error !== this.stopping.reason) throw error;
    });
    this.log.info("stopped");
  }

  async close(): Promise<void> {
    await Promise.all(this.#servers.map((server) => server.close()));
  }
}

export function checkedNamespace(namespace: string): string {
  if (NAMESPACE_NAME.test(namespace)) return namespace;
  throw new Error(`"${namespace}" is not a namespace name: use up to 63 lower-case letters, digits and hyphens`);
}

const MEMORY_UNITS: Readonly<Record<string, number>> = { "": 1, M: 1e6, G: 1e9, Mi: 2 ** 20, Gi: 2 ** 30 };

export function memoryLimitIn({ MEMORY_LIMIT: text }: NodeJS.ProcessEnv): number | undefined {
  if (!text) return undefined;
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?)([MG]i?)?$/.exec(text) ?? [];
  const bytes = Number(amount) * (MEMORY_UNITS[unit] ?? 1);
  if (bytes >= 2 ** 20) return bytes;
  throw new Error(`MEMORY_LIMIT is "${text}"; give it in bytes, or with a unit as in 512Mi or 2Gi`);
}

function stopSignal(log: Logger): AbortSignal {
  const stop = new AbortController();
  const giveUp = (why: string): never => {
    log.error(`stopping without waiting for the work in flight: ${why}`);
    process.exit(1);
  };
  const onSignal = (signal: NodeJS.Signals): void => {
    if (stop.signal.aborted) giveUp(`got a second ${signal}`);
    log.info({ signal }, "stopping");
    stop.abort();
    setTimeout(giveUp, SHUTDOWN_GRACE_MS, `it has not ended after ${SHUTDOWN_GRACE_MS / 1000} s`).unref();
  };
  process.on("SIGTERM", onSignal).on("SIGINT", onSignal);
  return stop.signal;
}
