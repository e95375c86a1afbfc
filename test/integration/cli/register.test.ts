import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { load } from "js-yaml";
import { beforeEach, describe, expect, test } from "vitest";
import { lifetimeOf } from "../../../src/kube/tokens.ts";
import { Admin, type AnyObject } from "../../support/admin.ts";
import { cleanUp, sharedSetup } from "../../support/cleanup.ts";
import { type Fleet, startFleet } from "../../support/fleet.ts";
import { type ApiServer, privateServer, startProxy, workloadServer } from "../../support/planes.ts";
import { cliOn, fails, succeeds } from "./outcomes.ts";

let target: ApiServer;
let other: ApiServer;
let fleet: Fleet;
/** Registers `target` from a UTF-16 kubeconfig that logs in with a program. */
let register: string[];
const fromStdin = ["register", "oslo", "--from-kubeconfig", "-", "--no-service-account"];

sharedSetup(async () => {
  [target, other] = await Promise.all([
    privateServer("--service-account-max-token-expiration=2160h"),
    workloadServer(0),
  ]);
  const directory = mkdtempSync(join(tmpdir(), "register-"));
  cleanUp(() => rmSync(directory, { recursive: true }));
  const path = join(directory, "cloud.json");
  const credential = {
    apiVersion: "client.authentication.k8s.io/v1",
    kind: "ExecCredential",
    status: { token: target.token },
  };
  writeFileSync(join(directory, "ca.crt"), target.ca);
  writeFileSync(join(directory, "login"), `#!/bin/sh\necho '${JSON.stringify(credential)}'\n`, { mode: 0o755 });
  const config = {
    contexts: [{ name: "cloud", context: { cluster: "cloud", user: "cloud" } }],
    clusters: [{ name: "cloud", cluster: { server: target.url, "certificate-authority": "ca.crt" } }],
    users: [{ name: "cloud", user: { exec: { apiVersion: credential.apiVersion, command: "./login" } } }],
  };
  writeFileSync(path, `\uFEFF${JSON.stringify(config)}`, "utf16le");
  register = ["register", "oslo", "--from-kubeconfig", path];
});

beforeEach(async () => {
  fleet = await startFleet();
});

/** Whatever the command does, it prints neither a token that it was given nor one that it had issued. */
function run(args: string[], stdin?: string) {
  const running = cliOn(fleet.management.server)([...args, "-n", fleet.namespace], stdin);
  cleanUp(async () => {
    const { stdout, stderr } = await running;
    for (const secret of ["eyJhbGci", target.token, other.token]) expect(stdout + stderr).not.toContain(secret);
  });
  return running;
}

async function stored(name: string) {
  const { data } = await fleet.admin.get("Secret", `${name}-sveltos-kubeconfig`);
  const { clusters, users } = load(Buffer.from(data.kubeconfig, "base64").toString()) as AnyObject;
  return { ...clusters[0].cluster, ...users[0].user };
}

async function closedAddress(): Promise<string> {
  const closed = await startProxy(target);
  closed.goDown();
  return closed.url;
}

describe("register stores nothing", () => {
  async function refused(args: string[], stdin?: string): Promise<string> {
    const output = await fails(run(args, stdin));
    expect(await fleet.admin.names("Secret")).toEqual([]);
    return output;
  }

  test("if the controller would have to run a login program", async () => {
    expect(await refused([...register, "--no-service-account"])).toContain("logs in by running a program");
  });

  test.each(["expired", ""])("if the cluster refuses the token %j", async (token) => {
    expect(await refused(fromStdin, target.kubeconfig({ token }))).toContain("refuses the credentials");
  });

  test("if the cluster issues no token", async () => {
    expect(await refused([...register, "--long-lived-token", "--timeout", "1ms"])).toContain(
      "kube-controller-manager issues it",
    );
  });
});

describe("with a cluster that issues tokens,", () => {
  sharedSetup(() => target.startControllerManager(["serviceaccount-token-controller"]));

  const registered = () => succeeds(run([...register, "-l", `fleet=${fleet.namespace},env=prod`]));

  const hoursOf = async (name: string) => {
    const lifetime = lifetimeOf((await stored(name)).token);
    return lifetime && (lifetime.expiresAt - lifetime.issuedAt) / 3_600_000;
  };
  const renewal = async () => (await fleet.admin.get("SveltosCluster", "oslo")).spec.tokenRequestRenewalOption;

  test("register turns an exec login into a token that is renewed, and says how long that may stop", async () => {
    expect(await registered()).toMatch(
      /cluster-admin, which may do anything[^]*lasts 30 days[^]*may be down.* 29 days[^]*The controller reaches oslo/,
    );

    expect((await stored("oslo")).exec).toBeUndefined();
    expect(await hoursOf("oslo")).toBe(720);
    expect(await renewal()).toMatchObject({ renewTokenRequestInterval: "24h", kubeconfigKeyName: "kubeconfig" });
  });

  test("register says when the cluster grants less than was asked for", async () => {
    const output = await succeeds(run([...register, "--token-duration", "8760h"]));

    expect(output).toContain("lasts 90 days, the most that the cluster grants");
    expect(await hoursOf("oslo")).toBe(2160);
  });

  test("a registration moves between a renewed token and one that does not expire", async () => {
    await registered();

    await succeeds(run([...register, "--long-lived-token"]));
    expect([await hoursOf("oslo"), await renewal()]).toEqual([undefined, undefined]);

    expect(await succeeds(run([...register, "--token-duration", "10m"]))).toContain("until you delete Secret");
    expect(await hoursOf("oslo")).toBe(1 / 6);
    expect(await renewal()).toMatchObject({ renewTokenRequestInterval: "2m30s", tokenDuration: "10m" });
  });

  test("register explains a loopback address that the controller cannot reach, and a second try mends it", async () => {
    const unreachable = await fails(run([...register, "-l", "env=prod", "--server", await closedAddress()]));

    expect(unreachable).toMatch(/is a loopback address.*--server/);
    expect(await succeeds(run(register))).toContain("The controller reaches oslo");
    expect((await fleet.admin.get("SveltosCluster", "oslo")).metadata.labels).toMatchObject({ env: "prod" });
  });

  test("registering again changes nothing", async () => {
    await registered();

    expect(await succeeds(run(register))).toContain("oslo unchanged");
  });

  test("registering straight after the account is deleted stores a new token", async () => {
    await registered();
    const { token } = await stored("oslo");
    await target.kubectl("delete", "serviceaccount", "fleetwright-manager", "--namespace=kube-system");

    await registered();

    expect((await stored("oslo")).token).not.toBe(token);
  });

  test("register does not swap the role that the account is bound to", async () => {
    await registered();

    expect(await fails(run([...register, "--cluster-role", "view"]))).toContain("has ClusterRole cluster-admin");
  });

  test("a registration that works is not replaced by one that does not", async () => {
    await registered();
    const closed = await closedAddress();
    const before = await fleet.admin.get("Secret", "oslo-sveltos-kubeconfig");
    for (const more of [[], ["--no-wait"], ["--replace"]]) {
      const moved = run([...register, "--server", closed, "-l", "env=test", ...more]);
      expect(await fails(moved)).toContain("The registration is unchanged");
    }
    expect(await fleet.admin.get("Secret", "oslo-sveltos-kubeconfig")).toEqual(before);
    expect(await fleet.admin.names("SveltosCluster")).toEqual(["oslo"]);
    expect(await fleet.admin.get("SveltosCluster", "oslo")).toMatchObject({
      metadata: { labels: { env: "prod" } },
      status: { connectionStatus: "Healthy" },
    });
  });

  test("a name goes to another cluster only with --replace", async () => {
    await registered();

    expect(await fails(run(fromStdin, other.kubeconfig()))).toContain(
      `already registered for another cluster, at ${target.url}`,
    );
    expect((await stored("oslo")).server).toBe(target.url);

    await succeeds(run([...fromStdin, "--replace"], other.kubeconfig()));
    expect((await stored("oslo")).server).toBe(other.url);
  });

  test("--server changes the stored address, and keeps the token and the CA", async () => {
    await registered();
    const { token } = await stored("oslo");
    // Stopped first: the in-cluster address leads nowhere from here.
    await fleet.stop();

    await succeeds(run([...register, "--replace", "--server", "https://kubernetes.default.svc", "--no-wait"]));
    expect(await stored("oslo")).toMatchObject({
      token,
      "certificate-authority-data": Buffer.from(target.ca).toString("base64"),
    });
  });

  test("deregister removes the registration, and says what stays in the cluster", async () => {
    await registered();
    await fleet.deploy("web", fleet.configMap("settings"));
    await fleet.ready("web");

    expect(await succeeds(run(["deregister", "oslo"]))).toMatch(/ClusterProfile web: 1 object\n.*token still works/);
    await expect.poll(() => fleet.summaries()).toEqual([]);
    expect(await new Admin(target.client, fleet.target).names("ConfigMap")).toEqual(["settings"]);
    expect(await fleet.admin.names("Secret")).toEqual([]);
  });

  test("a cluster can be registered again after deregister", async () => {
    await registered();
    await succeeds(run(["deregister", "oslo"]));

    expect(await registered()).toContain("The controller reaches oslo");
  });
});

test("register --self stores the in-cluster address", async () => {
  // Stopped first: the in-cluster address leads nowhere from here.
  await fleet.stop();
  expect(await fails(run(["register", "home", "--self", "--no-service-account", "--timeout", "1ms"]))).toContain(
    "waiting for the controller to probe",
  );
  expect((await stored("home")).server).toBe("https://kubernetes.default.svc");
});

test("deregister names a cluster that is not registered", async () => {
  expect(await fails(run(["deregister", "oslo"]))).toContain("has no SveltosCluster oslo");
});
