/** Has the controller record an agent's Events. Those that cannot be sent go to the log. */
import pLimit from "p-limit";
import type { Logger } from "pino";
import { clip } from "../api/conditions.ts";
import type { KubeObject } from "../api/object.ts";
import type { Hub } from "../pull/protocol.ts";

const MAX_BACKLOG = 100;

export class HubEvents {
  /** The other calls must not wait behind them. */
  readonly #limit = pLimit(4);

  constructor(
    private readonly hub: Hub,
    private readonly log: Logger,
  ) {}

  get isIdle(): boolean {
    return this.#limit.activeCount + this.#limit.pendingCount === 0;
  }

  record({ metadata: { name } }: KubeObject, type: "Normal" | "Warning", reason: string, message: string): void {
    const toLog = (): void => this.log.info({ summary: name, reason }, message);
    if (this.#limit.pendingCount >= MAX_BACKLOG) toLog();
    else this.#limit(() => this.hub.call("event", { name, type, reason, message: clip(message) })).catch(toLog);
  }
}
