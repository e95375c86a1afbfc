/** Runs actionlint over our workflows and the example pipeline. It is found or installed as the tests' programs are. */
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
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

const own = readdirSync(".github/workflows").map((name) => `.github/workflows/${name}`);
const args = [`-shellcheck=${shellcheck}`, ...own, "config/pipeline/github-workflow.yaml"];
process.exitCode = spawnSync(actionlint, args, { stdio: "inherit" }).status ?? 1;
