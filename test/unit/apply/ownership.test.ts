import { expect, test } from "vitest";
import { sha256 } from "../../../src/api/digest.ts";
import {
  disowning,
  isOurs,
  ownerOf,
  ownershipKeys,
  rivalFor,
  withOwnership,
} from "../../../src/apply/ownership/metadata.ts";
import { object, pair, type } from "./fixtures.ts";

const tenant = (namespace) => ({ ...pair, profile: { kind: "Profile", namespace, name: "web" } });

test("a namespaced object defaults to the default namespace, and a cluster-scoped one has none", () => {
  expect(withOwnership(object("a"), type, pair).metadata.namespace).toBe("default");
  expect(
    withOwnership(object("a", { namespace: "x" }), { ...type, namespaced: false }, pair).metadata.namespace,
  ).toBeUndefined();
});

test("ownership metadata in an exported manifest gives way to ours, and other metadata is kept", () => {
  const exported = withOwnership(object("a", { labels: { app: "a" }, annotations: { note: "n" } }), type, tenant("x"));
  const again = withOwnership(object("a", exported.metadata), type, pair);

  expect(ownerOf(again)).toEqual(pair.profile);
  expect(again.metadata).toMatchObject({ labels: { app: "a" }, annotations: { note: "n" } });
  expect(again.metadata.annotations).not.toHaveProperty([ownershipKeys.ownerNamespace]);
});

test("profiles of one name are rivals when their kind or namespace differs", () => {
  const live = withOwnership(object("a"), type, tenant("x"));

  expect(rivalFor(live, tenant("x").profile)).toBeUndefined();
  expect(rivalFor(live, tenant("y").profile)).toEqual(tenant("x").profile);
  expect(rivalFor(live, pair.profile)).toEqual(tenant("x").profile);
});

test("an object is ours only if this profile put it there through this registration", () => {
  const live = withOwnership(object("a"), type, pair);

  expect(isOurs(live, pair)).toBe(true);
  expect(isOurs(live, { ...pair, cluster: { ...pair.cluster, name: "alias" } })).toBe(false);
  expect(isOurs(object("a").manifest, pair)).toBe(false);
});

test("disowning removes the owner from exactly the version that was looked at", () => {
  const version = { uid: "u", resourceVersion: "7" };
  const annotations = { [ownershipKeys.ownerName]: null, [ownershipKeys.ownerNamespace]: null };

  expect(disowning({ metadata: version }, pair.profile)).toMatchObject({ metadata: { ...version, annotations } });
});

test("the hash is taken over JSON as Go writes it, so that it equals the one Sveltos left", () => {
  const { annotations } = withOwnership(object("a", { labels: { a: "<&>" } }), type, pair).metadata;
  const { apiVersion, kind } = object("a").manifest;
  const json = `{"apiVersion":"${apiVersion}","kind":"${kind}","metadata":{"labels":{"a":"\\u003c\\u0026\\u003e"},"name":"a","namespace":"default"}}`;

  expect(annotations[ownershipKeys.hash]).toBe(`sha256:${sha256(json)}`);
});
