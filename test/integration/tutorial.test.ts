/** Types the tutorial's commands in order, and compares what they print with what the page shows. */
import { execFile } from "node:child_process";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { cli } from "../support/cli.ts";
import { startFleet } from "../support/fleet.ts";
import { startGitServer } from "../support/git-server.ts";
import { kubectl } from "../support/kubectl.ts";
import { standIn } from "../support/planes.ts";

const REPOSITORY = "git+https://example.com/you/fleet.git";

function* stepsIn(page: string) {
  for (const [, file, text, session] of page.matchAll(
    /^Save this as `(\S+)`:\n\n```yaml\n(.*?)^```$|^```console\n(.*?)^```$/gms,
  )) {
    if (file) yield { file, text };
    for (const [, command, shown] of session?.matchAll(/^\$ (.+)\n((?:(?!\$ ).*\n)*)/gm) ?? [])
      yield { command, shown };
  }
}

/** Ids and times differ from run to run, and `…` stands for any lines, or the rest of one. */
function patternOf(shown: string): RegExp {
  const pattern = shown
    .replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")
    .replace(/\b[0-9a-f]{7,8}\b/g, "[0-9a-f]{7,8}")
    .replace(/\d{4}-\d\d-\d\dT\S+Z/g, "\\S+Z")
    .replace(/ {2,}/g, " +")
    .replaceAll(" …", " .*")
    .replaceAll("…\n", "(?:.*\n)*");
  return new RegExp(`^${pattern}$`);
}

test("the tutorial prints what it shows, and production gets each commit only once it is approved", async () => {
  const server = await startGitServer();
  // As the demo leaves them.
  const fleet = await startFleet({
    clusters: { lima: { env: "retired" }, oslo: { env: "production" }, pune: { env: "production", ring: "canary" } },
  });
  for (const name of ["lima", "oslo", "pune"]) standIn(fleet.cluster(name).server);
  const pathOf = (word: string) =>
    word.startsWith("../fleet")
      ? word.replace("../fleet", server.workingCopy)
      : word.endsWith(".yaml")
        ? join(server.workingCopy, "..", word)
        : word;

  async function type(command: string): Promise<string> {
    const [program, ...args] = command.match(/"[^"]*"|\S+/g).map((word) => pathOf(word.replaceAll('"', "")));
    if (program === "perl") return (await promisify(execFile)(program, args)).stdout;
    if (program === "git") return args[2] === "push" ? server.publish() : server.git(...args);
    if (program === "npx")
      return (await cli(args.slice(1), { kubeconfig: fleet.management.server.kubeconfigPath })).stdout;
    expect(program).toBe("kubectl");
    if (args[0] === "--context") return kubectl(fleet.cluster(args[1]).server, args.slice(2));
    return fleet.kubectl(args[0] === "get" ? [...args, "--namespace", fleet.namespace] : args);
  }
  const versionIn = async (cluster: string) =>
    (
      await fleet.cluster(cluster).find("Deployment", "podinfo", "podinfo")
    )?.spec.template.spec.containers[0].image.split(":")[1];
  const versions = () => Promise.all(["pune", "oslo", "lima"].map(versionIn));

  const beforeApprovals = [];
  const page = await readFile(new URL("../../docs/tutorial.md", import.meta.url), "utf8");
  for (const { file, text, command, shown } of stepsIn(page)) {
    if (file) {
      // Before anything is applied, since the controller would connect to any other host.
      expect(text.replace(REPOSITORY, "")).not.toContain("://");
      await mkdir(dirname(pathOf(file)), { recursive: true });
      await writeFile(pathOf(file), text.replace(REPOSITORY, server.url()));
      continue;
    }
    if (command.includes("promote")) {
      await fleet.settled();
      beforeApprovals.push(await versions());
    }
    expect((await type(command)).replaceAll(fleet.namespace, "default"), command).toMatch(patternOf(shown));
  }

  expect(beforeApprovals).toEqual([
    ["6.9.0", undefined, undefined],
    ["6.9.1", "6.9.0", undefined],
  ]);
  expect(await versions()).toEqual([undefined, undefined, undefined]);
});
