/** Runs the command line against one API server, and checks how it exits. */
import { expect } from "vitest";
import { cli } from "../../support/cli.ts";
import type { ApiServer } from "../../support/planes.ts";

export function cliOn(server: ApiServer) {
  return (args: string[], stdin?: string) => cli(args, { kubeconfig: server.kubeconfigPath, stdin });
}

export async function succeeds(run: ReturnType<typeof cli>): Promise<string> {
  const { code, stdout, stderr } = await run;
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

export async function fails(run: ReturnType<typeof cli>): Promise<string> {
  const { code, stdout, stderr } = await run;
  expect(code, stdout + stderr).toBe(1);
  return stdout + stderr;
}
