import { expect, test } from "vitest";
import { suspect } from "../../../../src/controllers/drift/compare.ts";

function compare(wanted, live, claims) {
  const head = { apiVersion: "v1", kind: "Thing" };
  const managedFields = Object.entries(claims).map(([manager, fields]) => ({
    manager,
    fieldsV1: { "f:spec": fields },
  }));
  const found = suspect(
    { ...head, metadata: { name: "a" }, spec: wanted },
    { ...head, metadata: { name: "a", managedFields }, spec: live },
    "us",
  );
  return found?.managers;
}

test("a field that the server or a webhook rewrote while we applied it is not drift", () => {
  expect(compare({ cpu: "1000m", on: false }, { cpu: "1" }, { us: { "f:cpu": {}, "f:on": {} } })).toBeUndefined();
});

test("a changed field names its new manager, and one that was changed back is not drift", () => {
  expect(compare({ size: 1 }, { size: 2 }, { hpa: { "f:size": {} } })).toEqual(["hpa"]);
  expect(compare({ size: 1 }, { size: 1 }, { hpa: { "f:size": {} } })).toBeUndefined();
});

test("the removal of a map's last key is drift, although we still manage the map", () => {
  expect(compare({ size: 1 }, {}, { us: {} })).toEqual([]);
});

test("list items are matched by key, so an injected one is not drift and a missing one is", () => {
  const item = (name) => ({ "f:items": { [`k:{"name":"${name}"}`]: { ".": {}, "f:name": {} } } });
  const wanted = { items: [{ name: "web" }] };
  const both = { items: [{ name: "sidecar" }, { name: "web" }] };
  expect(compare(wanted, both, { us: item("web"), mesh: item("sidecar") })).toBeUndefined();
  expect(compare(wanted, { items: [{ name: "sidecar" }] }, { mesh: item("sidecar") })).toEqual([]);
});

test("an addition to a list or map that is managed whole is drift", () => {
  expect(compare({ args: ["a"] }, { args: ["a", "b"] }, { edit: { "f:args": {} } })).toEqual(["edit"]);
  expect(compare({ on: { a: "1" } }, { on: { a: "1", b: "2" } }, { edit: { "f:on": {} } })).toEqual(["edit"]);
});

test("a Secret is compared by its values, whichever way they are written and whoever manages them", () => {
  const head = { apiVersion: "v1", kind: "Secret" };
  const wanted = { ...head, metadata: { name: "a" }, data: { a: "MQ==\n" }, stringData: { b: "2" } };
  const metadata = { name: "a", managedFields: [{ manager: "us", fieldsV1: { "f:data": { "f:a": {} } } }] };
  expect(suspect(wanted, { ...head, metadata, data: { a: "MQ==", b: "Mg==" } }, "us")).toBeUndefined();
  expect(suspect(wanted, { ...head, metadata, data: { a: "Mg==", b: "Mg==" } }, "us")).toBeDefined();
});
