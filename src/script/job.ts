/** What passes between the controller and a script thread. */

export interface LuaInput {
  readonly globals?: Record<string, unknown>;
  readonly args?: readonly unknown[];
  /** Ends the run, with `ChanceRefused`, when the script asks for a random value or the time. */
  readonly refuseChance?: boolean;
}

export interface LuaJob extends LuaInput {
  readonly language: "lua";
  readonly source: string;
}

export interface CelJob {
  readonly language: "cel";
  readonly source: string;
  readonly variables: Record<string, unknown>;
}

export type Job = LuaJob | CelJob;

export type JobResult =
  | { readonly type: "returned"; readonly value: unknown }
  | { readonly type: "failed"; readonly message: string }
  | { readonly type: "chanceRefused" }
  | { readonly type: "timedOut"; readonly line?: number | undefined };
