/** An agent that is older than its controller. */
import { expect, test } from "vitest";
import { refuseUnknownIn, refuseUnknownOptions } from "../../../src/agent/support.ts";
import { refusalOf } from "../../../src/controllers/cluster-agent/accept.ts";
import { OLDEST_PROTOCOL, PROTOCOL } from "../../../src/pull/protocol.ts";

const object = { feature: "Resources", manifest: { kind: "Anything", novel: true }, source: {}, location: "" };
const release = { action: "Install", name: "web", values: { novel: true }, options: { wait: true } };
const revision = { features: [], objects: [object], releases: [release] };

test.each([
  [{ hooks: [{}] }, "revision.hooks"],
  [{ objects: [object, { ...object, wave: 2 }] }, "revision.objects[1].wave"],
  [{ releases: [{ ...release, action: "Test" }] }, 'revision.releases[0].action: "Test"'],
  [{ releases: [{ ...release, options: { upgradeOptions: { novel: true } } }] }, "options.upgradeOptions.novel"],
  [{ validateHealths: [{ name: "up", httpGet: {} }] }, "revision.validateHealths[0].httpGet"],
])("it names what it does not know in a revision: %j", (change, path) => {
  const message = expect.stringContaining(`${path}; give it the controller's image`);
  expect(() => refuseUnknownIn({ ...revision, ...change }, "1.0.0")).toThrow(
    expect.objectContaining({ reason: "UnsupportedField", message }),
  );
});

test("it accepts any manifest and any values, and a new option that is switched off", () => {
  expect(() => refuseUnknownIn({ ...revision, novel: false }, "1.0.0")).not.toThrow();
  const summary = (novel) => ({ spec: { clusterProfileSpec: { syncMode: "Continuous", policyRefs: [{}], novel } } });
  expect(() => refuseUnknownOptions(summary(false), "1.0.0")).not.toThrow();
  expect(() => refuseUnknownOptions(summary(true), "1.0.0")).toThrow("version 1.0.0, does not know spec.novel");
});

test("the controller serves the protocol before its own, and says so of an older one", () => {
  expect(refusalOf({ protocol: Math.max(PROTOCOL - 1, 1) }, undefined)).toBeUndefined();
  expect(refusalOf({ protocol: OLDEST_PROTOCOL - 1, version: "0.0.1" }, undefined)?.message).toContain(
    "0.0.1, is too old",
  );
});
