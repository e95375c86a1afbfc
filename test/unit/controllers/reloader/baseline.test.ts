import { expect, test } from "vitest";
import { dataDigest, decide } from "../../../../src/controllers/reloader/baseline.ts";
import { mountKey, mountsOf } from "../../../../src/controllers/reloader/mounts.ts";

const key = Buffer.from("one");

/** For each digest in turn, whether it restarts the workload. */
function restarts(digests, isOptional = false) {
  let recorded;
  return digests.map((digest) => {
    const { baseline, changed } = decide(key, recorded, [{ mount: { kind: "Secret", name: "a", isOptional }, digest }]);
    recorded = baseline;
    return changed.length > 0;
  });
}

test("only a change of data restarts: not the first look, a deletion, or the return of the same data", () => {
  expect(restarts(["a", "a", undefined, "a", "b", "b"])).toEqual([false, false, false, false, true, false]);
});

test("a source that appears restarts only pods that could start without it", () => {
  expect(restarts([undefined, "a"])).toEqual([false, false]);
  expect(restarts([undefined, "a"], true)).toEqual([false, true]);
});

test("digests depend on the key, and a new key or a damaged record restarts nothing", () => {
  const secret = { kind: "Secret", metadata: { name: "a" }, data: { pin: "MQ==" } };
  const other = Buffer.from("two");
  const read = (each) => [{ mount: { kind: "Secret", name: "a" }, digest: dataDigest(each, secret) }];
  expect(dataDigest(key, secret)).not.toBe(dataDigest(other, secret));
  expect(decide(other, decide(key, undefined, read(key)).baseline, read(other)).changed).toEqual([]);
  expect(decide(key, "{", read(key)).changed).toEqual([]);
});

test("every way for a pod to read a ConfigMap or Secret counts", () => {
  const spec = {
    initContainers: [
      { env: [{ valueFrom: { configMapKeyRef: { name: "a" } } }, { valueFrom: { secretKeyRef: { name: "a" } } }] },
    ],
    containers: [{ envFrom: [{ configMapRef: { name: "b" } }, { secretRef: { name: "b" } }] }],
    volumes: [
      { configMap: { name: "c" } },
      { secret: { secretName: "c" } },
      { projected: { sources: [{ configMap: { name: "d" } }, { secret: { name: "d" } }, { secret: { name: "a" } }] } },
    ],
  };
  const expected = ["a", "b", "c", "d"].flatMap((name) => [`ConfigMap/${name}`, `Secret/${name}`]);
  expect(mountsOf({ spec: { template: { spec } } }).map(mountKey)).toEqual(expected);
});
