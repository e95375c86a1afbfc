import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import { expect, test } from "vitest";
import { listen } from "../../../src/runtime/http-server.ts";
import { reservePort } from "../../../src/sandbox/ports.ts";
import { cleanUp } from "../../support/cleanup.ts";
import { act, follow, shows, startDashboard, temporaryFile, useBrowser } from "../../support/dashboard.ts";
import { startFleet } from "../../support/fleet.ts";
import { uniqueName } from "../../support/unique-name.ts";

const open = useBrowser();
const RBAC = "config/overlays/dashboard/rbac.yaml";
const GROUPS: Record<string, string[]> = { ada: ["shop"], bo: ["bank"], cy: [] };

/** The provider's own login page loads fonts from the internet, so this has a plain one. */
async function startProvider(origin: string): Promise<string> {
  const server = createServer();
  const issuer = `http://127.0.0.1:${(await listen(server, { host: "127.0.0.1", port: 0 })).port}`;
  cleanUp(() => server.close().closeAllConnections());
  const provider = new Provider(issuer, {
    clients: [{ client_id: "dashboard", client_secret: "secret", redirect_uris: [`${origin}/auth/callback`] }],
    claims: { openid: ["sub"], email: ["email", "email_verified"], groups: ["groups"] },
    conformIdTokenClaims: false,
    cookies: { keys: ["test"] },
    features: { devInteractions: { enabled: false } },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: `${sub}@example.com`, email_verified: true, groups: GROUPS[sub] }),
    }),
  });
  const serve = provider.callback();
  const respond = async (request: IncomingMessage, response: ServerResponse) => {
    if (!request.url?.startsWith("/interaction/")) return serve(request, response);
    if (request.method === "GET")
      return response.setHeader("content-type", "text/html").end('<form method="post"><input name="user"></form>');
    const accountId = new URLSearchParams(await text(request)).get("user");
    const grant = new provider.Grant({ accountId, clientId: "dashboard" });
    grant.addOIDCScope("openid email groups");
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, result);
  };
  server.on("request", (request, response) => void respond(request, response));
  return issuer;
}

test("a tenant who signs in through OIDC can neither see nor steer another's profiles", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const [shop, bank] = [fleet.namespace, uniqueName("bank")];
  await fleet.admin.createNamespace(bank);
  await fleet.addCluster("vault", {}, { namespace: bank, proxy: fleet.cluster("oslo").proxy });
  const cart = await fleet.deploy("cart", fleet.configMap("cart"), {}, { kind: "Profile", namespace: shop });
  const ledger = await fleet.deploy("ledger", fleet.configMap("ledger"), {}, { kind: "Profile", namespace: bank });
  await fleet.applyProfile("platform", { clusterRefs: [] });

  await fleet.kubectl(["apply", "-f", RBAC]);
  cleanUp(() => fleet.kubectl(["delete", "-f", RBAC, "--wait=false"]));
  const apiVersion = "rbac.authorization.k8s.io/v1";
  const bind = (namespace: string, group: string, kind: string, name: string) => {
    const grant = { roleRef: { kind, name }, subjects: [{ kind: "Group", name: `oidc:${group}` }] };
    return fleet.admin.apply({ apiVersion, kind: "RoleBinding", metadata: { namespace, name }, ...grant });
  };
  const rules = [{ apiGroups: ["config.projectsveltos.io"], resources: ["profiles"], verbs: ["patch"] }];
  await fleet.admin.apply({ apiVersion, kind: "Role", metadata: { name: "steer" }, rules });
  await bind(shop, "shop", "ClusterRole", "fleetwright-viewer");
  await bind(shop, "shop", "Role", "steer");
  await bind(bank, "bank", "ClusterRole", "fleetwright-viewer");
  const token = await fleet.kubectl(["create", "token", "fleetwright-dashboard", "-n", "fleetwright-system"]);

  // The provider must know the dashboard's address before the dashboard starts.
  const port = await reservePort();
  cleanUp(() => port.release());
  const origin = `http://127.0.0.1:${port.number}`;
  const issuer = await startProvider(origin);
  await startDashboard(fleet, token.trim(), [
    `--port=${port.number}`,
    `--url=${origin}`,
    `--oidc-issuer=${issuer}`,
    "--oidc-client-id=dashboard",
    `--oidc-client-secret-file=${await temporaryFile("secret")}`,
  ]);
  const signIn = async (user: string, path: string) => {
    const page = await open(origin + path, { also: issuer });
    await follow(page, "Sign in");
    await page.locator("[name=user]").fill(user);
    await page.keyboard.press("Enter");
    await shows(page, `oidc:${user}@example.com`);
    expect(page.url()).toBe(origin + path);
    return page;
  };
  await Promise.all([fleet.ready(cart), fleet.ready(ledger)]);

  const ada = await signIn("ada", "/");
  for (const [path, own] of [
    ["/", /1 of 1 available.*cart/],
    ["/fleet", /cart.*oslo/],
    [`/clusters/${shop}/oslo`, /oslo.*cart/],
  ] as const) {
    await ada.goto(path);
    await shows(ada, own);
    expect(await ada.content()).not.toMatch(/ledger|vault|platform/);
  }
  for (const path of [
    `profiles/${bank}/ledger`,
    `profiles/${bank}/absent`,
    `diff/${bank}/ledger`,
    "profiles/platform",
  ]) {
    await ada.goto(`/${path}`);
    await shows(ada, "You may not see this");
  }
  await ada.goto(`/clusters/${bank}/vault`);
  await shows(ada, "Not found");

  const post = (page: typeof ada, path: string) =>
    page.evaluate((url) => fetch(url, { method: "POST" }).then(({ status }) => status), `/api/profiles/${path}`);
  for (const verb of ["pause", "resume", "promote", "retry", "undo", "approve"])
    for (const other of [`${bank}/ledger`, "platform"])
      expect(await post(ada, `${other}?verb=${verb}`), verb).toBe(403);
  await ada.goto(`/profiles/${shop}/cart`);
  await act(ada, "Pause", "until you resume", "cart paused");
  await shows(ada.getByRole("heading", { level: 1 }), "Provisioned Paused");

  const bo = await signIn("bo", `/profiles/${bank}/ledger`);
  await shows(bo, "You may not patch this profile");
  expect(await bo.getByRole("button", { name: "Pause" }).isDisabled()).toBe(true);
  expect(await post(bo, `${bank}/ledger?verb=pause`)).toBe(403);
  expect((await fleet.profile(ledger)).metadata.annotations).toBeUndefined();

  await shows(await signIn("cy", "/"), "oidc:cy@example.com may not list profiles");

  await ada.getByRole("button", { name: "Sign out" }).click();
  await shows(ada, "You are not signed in");
  expect(await post(ada, `${shop}/cart?verb=resume`)).toBe(401);
});
