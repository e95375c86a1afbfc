/** Loaded on first use, because most controllers never need them. Templates run synchronously, so this is `require`. */
import { createRequire } from "node:module";
import { moduleUrl } from "../../../runtime/pool/thread.ts";

const load = createRequire(import.meta.url);

export const libraries = {
  bcrypt: (): typeof import("bcryptjs") => load("bcryptjs"),
  re2: (): typeof import("re2js") => load("re2js"),
  toml: (): typeof import("smol-toml") => load("smol-toml"),
};

/** For `Scripts`, to give Lua its `sprig` module. */
export const sprigForLua = moduleUrl("./lua", import.meta.url);
