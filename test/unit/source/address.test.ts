import { expect, test } from "vitest";
import { parseHosts } from "../../../src/cli/common/options.ts";
import { ownNetworks, refuseLinkLocal, refusePrivate } from "../../../src/source/address.ts";

test.each([
  "169.254.0.0",
  "169.254.255.255",
  "fe80::1",
  "FEBF::1%eth0",
  "::ffff:169.254.1.2",
  "0:0:0:0:0:ffff:a9fe:102",
  "::169.254.1.2",
  "64:ff9b::a9fe:102",
  "fd00:ec2::1",
  "not-an-address",
])("%s is refused by name", (address) => {
  expect(refuseLinkLocal(address)).toContain(address);
});

test.each(["169.253.255.255", "169.255.0.0", "10.0.0.1", "127.0.0.1", "::1", "fec0::1", "::ffff:10.0.0.1"])(
  "%s is allowed",
  (address) => {
    expect(refuseLinkLocal(address)).toBeUndefined();
  },
);

const judge = (address, url = "https://charts.example.com", allowed = "") =>
  refusePrivate(parseHosts(allowed), ownNetworks({ KUBERNETES_SERVICE_HOST: "34.118.224.1" }))(address, new URL(url));

test.each([
  ..."127.0.0.1 0.0.0.0 10.96.0.1 172.31.0.1 192.168.1.1 100.64.0.1 240.0.0.1 34.118.230.7".split(" "),
  ...":: ::1 fd12::1 ::ffff:7f00:1 64:ff9b::10.0.0.1".split(" "),
  undefined,
])("a Profile is refused a name that resolves to %s", (address) => {
  expect(judge(address)).toContain("--profile-allowed-hosts");
});

test("a Profile may use a public address, unless its name is one of the cluster's", () => {
  expect(["11.0.0.1", "172.32.0.1", "2a00::1"].map((address) => judge(address)).filter(Boolean)).toEqual([]);
  for (const host of ["flux", "flux.flux-system.svc", "flux.flux-system.svc.cluster.local."])
    expect(judge("11.0.0.1", `http://${host}`)).toContain("inside the cluster");
});

test.each([
  ["charts.corp", true],
  ["other.corp, *.CORP", true],
  ["charts.corp:80", true],
  ["10.1.0.0/16", true],
  ["10.1.2.3", true],
  ["charts.corp:443", false],
  ["arts.corp,10.2.0.0/16,2.3", false],
])("whether allowing %s lets a Profile reach http://charts.corp at 10.1.2.3: %s", (allowed, expected) => {
  expect(judge("10.1.2.3", "http://charts.corp", allowed) === undefined).toBe(expected);
});

test("no list allows a link-local address, and a URL is no entry for one", () => {
  expect(judge("169.254.1.2", undefined, "*")).toContain("link-local");
  expect(() => parseHosts("https://charts.corp")).toThrow("Separate entries");
});
