import { expect, test } from "vitest";
import { undoValue } from "../../../src/api/resources/profile.ts";
import { startFleet } from "../../support/fleet.ts";
import { release, versions } from "../../support/fleet/rollouts.ts";

const annotate = (key: string, value: string) => ({ metadata: { annotations: { [`fleetwright.io/${key}`]: value } } });

test("a sync is answered from a cluster's own source as it is now, though no event told of the edit", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  await release(fleet, "1");
  await fleet.applyProfile("web", { policyRefs: [{ kind: "ConfigMap", name: "web" }] });
  await fleet.ready("web");
  fleet.proxy.dropEvents({ resource: "configmaps" });

  await release(fleet, "2");
  await fleet.editProfile("web", annotate("sync", "now"));

  await fleet.until(
    "web",
    "an answer",
    ({ status }) => status.observedSync === "now" && status.conditions[0].status === "True",
  );
  expect(await versions(fleet, ["oslo"])).toEqual(["2"]);
});

test("an undo holds until the source changes, and cannot name another profile's rollout", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const rolloutOf = async (name) => (await fleet.settled().then(() => fleet.ready(name))).status.rollout.id;
  await fleet.deploy("other", fleet.configMap("private"));
  await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")] });
  const [target, foreign] = [await rolloutOf("web"), await rolloutOf("other")];
  await release(fleet, "2");
  const inputs = await rolloutOf("web");

  await fleet.editProfile("web", annotate("undo", undoValue({ target: foreign, inputs })));
  await fleet.reason("web", "InvalidSpec");
  await fleet.editProfile("web", annotate("undo", undoValue({ target, inputs })));
  await fleet.reason("web", "Undone");
  await fleet.restart();
  await fleet.settled();
  expect(await versions(fleet, ["oslo"])).toEqual(["1"]);

  await release(fleet, "3");
  await rolloutOf("web");
  await release(fleet, "2");
  await rolloutOf("web");
  expect(await versions(fleet, ["oslo"])).toEqual(["2"]);
});
