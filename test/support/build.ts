import { execFileSync } from "node:child_process";

/** Tests that run the product as a process use dist/, which starts three times as fast as the source does. */
export function setup(): void {
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "--noCheck"], { stdio: "inherit" });
  execFileSync(process.execPath, ["scripts/build-dashboard.js"], { stdio: "inherit" });
}
