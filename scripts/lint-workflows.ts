/** Runs actionlint over .github/workflows. It is found or installed as the tests' programs are. */
import { spawnSync } from "node:child_process";
import { findPrograms } from "../src/sandbox/binaries.ts";

const { actionlint, shellcheck } = await findPrograms<{ actionlint: string; shellcheck: string }>(
  {
    title: "the workflow linters",
    tools: {
      actionlint: { file: "actionlint", condaPackage: "actionlint", required: true },
      // Without it, actionlint passes over the `run` scripts and says nothing.
      shellcheck: { file: "shellcheck", condaPackage: "shellcheck", required: true },
    },
  },
  { onInstall: console.error },
);

process.exitCode = spawnSync(actionlint, [`-shellcheck=${shellcheck}`], { stdio: "inherit" }).status ?? 1;
