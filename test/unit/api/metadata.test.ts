import { expect, test } from "vitest";
import { hasAnnotation, withFinalizer, withoutFinalizer, withoutOwner, withOwner } from "../../../src/api/metadata.ts";

const object = (metadata = {}) => Object.freeze({ metadata: Object.freeze({ name: "a", ...metadata }) });
const owner = (kind, uid) => ({ apiVersion: "g/v1", kind, name: "web", uid });

test("a finalizer is added once and removed without touching others", () => {
  const held = withFinalizer(withFinalizer(object({ finalizers: ["theirs"] }), "ours"), "ours");

  expect(held.metadata.finalizers).toEqual(["theirs", "ours"]);
  expect(withoutFinalizer(held, "ours").metadata.finalizers).toEqual(["theirs"]);
  expect(withoutFinalizer(object(), "ours")).toEqual(object());
});

test("an object that is being deleted gets no new finalizer", () => {
  expect(withFinalizer(object({ deletionTimestamp: "t1" }), "ours").metadata.finalizers).toBeUndefined();
});

test("a re-created owner replaces its earlier self, but not another kind of the same name", () => {
  const owned = object({ ownerReferences: [owner("Profile", "u1"), owner("ClusterProfile", "u2")] });
  const uids = ({ metadata }) => metadata.ownerReferences.map(({ uid }) => uid);

  expect(uids(withOwner(owned, owner("Profile", "u1")))).toEqual(["u1", "u2"]);
  expect(uids(withOwner(owned, owner("Profile", "u3")))).toEqual(["u2", "u3"]);
  expect(uids(withoutOwner(owned, { kind: "Profile", name: "web" }))).toEqual(["u2"]);
});

test("an annotation counts even when it is empty", () => {
  expect(hasAnnotation(object({ annotations: { paused: "" } }), "paused")).toBe(true);
  expect(hasAnnotation(object(), "paused")).toBe(false);
});
