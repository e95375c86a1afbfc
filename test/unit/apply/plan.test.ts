import { expect, test } from "vitest";
import { ownershipKeys } from "../../../src/apply/ownership/metadata.ts";
import { planDeployment } from "../../../src/apply/plan.ts";
import { entry, object, pair, type } from "./fixtures.ts";

const seen = (name, metadata?) => ({ object: object(name), type, live: metadata && { metadata } });
const outcomes = ({ steps }) => steps.map((step) => step.condition?.reason ?? step.action);

test("new and unowned objects are applied", () => {
  const plan = planDeployment(pair, [seen("a"), seen("b", {})]);

  expect(outcomes(plan)).toEqual(["apply", "apply"]);
  expect(plan).toMatchObject({ wanted: [entry("a"), entry("b")] });
});

test("an object that could not be looked at is refused, and not listed", () => {
  const unknown = { object: object("b"), failure: { reason: "UnknownKind", message: "" } };
  const plan = planDeployment(pair, [seen("a"), unknown]);

  expect([outcomes(plan), plan.wanted]).toEqual([["apply", "UnknownKind"], [entry("a")]]);
});

test("one conflict keeps a profile from claiming anything", () => {
  const taken = {
    ...seen("b", {}),
    ownership: { type: "refuse", condition: { reason: "OwnershipConflict", message: "" } },
  };
  const plan = planDeployment(pair, [seen("a"), taken]);

  expect([outcomes(plan), plan.wanted]).toEqual([["OwnershipConflict"], []]);
});

test("an object that is being deleted is waited for, and its finalizer named", () => {
  const { steps } = planDeployment(pair, [seen("a", { deletionTimestamp: "now", finalizers: ["x/hold"] })]);

  expect(steps).toMatchObject([
    { condition: { reason: "AwaitingDeletion", message: expect.stringContaining("x/hold") } },
  ]);
});

test("two clusters of one profile never fight over a Local object", () => {
  const liveObject = { ...seen("a", {}), object: { ...object("a"), local: true } };
  const lima = { ...pair, cluster: { ...pair.cluster, name: "lima" } };
  const plan = (held, options) => {
    const holders = new Map([[liveObject.object, { pair: lima, tier: 100, rollout: "old", object: held }]]);
    return planDeployment(pair, [liveObject], { holders, ...options });
  };
  const ownerIn = ({ steps }) => steps[0].manifest.metadata.annotations[ownershipKeys.cluster];
  const different = object("a", { labels: { b: "b" } });

  expect(ownerIn(plan(liveObject.object, { rollout: "old" }))).toBe("sveltos-fleet-lima");
  expect(outcomes(plan(different, { rollout: "old" }))).toEqual(["OwnershipConflict"]);
  expect(ownerIn(plan(different, { rollout: "new" }))).toBe("sveltos-fleet-oslo");
  expect(plan(different, { rollout: "new", isRepair: true })).toMatchObject({ steps: [], wanted: [{ local: true }] });
});
