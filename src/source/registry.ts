/** Requests to one repository of an OCI registry, signing in when it asks. */
import { isIP } from "node:net";
import { z } from "zod";
import { ReconcileError } from "../api/failure.ts";
import { parseJson } from "../api/json.ts";
import { type Access, bodyOf, describeUrl, type Downloader, type RequestOptions } from "./download.ts";
import type { Credentials, Fetched } from "./http.ts";

interface Reference {
  readonly host: string;
  readonly repository: string;
  /** A tag or a digest. */
  readonly version?: string;
}

export type RegistryAccess = Access & { readonly plainHTTP?: boolean };

const REFERENCE = /^oci:\/\/([\w.:[\]-]+)\/([a-z0-9][a-z0-9._/-]*)(?::(\w[\w.-]{0,127}))?(?:@(\w+:[0-9a-f]+))?$/i;

const tokenReply = z.object({ token: z.string().optional(), access_token: z.string().optional() });

export function isOci(url: string): boolean {
  return /^oci:\/\//i.test(url);
}

export function parseReference(url: string): Reference {
  const [, host = "", repository, tag, digest] = REFERENCE.exec(url) ?? [];
  if (!repository || repository.includes("..") || !URL.canParse(`https://${host}`)) {
    throw new ReconcileError("InvalidSpec", `${describeUrl(url)} is not like oci://HOST/REPOSITORY[:TAG][@DIGEST]`);
  }
  const version = digest ?? tag;
  if (host !== "docker.io" && host !== "index.docker.io") return { host, repository, version };
  return {
    host: "registry-1.docker.io",
    repository: repository.includes("/") ? repository : `library/${repository}`,
    version,
  };
}

/**
 * Whether the registry's password may go to the token service that it names. Large registries keep that on a
 * neighbouring host (auth.docker.io, gitlab.com), so the registry's own domain counts, over TLS.
 */
export function isOwnRealm(registry: URL, realm: URL): boolean {
  if (realm.hostname === registry.hostname) return realm.protocol === "https:" || registry.protocol === "http:";
  if (realm.protocol !== "https:" || isIP(registry.hostname)) return false;
  const labels = registry.hostname.split(".");
  const domain = labels.slice(labels.length > 2 ? 1 : 0).join(".");
  return `.${realm.hostname}`.endsWith(`.${domain}`);
}

type Challenge = ReadonlyMap<string, string>;

/** The parameters of the Bearer challenge in a WWW-Authenticate header, which may offer other schemes too. */
function bearerChallenge(header: string): Challenge | undefined {
  let parameters: Map<string, string> | undefined;
  for (const [, name = "", quoted, bare] of header.matchAll(/([\w-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g)) {
    const value = quoted?.replace(/\\(.)/g, "$1") ?? bare;
    if (value !== undefined) parameters?.set(name.toLowerCase(), value);
    else if (parameters) break;
    else if (name.toLowerCase() === "bearer") parameters = new Map();
  }
  return parameters;
}

export class Registry {
  readonly #base: URL;
  #session: Credentials | undefined;
  /** A token service that was not trusted with the password. */
  #stranger: string | undefined;

  constructor(
    private readonly downloader: Downloader,
    private readonly reference: Reference,
    private readonly access: RegistryAccess,
  ) {
    this.#base = new URL(`${access.plainHTTP ? "http" : "https"}://${reference.host}/v2/${reference.repository}/`);
    if (access.credentials && "token" in access.credentials) this.#session = access.credentials;
  }

  get name(): string {
    return `oci://${this.reference.host}/${this.reference.repository}`;
  }

  /** `path` is relative to the repository. Any answer but a 200 is an error. */
  async get(path: string, options: Pick<RequestOptions, "accept" | "maxBytes"> = {}): Promise<Fetched> {
    const url = new URL(path, this.#base);
    if (url.origin !== this.#base.origin) throw this.#unavailable("it links to another host");
    let reply = await this.#request(url, this.#session, options);
    // A challenge from wherever a redirect led is not the registry's.
    if (reply.status === 401 && reply.origin === url.origin) {
      this.#session = await this.#signIn(reply.headers["www-authenticate"] ?? "");
      if (this.#session) reply = await this.#request(url, this.#session, options);
    }
    this.#requireSuccess(reply, url);
    return reply;
  }

  /** Never with `passCredentialsAll`: blobs redirect to signed links, whose stores refuse a second credential. */
  #request(url: URL, credentials: Credentials | undefined, options: RequestOptions = {}): Promise<Fetched> {
    const { ca, insecureSkipVerify, confined } = this.access;
    return this.downloader.request(url.href, { ...options, ca, insecureSkipVerify, confined, credentials });
  }

  async #signIn(header: string): Promise<Credentials | undefined> {
    const { credentials, passCredentialsAll, tokenService } = this.access;
    const challenge = bearerChallenge(header);
    if (!challenge) return credentials;
    const address = challenge.get("realm") ?? "";
    if (!URL.canParse(address)) throw this.#unavailable("it names no token service");
    const realm = new URL(address);
    if (realm.protocol !== "https:" && !this.access.plainHTTP) throw this.#unavailable("its token service has no TLS");

    const isTrusted = passCredentialsAll || realm.host === tokenService || isOwnRealm(this.#base, realm);
    if (credentials && !isTrusted) this.#stranger = realm.host;
    const reply = await this.#requestToken(realm, challenge, isTrusted ? credentials : undefined);
    this.#requireSuccess(reply, realm);
    const { token, access_token } = tokenReply.safeParse(parseJson(reply.body)).data ?? {};
    const granted = token || access_token;
    if (granted) return { token: granted };
    throw this.#unavailable("its token service gave no token");
  }

  #requestToken(realm: URL, challenge: Challenge, credentials: Credentials | undefined): Promise<Fetched> {
    const maxBytes = 1024 * 1024;
    const service = challenge.get("service");
    // A mirror or a gateway may know the repository by another name, and says so in its challenge.
    const asked = challenge.get("scope")?.split(" ").filter(Boolean) ?? [];
    const scopes = [...new Set([...asked, `repository:${this.reference.repository}:pull`])];
    if (credentials && "username" in credentials && credentials.identityToken) {
      const form = new URLSearchParams({
        grant_type: "refresh_token",
        refresh_token: credentials.identityToken,
        client_id: "fleetwright",
        service: service ?? "",
        scope: scopes.join(" "),
      });
      return this.#request(realm, undefined, { form, maxBytes });
    }
    const url = new URL(realm);
    if (service) url.searchParams.set("service", service);
    for (const scope of scopes) url.searchParams.append("scope", scope);
    return this.#request(url, credentials, { maxBytes });
  }

  #requireSuccess(reply: Fetched, url: URL): void {
    if (this.#stranger && (reply.status === 401 || reply.status === 403)) {
      throw this.#unavailable(
        `credentials were not sent to its token service ${this.#stranger}, which is in another domain; ` +
          `to trust it, put that host under the key tokenService of their Secret`,
      );
    }
    bodyOf(reply, url.href);
  }

  #unavailable(problem: string): ReconcileError {
    return new ReconcileError("SourceUnavailable", `${this.name}: ${problem}`);
  }
}
