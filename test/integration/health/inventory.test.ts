import { expect, test } from "vitest";
import { writesAfterRestart } from "../../support/fleet/rollouts.ts";
import { deployment, NO_WAIT } from "../../support/manifests.ts";
import { chart, startStage } from "../helm/stage.ts";

test("inventory says which chart and image runs where, and which chart has a newer version", async () => {
  const controller = { timings: { chartCheckIntervalMs: 3000 } };
  const { fleet, server, entry } = await startStage({ lima: { site: "lima" }, oslo: { site: "oslo" } }, { controller });
  for (const version of ["1.0.1", "3.0.0-rc.1"]) server.addChart(chart(version));
  const on = (site) => ({ clusterSelector: { matchLabels: { ...fleet.labels, site } } });
  await fleet.applyProfile("old", { ...on("lima"), helmCharts: [entry()] });
  await fleet.applyProfile("new", { ...on("oslo"), helmCharts: [entry({ chartVersion: "2.0.0" })] });
  await fleet.deploy("app", deployment("app", fleet.target, "=registry.example:5000/app:7", NO_WAIT));
  const rows = async (...args) =>
    JSON.parse(await fleet.fleetwright("inventory", "-o", "json", ...args)).map(
      ({ name, version, latestVersion = "-", clusters }) =>
        `${name} ${version} ${latestVersion} ${clusters.map((each) => each.name).join()}`,
    );

  await expect
    .poll(rows)
    .toEqual(["web 2.0.0 - oslo", "web 1.0.0 2.0.0 lima", "=registry.example:5000/app 7 - lima,oslo"]);

  expect((await fleet.summary("old", "lima")).status.helmReleaseSummaries).toMatchObject([
    { latestVersion: "2.0.0", latestPatchVersion: "1.0.1", lastCheckedTime: expect.any(String) },
  ]);
  expect(await rows("--outdated")).toEqual(["web 1.0.0 2.0.0 lima"]);
  expect(await rows("web", "-l", "site=oslo")).toEqual(["web 2.0.0 - oslo"]);
  expect(await rows("--type", "image", "--cluster", "lima")).toEqual(["=registry.example:5000/app 7 - lima"]);
  expect(await fleet.fleetwright("inventory", "--profile", "old")).toMatch(
    /\nchart +web +1\.0\.0 +2\.0\.0 +1 .*lima +old/,
  );
  expect(await fleet.fleetwright("inventory", "app", "-o", "csv")).toContain(
    `\nimage,'=registry.example:5000/app,7,,,,${fleet.namespace},lima\n`,
  );
  await expect
    .poll(async () => (await fleet.summary("new", "oslo")).status.helmReleaseSummaries[0].lastCheckedTime)
    .toBeDefined();
  expect(await writesAfterRestart(fleet)).toEqual([]);

  await fleet.applyProfile("old", { ...on("lima"), helmCharts: [entry({ chartVersion: "2.0.0" })] });
  await expect.poll(() => rows("--type", "chart")).toEqual(["web 2.0.0 - lima,oslo"]);
});
