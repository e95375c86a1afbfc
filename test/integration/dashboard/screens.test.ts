import { request } from "node:http";
import { expect, test } from "vitest";
import { act, follow, section, shows, startDashboard, useBrowser } from "../../support/dashboard.ts";
import { startFleet } from "../../support/fleet.ts";
import { serveAnyChart } from "../../support/fleet/charts.ts";
import { applyPolicy, checkThat, release, versions } from "../../support/fleet/rollouts.ts";
import { deployment } from "../../support/manifests.ts";

const open = useBrowser();
const MARKUP = "<img src=x onerror=alert(1)><b>bold</b>";

test("every screen follows a workload that breaks after its rollout, by mouse, keyboard and link", async () => {
  const fleet = await startFleet({ clusters: { oslo: { env: "prod" }, lima: { env: "test" } } });
  const [oslo, lima] = [`${fleet.namespace}/oslo`, `${fleet.namespace}/lima`];
  const page = await open((await startDashboard(fleet)).newestLink());
  await shows(page, "No profiles yet");

  const report = async (available: number) => {
    const { metadata } = await fleet.cluster("oslo").appears("Deployment", "shop");
    const replicas = { replicas: 1, updatedReplicas: 1, readyReplicas: available, availableReplicas: available };
    await fleet
      .cluster("oslo")
      .setStatus("Deployment", "shop", { observedGeneration: metadata.generation, ...replicas });
  };
  const charts = await serveAnyChart(fleet);
  await fleet.applyProfile("base", { helmCharts: [charts.release("base", [fleet.configMap("base")])] });
  await fleet.deploy("shop", deployment("shop", fleet.target, "shop:1.4"), {}, { select: { env: "prod" } });
  await report(1);
  await shows(page, /2 of 2 available.*2 of 2 ready.*3 of 3 ready.*Nothing needs attention/);

  await fleet.until(
    "shop",
    "Healthy",
    ({ status }) => !!status?.conditions?.some(({ reason }) => reason === "Healthy"),
  );
  await report(0);
  await shows(section(page, "Needs attention"), /Degraded .*Deployment \S+shop.*1 profile ?shop ?1 cluster ?\S+oslo/);

  await follow(page, "1 degraded");
  const rows = () => page.locator("tbody th a").allInnerTexts();
  await expect.poll(rows).toEqual([oslo]);
  await follow(page, "All");
  await expect.poll(rows).toEqual([oslo, lima]);
  await page.keyboard.press("/");
  await page.keyboard.type("env=test");
  await expect.poll(rows).toEqual([lima]);
  expect(new URL(page.url()).search).toBe("?labels=env%3Dtest");
  await page.reload();
  await expect.poll(rows).toEqual([lima]);
  await page.getByLabel("Labels").fill("env in (");
  await shows(page, /No cluster fits these filters.*Write labels as in/);

  await page.goto("/fleet");
  await page.getByRole("link", { name: lima, exact: true }).focus();
  await page.keyboard.press("ArrowUp");
  await page.keyboard.press("ArrowRight");
  expect(await page.locator(":focus").getAttribute("aria-label")).toBe(`shop on ${oslo}: Degraded`);
  await page.keyboard.press("Enter");
  await shows(section(page, "Profiles"), /Degraded shop ?Workloads are degraded.*base/);
  await page.getByText("with 1 image").click();
  await shows(page, "Image shop:1.4");
  await report(1);
  await shows(page, /shop ?Workloads are healthy/);

  await fleet.deploy("late", fleet.configMap("late"), { dependsOn: ["broken"] });
  await fleet.deploy("broken", { ...fleet.configMap("x"), metadata: { name: "x", labels: { note: MARKUP } } });
  await page.reload();
  await shows(page.getByRole("list", { name: "Because" }).first(), /broken/);
  await shows(page, MARKUP);
  expect(await page.locator("main img, main b").count()).toBe(0);

  await follow(page, "Inventory");
  await shows(page, /any chart 1\.0\.0 2 .*shop image 1\.4 1 /);
  await follow(page, "Images");
  await expect.poll(() => page.locator("tbody th").allInnerTexts()).toEqual(["shop"]);
  await follow(page, "shop");
  await expect.poll(() => page.title()).toBe("shop · Fleetwright");
  await page.goBack();
  await expect.poll(() => page.title()).toBe("Inventory · Fleetwright");

  const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  const light = await background();
  await page.getByRole("button", { name: "Switch between light and dark" }).click();
  await page.goto("/profiles/absent");
  await shows(page, "There is no ClusterProfile absent");
  expect(await background()).not.toBe(light);
});

test("a rollout is paused, resumed, promoted, compared, retried, undone and approved, each after a confirmation", async () => {
  const fleet = await startFleet({ clusters: { canary: { ring: "canary" }, oslo: { ring: "prod" } } });
  const running = () => versions(fleet, ["canary", "oslo"]);
  const login = (password: string) => {
    const metadata = { name: "login", namespace: fleet.target };
    return fleet.putSource("login", { apiVersion: "v1", kind: "Secret", metadata, stringData: { password } });
  };
  await fleet.applyProfile("web", {
    policyRefs: [await release(fleet, "1"), await login("first-password")],
    validateHealths: checkThat(fleet, "resource.data.version != 'bad'"),
  });
  const page = await open((await startDashboard(fleet)).newestLink());
  await fleet.ready("web");
  const wave = (name: string) => ({ name, clusterSelector: { matchLabels: { ring: name } } });
  const waves = [wave("canary"), { ...wave("prod"), approval: "Manual" }];
  await applyPolicy(fleet, { waves });
  await follow(page, "web");

  const before = (await fleet.profile("web")).metadata.annotations;
  await page.getByRole("button", { name: "Pause" }).press("Enter");
  await shows(page.getByRole("dialog"), "Pause?");
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(await page.locator(":focus").innerText()).toBe("Pause");
  expect((await fleet.profile("web")).metadata.annotations).toEqual(before);

  await act(page, "Pause", "its 2 clusters until you resume", "ClusterProfile web paused");
  await fleet.settled();
  // So that both edits make one rollout.
  await fleet.stop();
  await Promise.all([release(fleet, "2"), login("second-password")]);
  await fleet.start();
  await shows(page.getByRole("heading", { level: 1 }), "Paused");
  await fleet.settled();
  await act(page, "Resume", "edited meanwhile", "ClusterProfile web resumed");

  await shows(section(page, "Rollout"), /canary Done.*prod Waits for approval/);
  expect(await running()).toEqual(["2", "1"]);
  await act(page, "Promote to prod", /1 cluster \(\S+oslo\) will get/, "is approved");
  await shows(section(page, "Rollout"), /canary Done.*prod Done/);
  expect(await running()).toEqual(["2", "2"]);

  await follow(page, "Diff");
  await shows(page, /-.*"version":"1".*\+.*"version":"2".*It differs, and holds a Secret/);
  const [stream] = await Promise.all([page.waitForRequest(/api\/view\/diff/), page.reload()]);
  const sent = await fetch(stream.url(), { headers: { authorization: stream.headers().authorization! } });
  const reader = sent.body!.pipeThrough(new TextDecoderStream()).getReader();
  const { value: frame } = await reader.read().finally(() => reader.cancel());
  expect(frame).toContain("holds a Secret");
  expect(frame).not.toContain("-password");
  await follow(page, "web");

  await applyPolicy(fleet, { waves: [wave("canary")], progressDeadline: "1s" });
  await fleet.settled();
  await release(fleet, "bad");
  await shows(page.getByRole("heading", { level: 1 }), "RolloutHalted");
  await follow(page, "Overview");
  await shows(section(page, "Needs attention"), /RolloutHalted .*1 profile ?web ?1 cluster ?\S+canary$/);
  expect(await section(page, "Needs attention").getByRole("listitem").count()).toBe(1);
  await follow(page, "web");
  await applyPolicy(fleet, { waves: [wave("canary")], maxWithdrawals: 0 });
  await act(page, "Retry", "again, from its first wave", "starts again from its first wave");
  expect((await fleet.profile("web")).status?.rollout?.phase).toBe("Progressing");
  await act(page, "Undo", "Its 2 clusters will go back to", "goes back to");
  await expect.poll(running).toEqual(["2", "2"]);

  await fleet.cluster("oslo").relabel({ fleet: null });
  await act(page, "Approve", /would withdraw from 1 cluster \(\S+oslo\)/, "Approved");
  await expect.poll(running).toEqual(["2", undefined]);
});

test("a link works once, other names and sites are refused, and a lost connection shows", async () => {
  const fleet = await startFleet({ start: false });
  const { origin, newestLink, proxy, stop } = await startDashboard(fleet);
  const link = newestLink();
  const page = await open(link);
  await shows(page, /Live.*No profiles yet/);
  expect(page.url()).toBe(`${origin}/`);
  await follow(page, "Fleet");
  await shows(page, "No clusters yet");
  await follow(page, "Inventory");
  await shows(page, "No chart or image is deployed yet");

  const second = await open(link);
  await shows(second, "Open the link from your terminal");
  await second.goto(newestLink());
  await shows(second, "No profiles yet");

  const authorization = `Bearer ${await page.evaluate<string>("localStorage.getItem('fleetwright-key')")}`;
  const statusOf = (method: string, path: string, headers: Record<string, string>) =>
    new Promise((resolve, reject) => {
      const sent = request(origin + path, { method, headers }, (response) => resolve(response.destroy().statusCode));
      sent.on("error", reject).end();
    });
  const pause = "/api/profiles/web?verb=pause";
  expect(await statusOf("GET", "/api/view/", { authorization })).toBe(200);
  expect(await statusOf("GET", "/api/view/", {})).toBe(401);
  expect(await statusOf("GET", "/api/view/", { authorization, host: "elsewhere.example" })).toBe(421);
  expect(await statusOf("POST", pause, { authorization, origin: "https://elsewhere.example" })).toBe(403);
  expect(await statusOf("POST", pause, { authorization })).toBe(403);
  expect(await statusOf("POST", pause, { origin })).toBe(401);
  expect(proxy.writes().map(String).join()).not.toContain("web");

  proxy.goDown();
  await shows(page, /Disconnected.*The management cluster does not answer/);
  proxy.comeBack();
  await shows(page, "Live");
  expect(await stop()).toMatchObject({ code: 130 });
  await shows(page, /Disconnected.*The dashboard's server does not answer.*No chart or image/);
});
