import { describe, expect, test } from "vitest";
import { admitToPolicy, admitToProfile, grants, isSpent, requestsOf, withoutIdle } from "../../../src/rollout/slots.ts";
import { behind, newcomer, NOW, record, touched } from "./fixtures.ts";

const slot = (uid, fields = {}) => ({ profile: "web", summary: uid, uid, attempt: 2, revision: "v2", ...fields });
const uids = (slots) => slots.map(({ uid }) => uid);
const holder = (state, fields) => touched("lima", state, fields).update;
const freed = (update) => ["maxUpdate", "policy"].filter((kind) => isSpent(slot("lima"), update, kind));

describe("a slot", () => {
  test("is freed when its cluster has been healthy at that revision, or its summary is gone", () => {
    for (const update of [holder("healthy"), holder("busy", { update: { hasSucceeded: true } }), "gone"])
      expect(freed(update)).toEqual(["maxUpdate", "policy"]);
  });

  test("is kept while the update runs, may still be started, or is unknown", () => {
    for (const update of [holder("busy"), holder("healthy", { update: { sequence: 1 } }), undefined])
      expect(freed(update)).toEqual([]);
  });

  test("of a failed cluster goes back to the policy, but stays under maxUpdate", () => {
    expect(freed(holder("failed"))).toEqual(["policy"]);
  });

  test.each(["join", "rollback"])("of a failed %s holds up no other cluster", (purpose) => {
    expect(freed(holder("failed", { terms: { purpose, run: undefined } }))).toEqual(["maxUpdate", "policy"]);
  });

  test("allows one attempt at one revision", () => {
    const requests = [slot("lima"), slot("lima", { attempt: 3 }), slot("lima", { revision: "v3" }), slot("oslo")];

    expect(requests.map((request) => grants([slot("lima")], request))).toEqual([true, false, false, false]);
  });
});

describe("maxUpdate", () => {
  test("serves failing clusters first, then wave by wave", () => {
    const members = [behind("a", { wave: 1 }), behind("b"), behind("c", { wave: 2, state: "failed" }), behind("d")];
    const wanting = members.map((member) => ({ ...member, wants: "v2" }));

    expect(uids(admitToProfile([], requestsOf("web", [...wanting, behind("aa")]), 3))).toEqual(["c", "b", "d"]);
  });

  test("lets a rollback inherit the failed cluster's slot, which a stale request cannot take back", () => {
    const rollback = slot("lima", { attempt: 3, revision: "v1" });

    expect(admitToProfile([slot("lima")], [slot("oslo"), rollback], 1)).toEqual([rollback]);
    expect(admitToProfile([rollback], [slot("lima")], 1)).toEqual([rollback]);
  });

  test("leaves a failed cluster its slot after a stop, until a joiner or a rollback needs it", () => {
    const kept = (phase, ...members) => uids(withoutIdle([slot("lima")], members, record({ phase })));
    const failed = touched("lima", "failed");
    const first = touched("lima", "failed", { terms: { fallback: undefined } });

    expect(kept("Halted", failed, behind("oslo", { wants: "v2" }))).toEqual(["lima"]);
    expect(kept("Progressing", failed, newcomer("baku"))).toEqual(["lima"]);
    expect(kept("RollingBack", failed, touched("oslo", "healthy"))).toEqual(["lima"]);
    expect(kept("Halted", failed, newcomer("baku"))).toEqual([]);
    expect(kept("RollingBack", first, touched("oslo", "healthy"))).toEqual([]);
  });

  test("does not keep a fix waiting for a failed cluster that is paused or unreachable", () => {
    const members = [touched("lima", "failed", { position: "away" })];

    expect(withoutIdle([slot("lima")], members, record())).toHaveLength(1);
    expect(withoutIdle([slot("lima")], members, record({ run: 3, firstRun: 3 }))).toEqual([]);
  });
});

describe("a policy", () => {
  const queue = (profile, ...topologies) => ({
    profile,
    requests: topologies.map((topology, index) => slot(`${profile}${index}`, { profile, topology })),
    skipsInterval: false,
  });
  const admit = (queues, caps, { taken = {}, strays = [], now = NOW } = {}) =>
    admitToPolicy({ slots: [], lastStart: 0, lastProfile: "", ...taken }, queues, {
      caps: { minIntervalMs: 0, ...caps },
      strays,
      now,
    });
  const three = ["a", "b", "c"].map((profile) => queue(profile, "eu", "eu", "eu"));

  test("shares maxConcurrent evenly among profiles", () => {
    expect(uids(admit(three, { maxConcurrent: 4 }).slots)).toEqual(["a0", "b0", "c0", "a1"]);
  });

  test("passes a single slot round the table", () => {
    const after = (lastProfile) => admit(three, { maxConcurrent: 1 }, { taken: { lastProfile } }).lastProfile;

    expect(["a", "b", "c"].map(after)).toEqual(["b", "c", "a"]);
  });

  test("counts updates that began before it applied", () => {
    expect(admit(three, { maxConcurrent: 2 }, { strays: [{ uid: "x" }] }).slots).toHaveLength(1);
  });

  test("caps each topology, with unlabelled clusters as one, and lets other topologies pass", () => {
    const { slots } = admit([queue("a", "eu", "eu", undefined, undefined, "us")], { maxPerTopology: 1 });

    expect(uids(slots)).toEqual(["a0", "a2", "a4"]);
  });

  test("keeps minInterval between starts, and says when the next is due", () => {
    const caps = { minIntervalMs: 10_000 };
    const taken = admit(three, caps);

    expect(taken).toMatchObject({ slots: [{ uid: "a0" }], nextStart: NOW + 10_000 });
    expect(admit(three, caps, { taken, now: NOW + 9999 })).toEqual(taken);
    expect(uids(admit(three, caps, { taken, now: NOW + 10_000 }).slots)).toEqual(["a0", "b0"]);
  });

  test("lets an expedited rollout skip the interval but not the cap", () => {
    const queues = [three[0], { ...three[1], skipsInterval: true }];
    const { slots } = admit(queues, { minIntervalMs: 10_000, maxConcurrent: 2 }, { taken: { lastStart: NOW } });

    expect(uids(slots)).toEqual(["b0", "b1"]);
  });
});
