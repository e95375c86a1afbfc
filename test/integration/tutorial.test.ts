/** Types the tutorial's commands in order, and compares what they print with what the page shows. */
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { cli } from "../support/cli.ts";
import { startContentServer } from "../support/content-server.ts";
import { eventually } from "../support/eventually.ts";
import { startFleet } from "../support/fleet.ts";
import { kubectl } from "../support/kubectl.ts";
import { contentTools, standIn } from "../support/planes.ts";

const REPOSITORY = "https://stefanprodan.github.io/podinfo";

/** Stands in for podinfo, with the names, the image and the value that the tutorial relies on. */
const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: { name: podinfo }
spec:
  selector:
    matchLabels: { app: podinfo }
  template:
    metadata:
      labels: { app: podinfo }
    spec:
      containers:
        - name: podinfo
          image: ghcr.io/stefanprodan/podinfo:{{ .Chart.Version }}
          env:
            - { name: MESSAGE, value: "{{ .Values.ui.message }}" }
`;

function stepsIn(page: string) {
  const sessions = [...page.matchAll(/^```console\n(.*?)^```$/gms)].map(([, body]) => body).join("");
  return [...sessions.matchAll(/^\$ (.+)\n((?:(?!\$ ).*\n)*)/gm)].map(([, command, shown]) => ({ command, shown }));
}

/** Ids and times differ from run to run, and `…` stands for any lines. */
function patternOf(shown: string): RegExp {
  const pattern = shown
    .replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")
    .replace(/v1-[0-9a-f]{8}/g, "v1-[0-9a-f]{8}")
    .replace(/\d{4}-\d\d-\d\dT\S+Z/g, "\\S+Z")
    .replace(/ {2,}/g, " +")
    .replaceAll("…\n", "(?:.*\n)*");
  return new RegExp(`^${pattern}$`);
}

test("the tutorial prints what it shows, and each version of its chart reaches the canary first", async () => {
  const server = await startContentServer();
  for (const version of ["6.9.0", "6.9.1"]) {
    server.addChart({ name: "podinfo", version, files: { "templates/deployment.yaml": deployment } });
  }
  // As the demo leaves them.
  const fleet = await startFleet({
    clusters: { lima: { env: "retired" }, oslo: { env: "production" }, pune: { env: "production", ring: "canary" } },
  });
  for (const name of ["lima", "oslo", "pune"]) standIn(fleet.cluster(name).server);
  const directory = await mkdtemp(join(tmpdir(), "tutorial-"));
  onTestFinished(() => rm(directory, { recursive: true }));

  const page = await readFile(new URL("../../docs/tutorial.md", import.meta.url), "utf8");
  for (const [, name, body] of page.matchAll(/^Save this as `(.+?)`:\n\n```yaml\n(.*?)^```$/gms)) {
    const text = body.replace(REPOSITORY, server.url);
    // Before anything is applied, since the controller would connect to any other host.
    expect(text.replace(server.url, "")).not.toContain("://");
    await writeFile(join(directory, name), text);
  }

  vi.stubEnv("PATH", `${dirname((await contentTools()).helm)}:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());

  async function type(command: string, stdin?: string): Promise<string> {
    const [program, ...args] = command
      .split(" ")
      .map((word) => (word.endsWith(".yaml") ? join(directory, word) : word));
    if (program === "sed") {
      const [, from, to] = args[0].split("/");
      return type(command.split(" | ")[1], (await readFile(args[1], "utf8")).replace(from, to));
    }
    if (program === "npx") {
      return (await cli(args.slice(1), { kubeconfig: fleet.management.server.kubeconfigPath })).stdout;
    }
    expect(program).toBe("kubectl");
    if (args[0] === "--context") return kubectl(fleet.cluster(args[1]).server, args.slice(2));
    return fleet.kubectl(args[0] === "get" ? [...args, "--namespace", fleet.namespace] : args, stdin);
  }
  const containerIn = async (cluster: string) =>
    (await fleet.cluster(cluster).find("Deployment", "podinfo", "podinfo"))?.spec.template.spec.containers[0];
  const versions = () =>
    Promise.all(["pune", "oslo", "lima"].map(async (name) => (await containerIn(name))?.image.split(":")[1]));

  const duringSoaks = [];
  for (const { command, shown } of stepsIn(page)) {
    if (command.includes("expedite")) {
      await fleet.settled();
      duringSoaks.push(await versions());
      expect((await containerIn("pune")).env[0].value).toBe("Hello from pune");
    }
    const step = async () =>
      expect((await type(command)).replaceAll(fleet.namespace, "default"), command).toMatch(patternOf(shown));
    // The page tells its reader to give `status` a few seconds.
    await (command.includes("fleetwright status") ? eventually(step) : step());
  }

  expect(duringSoaks).toEqual([
    ["6.9.0", undefined, undefined],
    ["6.9.1", "6.9.0", undefined],
  ]);
  expect(await versions()).toEqual([undefined, undefined, undefined]);
});
