/** It takes as long as the shortest token that an API server issues, so it runs beside the schedules. */
import { expect, test } from "vitest";
import { KubeClient } from "../../src/kube/client.ts";
import { parseKubeconfig } from "../../src/kube/kubeconfig.ts";
import { cli } from "../support/cli.ts";
import { startFleet } from "../support/fleet.ts";
import { workloadServer } from "../support/planes.ts";

test("a fleet registered with ten-minute tokens keeps deploying once the API servers refuse those", async () => {
  const fleet = await startFleet();
  const first = [];
  for (const [index, name] of ["oslo", "lima"].entries()) {
    const { kubeconfigPath } = await workloadServer(index);
    const flags = ["--from-kubeconfig", kubeconfigPath, "--token-duration", "10m", "-l", `fleet=${fleet.namespace}`];
    const { code, stderr } = await cli(["register", name, "-n", fleet.namespace, ...flags], {
      kubeconfig: fleet.management.server.kubeconfigPath,
    });
    expect(code, stderr).toBe(0);
    const { data } = await fleet.admin.get("Secret", `${name}-sveltos-kubeconfig`);
    first.push(
      new KubeClient(await parseKubeconfig(Buffer.from(data.kubeconfig, "base64").toString(), { trusted: false })),
    );
  }
  await fleet.deploy("web", fleet.configMap("before"));
  await fleet.ready("web");

  for (const client of first) {
    await expect.poll(() => client.version().catch(({ code }) => code), { timeout: 780_000, interval: 5000 }).toBe(401);
    client.close();
  }

  await fleet.deploy("later", fleet.configMap("after"));
  expect((await fleet.ready("later")).status.clusters).toMatchObject({ ready: 2 });
});
