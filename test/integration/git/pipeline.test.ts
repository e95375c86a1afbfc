/** Runs the commands of config/pipeline's workflow, with only the rights of its role. */
import { execFile } from "node:child_process";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { packagePath } from "../../../src/sandbox/shipped.ts";
import { cleanUp } from "../../support/cleanup.ts";
import { MAIN } from "../../support/cli.ts";
import { startFleet } from "../../support/fleet.ts";
import { startGitServer } from "../../support/git-server.ts";
import { sandbox } from "../../support/planes.ts";

test("the example pipeline comments on a branch, fails on a broken one, and deploys a merge", async () => {
  const [fleet, server] = await Promise.all([startFleet({ clusters: { oslo: {} } }), startGitServer()]);
  const { namespace, server: hub } = fleet.management;
  const rbac = await readFile(packagePath("config/pipeline/rbac.yaml"), "utf8");
  await fleet.kubectl(["apply", "-f", "-"], rbac);
  cleanUp(() => fleet.kubectl(["delete", "-f", "-"], rbac));
  const token = (await fleet.kubectl(["create", "token", "fleetwright-pipeline", "-n", namespace])).trim();
  const kubeconfig = load(await readFile(hub.kubeconfigPath, "utf8"));
  kubeconfig.users[0].user = { token };

  const bin = join(server.workingCopy, "../bin");
  await mkdir(bin);
  const programs = { fleetwright: `exec "${process.execPath}" "${MAIN}" "$@"`, gh: 'cat "$5"' };
  for (const [name, line] of Object.entries(programs))
    await writeFile(join(bin, name), `#!/bin/sh\n${line}\n`, { mode: 0o755 });
  const { jobs } = load(await readFile(packagePath("config/pipeline/github-workflow.yaml"), "utf8"));
  const env = {
    PATH: [bin, dirname((await sandbox()).binaries.kubectl), process.env.PATH].join(":"),
    HOME: bin,
    KUBECONFIG: join(bin, "kubeconfig"),
    FLEET_KUBECONFIG: JSON.stringify(kubeconfig),
    NUMBER: "1",
  };
  const run = async (job) =>
    (await promisify(execFile)("bash", ["-ec", jobs[job].steps[1].run], { cwd: server.workingCopy, env })).stdout;
  const profile = (name) => ({
    apiVersion: "config.projectsveltos.io/v1beta1",
    kind: "ClusterProfile",
    metadata: { name, labels: { repo: "fleet" } },
    spec: {
      clusterSelector: { matchLabels: fleet.labels },
      policyRefs: [{ remoteURL: { url: server.url(`//${name}?ref=main`) } }],
    },
  });
  await server.push({
    "profiles/web.yaml": profile("web"),
    "profiles/old.yaml": profile("old"),
    "web/map.yaml": fleet.configMap("settings", { note: "one" }),
    "old/map.yaml": fleet.configMap("old"),
  });
  await run("deploy");
  expect(await fleet.cluster("oslo").names("ConfigMap")).toEqual(["old", "settings"]);

  await server.write({ "web/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: [" });
  await expect(run("plan")).rejects.toMatchObject({ stdout: expect.stringContaining("### The plan has errors") });

  await server.write({
    "profiles/old.yaml": null,
    old: null,
    "web/map.yaml": fleet.configMap("settings", { note: "``` @team" }),
  });
  const comment = await run("plan");
  expect(comment).toMatch(
    /^### Plan: 1 to leave, 1 to update, with 1 deletion\.\n\n```text\nDeletions \(1\)\n {2}Delete ConfigMap \S+\/old /,
  );
  expect(comment).toMatch(/\n````diff\n[^]*\+ +note: '``` @team'\n[^]*\n````\n/);

  await server.push({});
  await run("deploy");
  expect((await fleet.cluster("oslo").list("ConfigMap")).map(({ data }) => data)).toEqual([{ note: "``` @team" }]);
});
