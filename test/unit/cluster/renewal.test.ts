import { expect, test } from "vitest";
import { renewalDueAt, wantedLifetimeOf } from "../../../src/cluster/renewal.ts";

const MINUTE = 60_000;
const at = (minute: number) => new Date(minute * MINUTE).toISOString();

test.each([
  { name: "ten minutes before a long interval ends", interval: "1h", due: 1050 },
  { name: "at the end of a short one", interval: "10m", due: 1010 },
  { name: "no sooner than a minute after the last", interval: "10m1s", renewed: 2000, token: [2000, 2040], due: 2001 },
  { name: "counted from the last renewal", interval: "1h", renewed: 2000, due: 2050 },
  {
    name: "two thirds into a token that the server cut short",
    interval: "24h",
    renewed: 2000,
    token: [2000, 2060],
    due: 2040,
  },
  { name: "by our clock, if the cluster's is ahead", interval: "24h", renewed: 2000, token: [2500, 2560], due: 2040 },
  {
    name: "at most once a minute, if it is far behind",
    interval: "24h",
    renewed: 2000,
    token: [1500, 1560],
    due: 2001,
  },
  {
    name: "at once, for a token that is nearly spent when it is registered",
    interval: "1h",
    token: [701, 1001],
    due: 901,
  },
])("a renewal is due $name", ({ interval, renewed, token, due }) => {
  const cluster = {
    metadata: { creationTimestamp: at(1000) },
    status: { lastReconciledTokenRequestAt: renewed && at(renewed) },
  };
  const lifetime = token && { issuedAt: token[0] * MINUTE, expiresAt: token[1] * MINUTE };

  expect(renewalDueAt(cluster, { renewTokenRequestInterval: interval }, lifetime) / MINUTE).toBe(due);
});

test("a token is asked for half an hour beyond the interval, unless its duration is given", () => {
  expect(wantedLifetimeOf({ renewTokenRequestInterval: "1h0m0s" })).toBe(90 * MINUTE);
  expect(wantedLifetimeOf({ renewTokenRequestInterval: "1h", tokenDuration: "5h" })).toBe(300 * MINUTE);
});

test.each(["", "0", "1d", "hourly"])("the interval %j is refused by name", (renewTokenRequestInterval) => {
  expect(() => wantedLifetimeOf({ renewTokenRequestInterval })).toThrow(/renewTokenRequestInterval is .*such as 1h/);
});
