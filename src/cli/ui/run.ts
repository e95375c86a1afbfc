/** `fleetwright ui` */
import { createServer } from "node:http";
import { messageOf } from "../../api/failure.ts";
import { selfReviews } from "../../api/resources/access.ts";
import { profiles } from "../../api/resources/profile.ts";
import type { KubeClient } from "../../kube/client.ts";
import { bareHost } from "../../kube/http/dial.ts";
import { isLoopback } from "../../kube/http/hosts.ts";
import { readLocalFile } from "../../kube/login.ts";
import { listen } from "../../runtime/http-server.ts";
import { withClient } from "../common/connect.ts";
import { CliError } from "../common/errors.ts";
import { Feed } from "../common/feed.ts";
import type { Io } from "../common/io.ts";
import type { GlobalFlags } from "../common/options.ts";
import { Fleet } from "./fleet.ts";
import { LinkLogin } from "./login.ts";
import type { OidcLogin } from "./oidc.ts";
import { Dashboard } from "./server.ts";
import { Viewer } from "./viewer.ts";

export interface UiFlags extends GlobalFlags {
  readonly port: number;
  readonly url?: string;
  readonly oidcIssuer?: string;
  readonly oidcClientId?: string;
  readonly oidcClientSecretFile?: string;
  readonly oidcScopes?: string;
  readonly oidcUsernameClaim?: string;
  readonly oidcGroupsClaim?: string;
  readonly oidcPrefix?: string;
}

/** Serves until it is interrupted. `onLink` is given each link that can be opened. */
export function runUi(
  flags: UiFlags,
  io: Io,
  onLink = (link: string, isFirst: boolean): void => printLink(io, link, isFirst),
): Promise<void> {
  const shared = [flags.url, flags.oidcIssuer, flags.oidcClientId, flags.oidcClientSecretFile];
  if (shared.some(Boolean) && !shared.every(Boolean))
    throw new CliError("--url, --oidc-issuer, --oidc-client-id and --oidc-client-secret-file go together");
  return withClient(flags, io, async (client) => {
    const oidc = flags.url ? await oidcLogin(flags, client) : undefined;
    const { status } = await client.create(selfReviews, { metadata: { name: "" } });
    const own = new Viewer(status?.userInfo?.username ?? "you", client, false);
    // A tenant gets its own namespace without asking for it.
    const namespace =
      flags.namespace ?? ((await own.may("list", profiles)) ? undefined : (client.endpoint.namespace ?? "default"));
    const feed = new Feed(client, io, true);
    const server = createServer();
    try {
      const fleet = new Fleet(feed, namespace);
      await fleet.whole();
      // Only with a login of its own may it be reached from elsewhere.
      const isShared = oidc && !isLoopback(bareHost(new URL(flags.url ?? "")));
      const { port } = await listen(server, { host: isShared ? undefined : "127.0.0.1", port: flags.port }).catch(
        (error: unknown) => {
          throw new CliError(`${messageOf(error)}; give --port another, or 0 for any`);
        },
      );
      const origins = flags.url
        ? [new URL(flags.url).origin]
        : [`http://127.0.0.1:${port}`, `http://localhost:${port}`];
      const [origin = ""] = origins;
      const links: LinkLogin = new LinkLogin(own, () => onLink(links.newLink(origin), false));
      const dashboard = await Dashboard.create({
        fleet,
        login: oidc ?? links,
        origins,
        controllerNamespace: flags.controllerNamespace,
        io,
      });
      server.on("request", (request, response) => dashboard.respond(request, response));
      onLink(oidc ? origin : links.newLink(origin), true);
      await fleet.run(io.signal);
    } finally {
      server.close();
      server.closeAllConnections();
      feed.close();
      oidc?.close();
    }
  });
}

function printLink({ out }: Io, link: string, isFirst: boolean): void {
  out.line(isFirst ? "The dashboard is at " : "That link has been used. For another browser: ", link);
}

async function oidcLogin(flags: UiFlags, { endpoint }: KubeClient): Promise<OidcLogin> {
  const { url = "", oidcIssuer: issuer = "", oidcClientId: clientId = "", oidcClientSecretFile: path = "" } = flags;
  const address = URL.canParse(url) ? new URL(url) : undefined;
  if (address?.pathname !== "/" || !(address.protocol === "https:" || isLoopback(bareHost(address))))
    throw new CliError("--url must be an https address with no path, such as https://fleet.example.com");
  const { OidcLogin } = await import("./oidc.ts");
  const options = {
    issuer,
    clientId,
    clientSecret: (await readLocalFile(path, "the OIDC client's secret")).trim(),
    scopes: flags.oidcScopes ?? "openid email groups",
    usernameClaim: flags.oidcUsernameClaim ?? "email",
    groupsClaim: flags.oidcGroupsClaim ?? "groups",
    prefix: flags.oidcPrefix ?? "oidc:",
    origin: address.origin,
  };
  return OidcLogin.discover(options, endpoint);
}
