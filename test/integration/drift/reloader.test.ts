import { expect, test } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { NO_WAIT } from "../../support/manifests.ts";
import { chart, startStage } from "../helm/stage.ts";
import { deployment, detecting, digested, eventsOf } from "./stage.ts";

test("workloads from sources and charts restart once for each change to the data that they read, and never otherwise", async () => {
  const { fleet, oslo, server, entry } = await startStage();
  const volumes = [{ name: "login", secret: { secretName: "login" } }];
  const agent = { ...deployment(undefined, {}, { volumes }), metadata: { name: "agent", annotations: NO_WAIT } };
  server.addChart(chart("3.0.0", { "templates/agent.yaml": JSON.stringify(agent) }));
  await oslo.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "login" }, stringData: { pin: "1" } });
  const web = deployment(fleet.target, { envFrom: [{ configMapRef: { name: "settings" } }] });
  const content = (colour, ...more) => [fleet.configMap("settings", { colour }), web, ...more];
  const spec = { ...detecting, helmCharts: [entry({ chartVersion: "3.0.0" })] };
  await fleet.deploy("web", content("red"), spec);
  await fleet.ready("web");
  const desired = async (name) =>
    (await oslo.get("Deployment", name)).spec.template.metadata.annotations?.["fleetwright.io/reloaded"];
  const restarts = () =>
    oslo.proxy.history
      .filter((each) => each.code === 200 && each.body()?.spec?.template && !each.body().kind)
      .map(({ name }) => name);

  await fleet.editProfile("web", { spec: { reloader: true } });
  for (const name of ["web", "agent"]) {
    await eventually(async () =>
      expect((await oslo.get("Deployment", name)).metadata.annotations).toHaveProperty(["fleetwright.io/mounted"]),
    );
  }
  await fleet.settled();
  await digested(fleet, oslo, await oslo.patch("Secret", "login", { metadata: { labels: { team: "a" } } }));
  expect([await desired("web"), await desired("agent")]).toEqual([undefined, undefined]);

  await fleet.putSource("web", content("green"));
  await eventually(async () => expect(await desired("web")).toBeDefined());
  const restartedAt = await desired("web");
  await fleet.settled();

  await fleet.stop();
  await oslo.patch("Secret", "login", { stringData: { pin: "2" } });
  await oslo.patch("Deployment", "web", { spec: { replicas: 3 } });
  await fleet.start();
  await eventually(async () => expect(await desired("agent")).toBeDefined());
  await eventually(async () => expect((await oslo.get("Deployment", "web")).spec.replicas).toBe(1));
  await fleet.putSource("web", content("green", fleet.configMap("more")));
  await oslo.appears("ConfigMap", "more");
  await fleet.settled();
  expect(await desired("web")).toBe(restartedAt);
  expect(restarts()).toEqual(["web", "agent"]);
  expect(await eventsOf(fleet, "Reloaded")).toContain(
    `Deployment ${fleet.target}/agent is restarted because Secret/login changed`,
  );

  await fleet.stop();
  fleet.forget();
  await fleet.start();
  await fleet.settled();
  expect(fleet.writes()).toEqual([]);
});
