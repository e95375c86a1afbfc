import type { Logger } from "pino";
import type { Clock } from "../../runtime/clock.ts";
import type { ControllerObserver } from "../../runtime/controller.ts";
import type { EventRecorder } from "../../runtime/events.ts";

/** What every reconciler is given, whatever it reconciles. */
export interface ReconcilerEnv {
  readonly clock: Clock;
  readonly log: Logger;
  readonly events: Pick<EventRecorder, "record">;
  readonly observer?: ControllerObserver;
}
