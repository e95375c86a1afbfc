import { load } from "js-yaml";
import { expect, onTestFinished, test } from "vitest";
import { bindingManifest, renewalRule, roleManifest } from "../../../src/api/resources/access.ts";
import { lifetimeOf, requestToken } from "../../../src/kube/tokens.ts";
import { serve } from "../../../src/runtime/http-server.ts";
import { Metrics } from "../../../src/runtime/metrics.ts";
import { Admin } from "../../support/admin.ts";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { JumpingClock } from "../../support/jumping-clock.ts";
import { privateServer, workloadServer } from "../../support/planes.ts";

const MINUTE = 60_000;

/** Registers oslo as sveltosctl does. The proxy stands in for the expiry of a token. */
async function registered({ option = {}, server, controller = {}, role = "cluster-admin" } = {}) {
  const clock = new JumpingClock();
  const fleet = await startFleet({ controller: { clock, ...controller } });
  const proxy = await fleet.startProxy(server ?? (await workloadServer()));
  const admin = new Admin(proxy.server.client, fleet.target);
  const account = { namespace: fleet.target, name: "manager" };
  await admin.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: account });
  await admin.apply(bindingManifest({ name: fleet.target }, account, role));
  const { token } = await requestToken(admin.client, account, 300 * MINUTE);
  const oslo = await fleet.addCluster("oslo", {}, { proxy, kubeconfig: proxy.kubeconfig(token) });
  await oslo.edit({
    spec: {
      kubeconfigKeyName: "kubeconfig",
      tokenRequestRenewalOption: { renewTokenRequestInterval: "1h", tokenDuration: "5h", ...option },
    },
  });
  const status = async () => (await oslo.registration()).status ?? {};
  await oslo.probed();
  await expect.poll(status).toHaveProperty("tokenExpiresAt");
  // A jump in the middle of a reconcile would add to the wait that it has already worked out.
  await fleet.settled();
  const tokens = async () => {
    const { data } = await fleet.admin.get("Secret", oslo.secretName);
    const tokenIn = (text) => load(Buffer.from(text, "base64").toString()).users?.[0].user.token;
    return Object.fromEntries(Object.entries(data).map(([key, text]) => [key, tokenIn(text)]));
  };
  const expire = (old) => proxy.fail(({ headers }) => headers.authorization === `Bearer ${old}`, 401);
  const renewed = () => expect.poll(status).toHaveProperty("lastReconciledTokenRequestAt");
  return { fleet, clock, oslo, account, token, status, tokens, expire, renewed };
}

test("a token is renewed into re-kubeconfig when it is due, and deployments go on once the first has expired", async () => {
  const { fleet, clock, oslo, token, tokens, expire, renewed } = await registered();
  clock.jump(45 * MINUTE);
  await fleet.settled();
  expect(await tokens()).toEqual({ kubeconfig: token });

  clock.jump(6 * MINUTE);
  await renewed();

  const next = (await tokens())["re-kubeconfig"];
  const { issuedAt, expiresAt } = lifetimeOf(next);
  expect([next === token, expiresAt - issuedAt]).toEqual([false, 300 * MINUTE]);
  expect((await oslo.registration()).spec.kubeconfigKeyName).toBe("re-kubeconfig");
  expire(token);
  await fleet.deploy("web", fleet.configMap("a"));
  await fleet.ready("web");
  expect(fleet.logs.text()).not.toContain("eyJhbGci");
});

test("a crash after the Secret is written loses nothing, even if the old token expires meanwhile", async () => {
  const { fleet, clock, oslo, token, tokens, expire, renewed } = await registered();
  fleet.proxy.hang({ verb: "update", resource: "sveltosclusters" });
  clock.jump(51 * MINUTE);
  await expect.poll(tokens).toHaveProperty(["re-kubeconfig"]);
  await fleet.kill();
  fleet.proxy.heal();
  expect((await oslo.registration()).spec.kubeconfigKeyName).toBe("kubeconfig");
  expire(token);

  await fleet.start();

  await renewed();
  await fleet.deploy("web", fleet.configMap("a"));
  await fleet.ready("web");
});

test("a spec that Flux puts back does not bring back the expired token, and a kubeconfig replaced by hand wins", async () => {
  const { fleet, clock, oslo, token, expire, renewed } = await registered();
  clock.jump(51 * MINUTE);
  await renewed();
  const refusals = expire(token);

  await oslo.edit({ spec: { kubeconfigKeyName: "kubeconfig" } });
  await fleet.deploy("web", fleet.configMap("a"));
  await fleet.ready("web");
  expect(refusals.hits).toEqual([]);

  await oslo.setKubeconfig("not: [a kubeconfig");
  await fleet.reason("web", "KubeconfigInvalid");
});

test("a token that the server cuts short is renewed before it runs out, and the spec keeps its interval", async () => {
  const server = await privateServer("--service-account-max-token-expiration=1h");
  const option = { renewTokenRequestInterval: "24h", tokenDuration: "48h", kubeconfigKeyName: "kubeconfig" };
  const { clock, oslo, token, tokens, renewed } = await registered({ server, option });

  clock.jump(41 * MINUTE);
  await renewed();

  expect(await tokens()).toEqual({ kubeconfig: expect.not.stringContaining(token) });
  expect((await oslo.registration()).spec.tokenRequestRenewalOption).toEqual(option);
});

test("a renewal that fails shows in status, an Event and a metric while the token still works, until it succeeds", async () => {
  const observer = new Metrics();
  const { fleet, clock, oslo, account, status, renewed } = await registered({ role: "view", controller: { observer } });
  const server = await serve({ host: "127.0.0.1", port: 0 }, observer.routes);
  onTestFinished(() => server.close());
  const failing = async () => {
    const text = await (await fetch(`http://${server.address}/metrics`)).text();
    return Number(text.match(/^fleetwright_token_renewal_failing\S* (\d+)$/m)[1]);
  };

  clock.jump(51 * MINUTE);

  await expect.poll(status).toMatchObject({
    connectionStatus: "Healthy",
    failureMessage: expect.stringMatching(/not being renewed, and expires at .*cannot create .*serviceaccounts\/token/),
  });
  expect(await failing()).toBe(1);
  await eventually(async () =>
    expect((await fleet.events()).map(({ reason }) => reason)).toContain("TokenRenewalFailed"),
  );

  await oslo.apply(roleManifest(account, [renewalRule(account.name)]));
  await oslo.apply(bindingManifest(account, account));
  await renewed();
  await expect.poll(status).not.toHaveProperty("failureMessage");
  expect(await failing()).toBe(0);
});

test("a credential that works is not replaced by a token that could not renew itself", async () => {
  const { fleet, clock, oslo, token, status, tokens } = await registered();
  await oslo.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "powerless" } });
  await oslo.edit({ spec: { tokenRequestRenewalOption: { saNamespace: fleet.target, saName: "powerless" } } });
  await fleet.settled();

  clock.jump(51 * MINUTE);

  await expect.poll(async () => (await status()).tokenRenewalFailure).toContain("could not renew its own token");
  expect(await tokens()).toEqual({ kubeconfig: token });
});

test("a renewal overwrites no other content of the Secret", async () => {
  const { fleet, clock, oslo, status } = await registered({ option: { kubeconfigKeyName: "password" } });
  const { data } = await fleet.admin.patch("Secret", oslo.secretName, { stringData: { password: "hunter2" } });
  await fleet.settled();

  clock.jump(51 * MINUTE);

  await expect.poll(async () => (await status()).tokenRenewalFailure).toContain("something other than a kubeconfig");
  expect((await fleet.admin.get("Secret", oslo.secretName)).data).toEqual(data);
});

test("a credential is left alone if renewal is turned off while a token is being asked for", async () => {
  const { fleet, clock, oslo, token, status, tokens } = await registered();
  const request = oslo.proxy.hang(({ path }) => path.endsWith("/token"));
  clock.jump(51 * MINUTE);
  await expect.poll(() => request.hits).toHaveLength(1);

  await oslo.edit({ spec: { tokenRequestRenewalOption: null } });
  request.release();

  await expect.poll(status).not.toHaveProperty("tokenExpiresAt");
  await fleet.settled();
  expect(await tokens()).toEqual({ kubeconfig: token });
});
