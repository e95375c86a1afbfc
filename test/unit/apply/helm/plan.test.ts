import fc from "fast-check";
import { expect, test } from "vitest";
import { ownerLabels, recordLabels } from "../../../../src/apply/helm/labels.ts";
import { planRelease, surplusRecords } from "../../../../src/apply/helm/plan.ts";
import { pair } from "../fixtures.ts";
import { ours, record, release } from "./fixtures.ts";

const patches = [{ patch: "[]", location: "patches[0]" }];
const uninstall = { action: "Uninstall" };
const rivals = record({ labels: ownerLabels({ ...pair, profile: { kind: "Profile", namespace: "a", name: "web" } }) });
const copiedRun = { [recordLabels.run]: "install.1.id" };
const untested = ours({ labels: { [recordLabels.owesTests]: "true" } });

function plan(heads, wanted = {}, { now = 1000, isWriterAlive = false } = {}) {
  return planRelease(pair, release(wanted), { heads, latest: heads.at(-1), isWriterAlive }, now).type;
}

test.each([
  ["no release", "install", [], {}],
  ["a release whose history was kept", "install", [ours({ status: "uninstalled" })], {}],
  ["nothing new", "none", [ours()], {}],
  ["new options alone", "none", [ours()], { options: { wait: true, runTests: true } }],
  ["a value taken away", "upgrade", [ours()], { values: {} }],
  ["a new patch", "upgrade", [ours()], { patches }],
  ["an upgrade by hand that inherited our labels", "upgrade", [ours({ values: { colour: "blue" } })], {}],
  ["tests that have not passed", "test", [untested], { options: { runTests: true } }],
  ["a stranger's release with more values", "adopt", [record({ values: { colour: "red", size: 1 } })], {}],
  [
    "a stranger's release with our value by default",
    "adopt",
    [record({ values: {}, defaults: { colour: "red" } })],
    {},
  ],
  ["a stranger's release with another list", "upgrade", [record({ values: { a: [1, 2] } })], { values: { a: [1] } }],
  ["a stranger's release at another version", "upgrade", [record({ chart: { name: "web", version: "2.0.0" } })], {}],
  ["a stranger's release and patches", "upgrade", [record()], { patches }],
  ["a stranger's failed release", "upgrade", [record({ status: "failed", version: 9 })], {}],
  ["a failed install", "install", [ours({ status: "failed" })], {}],
  ["a fifth failed install", "reinstall", [ours({ status: "failed", version: 5 })], {}],
  ["new values after a fifth failed install", "install", [ours({ status: "failed", version: 5 })], { values: {} }],
  ["our own interrupted upgrade", "recover", [ours({ status: "pending-upgrade", operation: "upgrade" })], {}],
  ["a pending upgrade by hand", "wait", [ours({ status: "pending-upgrade", version: 2, labels: copiedRun })], {}],
  ["an uninstall under way", "wait", [ours({ status: "uninstalling" })], {}],
  ["another profile's release", "conflict", [rivals], {}],
  ["uninstalling another profile's release", "conflict", [rivals], uninstall],
  ["uninstalling a stranger's release", "uninstall", [record()], uninstall],
  ["uninstalling what is not there", "none", [], uninstall],
])("%s calls for: %s", (_, expected, heads, wanted) => {
  expect(plan(heads, wanted)).toBe(expected);
});

test("a pending release is left alone only while a stranger's Helm has time left", () => {
  const pending = [record({ status: "pending-install" })];

  expect(plan([ours({ status: "pending-install" })], {})).toBe("recover");
  expect(plan(pending, {}, { now: 899_999 })).toBe("wait");
  expect(plan(pending, {}, { now: 900_000 })).toBe("recover");
  expect(plan(pending, { options: { timeout: "1h" } }, { now: 900_000 })).toBe("wait");
});

const statuses = fc.constantFrom("deployed", "superseded", "failed", "pending-upgrade", "uninstalling");
const histories = fc
  .array(fc.record({ status: statuses, operation: fc.constantFrom("install", "upgrade") }), { minLength: 1 })
  .map((records) => records.map((fields, index) => ours({ ...fields, version: index + 1 })));

test("a wanted release that was ever deployed is never uninstalled", () => {
  const options = { installOptions: { recoverAfterConsecutiveFailures: 1 } };
  const property = fc.property(histories, (heads) => {
    fc.pre(heads.some(({ status }) => status === "deployed" || status === "superseded"));
    expect(["uninstall", "reinstall"]).not.toContain(plan(heads, { options }, { now: 1e9 }));
  });
  fc.assert(property, { seed: 1 });
});

test("trimming keeps to the limit, except for the newest record and the last good one", () => {
  const property = fc.property(histories, fc.integer({ min: 1, max: 5 }), (heads, limit) => {
    const surplus = surplusRecords(heads, limit);
    const good = ["deployed", "superseded"]
      .map((each) => heads.findLast(({ status }) => status === each))
      .find(Boolean);

    expect(surplus).not.toContain(good);
    expect(surplus).not.toContain(heads.at(-1));
    expect(heads.length - surplus.length).toBeLessThanOrEqual(Math.max(limit, 2));
    expect(heads.length - surplus.length).toBeGreaterThanOrEqual(Math.min(limit, heads.length));
    expect(surplusRecords(heads, 0)).toEqual([]);
  });
  fc.assert(property, { seed: 1 });
});
