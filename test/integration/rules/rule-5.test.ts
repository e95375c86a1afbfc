import { describe, expect, test } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { type Fleet, startFleet } from "../../support/fleet.ts";
import { applyPolicy } from "../../support/fleet/rollouts.ts";
import { type Exchange, matches } from "../../support/proxy/exchange.ts";
import { uniqueName } from "../../support/unique-name.ts";

const PROFILES = ["a", "b", "c"];
const CLUSTERS = 8;
const CAP = 3;

/**
 * Each profile puts one unready Deployment on each cluster, so an update is in flight, as seen from the workload
 * side, from the moment its Deployment exists until the test makes it ready.
 */
async function cappedFleet() {
  const fleet = await startFleet();
  const prefix = uniqueName("site");
  const namespaces = Array.from({ length: CLUSTERS }, (_, index) => `${prefix}-${index}`);
  for (const namespace of namespaces) {
    await fleet.addCluster(namespace, {}, { namespace });
    // Clusters share API servers, so each reads a source of its own that names objects of its own.
    for (const profile of PROFILES)
      await fleet.putSource(profile, deployment(fleet, `${profile}-${namespace}`), { namespace });
  }
  await applyPolicy(fleet, { maxConcurrent: CAP });

  const servers = [...new Map(namespaces.map((name) => [fleet.cluster(name).server, fleet.cluster(name)])).values()];
  const inFlight = async () => {
    const lists = await Promise.all(
      servers.map(async (site) => (await site.list("Deployment")).map((object) => ({ site, object }))),
    );
    const unready = lists.flat().filter(({ object }) => !object.status.readyReplicas);
    // Kept for the end, since `eventually` would just wait for an excess to go away.
    peak = Math.max(peak, unready.length);
    return unready;
  };
  let peak = 0;
  let left = PROFILES.length * CLUSTERS;
  return {
    fleet,
    peak: () => peak,
    apply: () =>
      Promise.all(PROFILES.map((name) => fleet.applyProfile(name, { policyRefs: [{ kind: "ConfigMap", name }] }))),
    /** Finishes updates one at a time, each only once the cap has been reached. */
    finish: async (count: number) => {
      for (const end = left - count; left > end; left--) {
        const [{ site, object }] = await eventually(async () => {
          const unready = await inFlight();
          expect(unready.length).toBeGreaterThanOrEqual(Math.min(CAP, left));
          return unready;
        });
        const status = {
          observedGeneration: 1,
          replicas: 1,
          updatedReplicas: 1,
          readyReplicas: 1,
          availableReplicas: 1,
        };
        await site.setStatus("Deployment", object.metadata.name, status);
      }
    },
  };
}

function deployment({ target }: Fleet, name: string) {
  const template = { metadata: { labels: { app: name } }, spec: { containers: [{ name: "app", image: "app" }] } };
  const spec = { selector: { matchLabels: { app: name } }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name, namespace: target }, spec };
}

describe("rule 5: a cap is never counted from a cache", () => {
  test("three profiles on eight clusters reach a cap of three and never pass it, through late events and a crash", async () => {
    const { fleet, apply, finish, peak } = await cappedFleet();
    fleet.proxy.delayEvents(300);
    await apply();

    await finish(12);
    await fleet.kill();
    await fleet.start();
    await finish(12);

    for (const name of PROFILES) await fleet.ready(name);
    expect(peak()).toBe(CAP);
    await eventually(async () => expect((await fleet.admin.get("RolloutPolicy", "fleet")).status.inFlight).toBe(0));
  });

  test("the cap holds with two controllers that both believe they lead", async () => {
    const { fleet, apply, finish, peak } = await cappedFleet();
    const rival = await fleet.addController();
    fleet.proxy.delayEvents(200);
    rival.proxy.delayEvents(500);
    await apply();

    await finish(24);

    for (const name of PROFILES) await fleet.ready(name);
    expect(peak()).toBe(CAP);
  });

  test("a slot whose write got no answer counts as taken, and one whose start was lost in a crash is completed", async () => {
    const fleet = await startFleet({ clusters: { oslo: {}, lima: {} } });
    await applyPolicy(fleet, { maxConcurrent: 1 });
    await fleet.settled();
    // Both kinds are also written for other reasons, such as to say why a cluster waits.
    const carrying = (resource: string, text: string) => (exchange: Exchange) =>
      matches(exchange, { verb: "update", resource }) && exchange.bytes.includes(text);
    const lost = fleet.proxy.loseResponse(carrying("rolloutpolicies", "web-sveltos-"), { times: 1 });
    const desired = fleet.proxy.hang(carrying("clustersummaries", '"fleetwright.io/revision"'));
    await fleet.deploy("web", fleet.configMap("settings"));
    await lost.hit();
    await desired.hit();
    await fleet.kill();
    fleet.proxy.heal();
    const { slots } = (await fleet.admin.get("RolloutPolicy", "fleet")).status;
    expect(slots).toMatchObject([{ summary: "web-sveltos-lima", attempt: 1 }]);

    await fleet.start();

    expect((await fleet.ready("web")).status?.clusters).toMatchObject({ ready: 2 });
  });
});
