import { expect, test } from "vitest";
import { contentSpecOf, resolveVersion, versionDigest } from "../../../src/revision/profile-version.ts";
import { profile, reader, ref, source } from "./fixtures.ts";

async function digestFor(spec, text = "one") {
  const { read } = reader({ "ConfigMap/shared/a": source({ key: text }) });
  return versionDigest(
    await resolveVersion(profile, contentSpecOf(profile, { policyRefs: [ref("a")], ...spec }), read),
  );
}

test("a rollout's digest never changes with an upgrade", async () => {
  expect(await digestFor({})).toBe("v1-b3541a60ca3b1509d4b263c53dc7dce174d6e1e5");
});

test("fields that only steer start no new rollout", async () => {
  const steering = {
    clusterSelector: {},
    clusterRefs: [],
    setRefs: [],
    maxUpdate: 1,
    stopMatchingBehavior: "LeavePolicies",
  };

  expect(await digestFor(steering)).toBe(await digestFor({}));
});

test("an edit to the spec or to a source starts a new rollout", async () => {
  const digests = [await digestFor({}), await digestFor({ continueOnError: true }), await digestFor({}, "two")];

  expect(new Set(digests).size).toBe(3);
});

test("a shared source is read once, and a cluster's own is left for later", async () => {
  const { read, reads } = reader({ "ConfigMap/shared/a": source({}) });

  await resolveVersion(profile, { policyRefs: [ref("a"), ref("a"), ref("b", { namespace: undefined })] }, read);

  expect(reads).toEqual(["ConfigMap/shared/a"]);
});

test("a Profile's rollout names only its own namespace", () => {
  const { policyRefs } = contentSpecOf({ kind: "Profile", namespace: "team", name: "web" }, { policyRefs: [ref("a")] });

  expect(policyRefs).toEqual([ref("a", { namespace: "team" })]);
});

test("a missing source is an error unless it is optional, and a failed read always is", async () => {
  const optional = { policyRefs: [ref("a", { optional: true })] };
  const { read } = reader({});

  await expect(resolveVersion(profile, { policyRefs: [ref("a")] }, read)).rejects.toMatchObject({
    reason: "SourceNotFound",
    message: expect.stringContaining("ConfigMap shared/a"),
  });
  expect((await resolveVersion(profile, optional, read)).sources).toEqual({ "ConfigMap/shared/a": null });
  await expect(resolveVersion(profile, optional, { source: () => Promise.reject(new Error("down")) })).rejects.toThrow(
    "down",
  );
});
