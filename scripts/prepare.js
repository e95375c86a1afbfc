/** Builds dist/ when npm packs the project, installs it from Git, or installs a checkout's dependencies. */
import { execFileSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";

const compiler = "node_modules/typescript/bin/tsc";
const isPacking = ["pack", "publish"].includes(process.env.npm_command);

if (existsSync(compiler)) {
  // The output of sources that have since been deleted must not ship.
  if (isPacking) rmSync("dist", { recursive: true, force: true });
  // A type error is for `npm run typecheck` to report, and must not fail an install.
  execFileSync(process.execPath, [compiler, "--noCheck"], { stdio: "inherit" });
  await import("./build-dashboard.js");
} else if (isPacking) {
  console.error("cannot build the package without TypeScript: run npm ci first");
  process.exitCode = 1;
} else if (process.env.npm_config_global === "true") {
  // npm passes --global on to the install that should fetch the compiler, and would report success with nothing to run.
  console.error('npm cannot build this during a global install; pack it first: npm install -g "$(npm pack -s GIT_URL)"');
  process.exitCode = 1;
} else {
  console.error("not building dist/, because the development dependencies are not installed");
}
