import { expect, test } from "vitest";
import { annotations, labels } from "../../../src/api/labels.ts";
import { clusterOf, entryOf, profileKeysOf, withEntry } from "../../../src/status/configuration-entry.ts";

const web = { kind: "ClusterProfile", name: "web" };
const db = { kind: "ClusterProfile", name: "db" };
const namespacedWeb = { kind: "Profile", namespace: "fleet", name: "web" };
const entry = (featureID) => ({ Features: [{ featureID }] });

test("a Profile and a ClusterProfile of one name have separate entries", () => {
  const status = withEntry(withEntry(undefined, web, entry("Helm")), namespacedWeb, entry("Resources"));

  expect([web, namespacedWeb, db].map((id) => entryOf({ status }, id))).toEqual([
    entry("Helm"),
    entry("Resources"),
    undefined,
  ]);
});

test("replacing an entry keeps its place, and removing the last leaves no list", () => {
  const both = withEntry(withEntry(undefined, web, {}), db, {});

  expect(withEntry(both, web, entry("Helm")).clusterProfileResources).toEqual([
    { clusterProfileName: "web", ...entry("Helm") },
    { clusterProfileName: "db" },
  ]);
  expect(withEntry(withEntry(both, web, undefined), db, undefined)).toEqual({});
});

test("every profile that is an owner or has an entry is found, once", () => {
  const metadata = { namespace: "fleet", ownerReferences: [web, db, { kind: "Backup", name: "nightly" }] };
  const status = withEntry(withEntry(undefined, web, {}), namespacedWeb, {});

  expect(profileKeysOf({ metadata, status })).toEqual([
    "ClusterProfile//web",
    "ClusterProfile//db",
    "Profile/fleet/web",
  ]);
});

test.each([
  [{ name: "capi--oslo" }, "Capi"],
  [{ name: "sveltos--cut", labels: { [labels.clusterName]: "oslo" } }, "Sveltos"],
  [
    { name: "capi--cut", labels: { [labels.clusterName]: "cut" }, annotations: { [annotations.cluster]: "oslo" } },
    "Capi",
  ],
])("the cluster is known from %j", (metadata, type) => {
  expect(clusterOf({ metadata: { namespace: "fleet", ...metadata } })).toEqual({
    type,
    namespace: "fleet",
    name: "oslo",
  });
});
