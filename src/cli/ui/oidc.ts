/** Signs people in through an OIDC provider, and then acts as them towards the API server. */
import type { IncomingMessage, ServerResponse } from "node:http";
import { LRUCache } from "lru-cache";
import * as oidc from "openid-client";
import { sha256 } from "../../api/digest.ts";
import { messageOf } from "../../api/failure.ts";
import { KubeClient } from "../../kube/client.ts";
import type { Endpoint } from "../../kube/endpoint.ts";
import { bareHost } from "../../kube/http/dial.ts";
import { isLoopback } from "../../kube/http/hosts.ts";
import { impersonating } from "../../kube/login.ts";
import { CliError } from "../common/errors.ts";
import { type Login, newSecret } from "./login.ts";
import { Viewer } from "./viewer.ts";

export interface OidcOptions {
  readonly issuer: string;
  readonly clientId: string;
  readonly clientSecret: string;
  readonly scopes: string;
  readonly usernameClaim: string;
  readonly groupsClaim: string;
  /** Goes before every user and group, so that the provider cannot name one of the cluster's own. */
  readonly prefix: string;
  /** The dashboard's, as browsers reach it. */
  readonly origin: string;
}

/** A change of someone's groups at the provider counts after at most this. */
const SESSION_MS = 8 * 3_600_000;
const ATTEMPT_SECONDS = 600;
const SESSION = "fleetwright-session";
const ATTEMPT = "fleetwright-sign-in";

export class OidcLogin implements Login {
  readonly signInPath = "/auth/sign-in";
  readonly #sessions = new LRUCache<string, Viewer>({
    max: 5000,
    ttl: SESSION_MS,
    ttlAutopurge: true,
    dispose: ({ client }) => client.close(),
  });

  static async discover(options: OidcOptions, endpoint: Endpoint): Promise<OidcLogin> {
    const { issuer, clientId, clientSecret } = options;
    try {
      const url = new URL(issuer);
      const execute = url.protocol === "http:" && isLoopback(bareHost(url)) ? [oidc.allowInsecureRequests] : [];
      const provider = await oidc.discovery(url, clientId, undefined, oidc.ClientSecretBasic(clientSecret), {
        execute,
      });
      return new OidcLogin(provider, options, endpoint);
    } catch (cause) {
      throw new CliError(`--oidc-issuer ${issuer} is not an OIDC provider that can be reached: ${messageOf(cause)}`, {
        cause,
      });
    }
  }

  private constructor(
    private readonly provider: oidc.Configuration,
    private readonly options: OidcOptions,
    private readonly endpoint: Endpoint,
  ) {}

  close(): void {
    this.#sessions.clear();
  }

  viewerOf(request: IncomingMessage): Viewer | undefined {
    return this.#sessions.get(sha256(cookieIn(request, SESSION)));
  }

  async handle(request: IncomingMessage, response: ServerResponse, url: URL): Promise<boolean> {
    const route = `${request.method} ${url.pathname}`;
    if (route === `GET ${this.signInPath}`) await this.#begin(response, url.searchParams.get("next") ?? "/");
    else if (route === "GET /auth/callback") await this.#finish(request, response, url);
    else if (route === "POST /auth/sign-out") {
      this.#sessions.delete(sha256(cookieIn(request, SESSION)));
      response.writeHead(204, { "set-cookie": this.#cookie(SESSION, "", 0) }).end();
    } else return false;
    return true;
  }

  /** What has to be remembered until the callback stays in the browser, so that strangers cannot fill our memory. */
  async #begin(response: ServerResponse, next: string): Promise<void> {
    const [verifier, state, nonce] = [newSecret(), newSecret(), newSecret()];
    const target = oidc.buildAuthorizationUrl(this.provider, {
      redirect_uri: `${this.options.origin}/auth/callback`,
      scope: this.options.scopes,
      code_challenge: await oidc.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
      state,
      nonce,
    });
    const attempt = [verifier, state, nonce, Buffer.from(next.slice(0, 1000)).toString("base64url")].join(".");
    response
      .writeHead(302, { location: target.href, "set-cookie": this.#cookie(ATTEMPT, attempt, ATTEMPT_SECONDS) })
      .end();
  }

  async #finish(request: IncomingMessage, response: ServerResponse, url: URL): Promise<void> {
    const [pkceCodeVerifier, expectedState, expectedNonce, next = ""] = cookieIn(request, ATTEMPT).split(".");
    try {
      if (!expectedNonce) throw new Error("it took too long, or began in another browser");
      const tokens = await oidc.authorizationCodeGrant(this.provider, url, {
        pkceCodeVerifier,
        expectedState,
        expectedNonce,
      });
      const key = newSecret();
      this.#sessions.set(sha256(key), this.#viewerFor(tokens.claims() ?? {}));
      const { pathname, search } = new URL(Buffer.from(next, "base64url").toString(), this.options.origin);
      const cookies = [this.#cookie(SESSION, key, SESSION_MS / 1000), this.#cookie(ATTEMPT, "", 0)];
      response
        .writeHead(302, {
          location: `${this.options.origin}/${pathname.replace(/^\/+/, "")}${search}`,
          "set-cookie": cookies,
        })
        .end();
    } catch (error) {
      response
        .writeHead(403, { "content-type": "text/plain; charset=utf-8" })
        .end(`Signing in failed: ${messageOf(error)}\n`);
    }
  }

  #viewerFor(claims: Readonly<Record<string, unknown>>): Viewer {
    const { usernameClaim, groupsClaim, prefix } = this.options;
    const name = claims[usernameClaim];
    if (typeof name !== "string" || !name) throw new Error(`the ID token has no claim ${usernameClaim}`);
    if (usernameClaim === "email" && (claims.email_verified ?? true) !== true)
      throw new Error("the provider has not verified that address");
    const groups = [claims[groupsClaim] ?? []].flat().filter((group) => typeof group === "string");
    const [user = "", ...memberships] = [name, ...groups].map((each) => prefix + each);
    // A header loses the spaces at its ends, which would make one name another.
    const unfit = [user, ...memberships].find(
      (each) => each.startsWith("system:") || each !== each.trim() || /\p{Cc}/u.test(each),
    );
    if (unfit) throw new Error(`${JSON.stringify(unfit)} is not a name that may be used`);
    const login = impersonating(this.endpoint.login, user, memberships);
    return new Viewer(user, new KubeClient({ ...this.endpoint, login }, { mayStayConnected: () => false }), true);
  }

  #cookie(name: string, value: string, seconds: number): string {
    const secure = this.options.origin.startsWith("https:") ? "; Secure" : "";
    return `${name}=${value}; Path=/; Max-Age=${seconds}; HttpOnly; SameSite=Lax${secure}`;
  }
}

function cookieIn({ headers }: IncomingMessage, name: string): string {
  return new RegExp(`(?:^|; *)${name}=([\\w.-]*)`).exec(headers.cookie ?? "")?.[1] ?? "";
}
