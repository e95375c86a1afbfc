/** Hands the running fleet over to the user. */
import { writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { kubeconfigFor } from "../../sandbox/kubeconfig.ts";
import { packagePath } from "../../sandbox/shipped.ts";
import { paint } from "../common/output.ts";
import type { Stage } from "./stage.ts";

export async function invite({ sandbox, controller, management, workloads, out }: Stage): Promise<void> {
  const kubeconfig = join(sandbox.directory, "kubeconfig");
  await writeFile(kubeconfig, kubeconfigFor([management, ...workloads]), { mode: 0o600 });
  const onPath = process.env.PATH?.split(delimiter) ?? [];
  const directories = new Set([sandbox.binaries.kubectl, controller.tools.helm].map((program) => dirname(program)));
  const missing = [...directories].filter((directory) => !onPath.includes(directory));

  out.heading("The fleet is yours. In another terminal:");
  const commands = [
    `export KUBECONFIG=${quote(kubeconfig)}`,
    ...(missing.length === 0 ? [] : [`export PATH=${missing.map(quote).join(":")}:"$PATH"`]),
    "kubectl get sveltosclusters,clusterprofiles,clustersummaries",
    `node ${quote(packagePath("dist/cli/main.js"))} status`,
    "kubectl edit configmap baseline",
    "kubectl --context oslo --namespace storefront get configmap settings --output yaml",
    `tail -f ${quote(controller.logPath)}`,
  ];
  for (const command of commands) out.line(paint("cyan", command));
  out.line();
  out.line("Press Ctrl-C here to stop.");
}

function quote(path: string): string {
  return /^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", `'\\''`)}'`;
}
