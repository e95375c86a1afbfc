import type { Kustomize } from "../render/kustomize.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Scripts } from "../script/scripts.ts";
import type { ChartStore } from "./chart-store.ts";

/** What rendering is done with. All clusters share it, and with it the caches inside. */
export interface RenderDeps {
  readonly clock: Clock;
  readonly scripts: Pick<Scripts, "lua">;
  readonly kustomize: Pick<Kustomize, "build">;
  readonly chartStore: Pick<ChartStore, "pin" | "pack">;
}
