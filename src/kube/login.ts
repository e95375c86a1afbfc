/** Turns a kubeconfig's user into credentials. */
import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { getSystemErrorMap } from "node:util";
import type { KubeConfig } from "@kubernetes/client-node";
import { messageOf } from "../api/failure.ts";
import { decodeText } from "../api/text.ts";
import { type Issued, type Operator, runPlugin } from "./credential-plugin.ts";
import type { KubeCredentials, Login, RequestHeaders } from "./endpoint.ts";
import { type ClusterEntry, KubeconfigError, type UserEntry } from "./kubeconfig-schema.ts";

export type ClientCertificate = Omit<KubeCredentials, "headers">;

interface LoginContext {
  /** With its certificate authority inlined. */
  readonly cluster: ClusterEntry;
  readonly operator?: Operator;
  /** Reads the kubeconfig's own certificate, afresh if it is in files. */
  readonly readCertificate: () => Promise<ClientCertificate>;
}

export type LoginFactory = (user: UserEntry, context: LoginContext) => Promise<Login>;

/** How long credentials are used before their files, or their expiry, are looked at again. */
const lifetimeMs = 10_000;

/** For the credentials that a Secret holds. A fleet has thousands of these, and none of them changes. */
export const fixedLogin: LoginFactory = async (user, { readCertificate }) => {
  const { token, username, password = "" } = user;
  const headers = headersOf(user, token && `Bearer ${token}`, username && `${username}:${password}`);
  const credentials = Promise.resolve({ ...(await readCertificate()), headers });
  return { credentials: () => credentials, invalidate: () => {} };
};

export function bearer(token: string): KubeCredentials {
  return { headers: headersOf({}, `Bearer ${token}`, undefined) };
}

export function tokenLogin(token: string): Login {
  return { credentials: async () => bearer(token), invalidate: () => {} };
}

/** For credentials that rotate: from files, from a plugin, or from an auth-provider of client-node's KubeConfig. */
export const localLogin: LoginFactory = async (user, { cluster, operator, readCertificate }) => {
  const { tokenFile, username, password = "" } = user;
  const { exec, "auth-provider": authProvider }: UserEntry = user.token || tokenFile ? {} : user;
  let config: KubeConfig | undefined;
  let certificate = await readCertificate();
  let issued: Issued | undefined;
  let latest: Promise<KubeCredentials> | undefined;
  let isObtaining = false;
  let expires = 0;

  async function obtain(): Promise<KubeCredentials> {
    if (exec && !(issued && Date.now() < issued.expires)) issued = await runPlugin(exec, cluster, operator);
    // The two files are not replaced in one step, so the last pair stands until they match again.
    const read = await readCertificate().catch(() => certificate);
    if (read.cert !== certificate.cert && isPair(read)) certificate = read;
    const token = tokenFile ? await readLocalFile(tokenFile, "tokenFile") : (user.token ?? issued?.token);
    const authorization = authProvider && !exec ? await askProvider() : token && `Bearer ${token}`;
    const { cert, key } = issued?.cert ? issued : certificate;
    return { cert, key, headers: headersOf(user, authorization, username && `${username}:${password}`) };
  }

  async function askProvider(): Promise<string | undefined> {
    config ??= new (await import("@kubernetes/client-node")).KubeConfig();
    config.loadFromClusterAndUser(
      { name: "cluster", server: "", skipTLSVerify: false },
      { name: "user", authProvider },
    );
    const options: { headers: Record<string, string> } = { headers: {} };
    await config.applyToHTTPSOptions(options).catch((error: unknown) => {
      // A JSON error would quote what the provider's program printed, which may be the token.
      throw error instanceof SyntaxError ? new Error("the auth-provider's program did not print JSON") : error;
    });
    return options.headers.Authorization;
  }

  async function refresh(): Promise<KubeCredentials> {
    isObtaining = true;
    try {
      const credentials = await obtain();
      const left = (issued?.expires ?? Number.POSITIVE_INFINITY) - Date.now();
      // A plugin whose clock is behind ours would otherwise be run for every request.
      expires = performance.now() + (left > 0 ? Math.min(left, lifetimeMs) : lifetimeMs);
      return credentials;
    } catch (error) {
      latest = undefined;
      throw error;
    } finally {
      isObtaining = false;
    }
  }

  const login: Login = {
    credentials() {
      if (!latest || (!isObtaining && performance.now() >= expires)) latest = refresh();
      return latest;
    },
    invalidate() {
      // Requests are refused together, and the user must not be prompted once for each.
      if (isObtaining) return;
      // Only a new KubeConfig forgets a token that has not expired.
      config = undefined;
      issued = undefined;
      latest = undefined;
    },
  };
  // A mistake in the kubeconfig is reported at once. A plugin waits for the first request, unless there is someone
  // whom it may prompt: they must not have to answer within that request's deadline.
  if (exec ? operator : !authProvider) await login.credentials();
  return login;
};

function isPair({ cert = "", key = "" }: ClientCertificate): boolean {
  try {
    return new X509Certificate(cert).checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}

/** The same login, acting as `user` alone: whoever it impersonated before is left out, groups included. */
export function impersonating(login: Login, user: string, groups: readonly string[] = []): Login {
  // A header is sent byte for byte, and the server reads UTF-8.
  const encoded = (name: string): string => Buffer.from(name).toString("latin1");
  const identity = {
    "impersonate-user": encoded(user),
    ...(groups.length > 0 && { "impersonate-group": groups.map(encoded) }),
  };
  return {
    async credentials() {
      const credentials = await login.credentials();
      const own = Object.entries(credentials.headers).filter(([name]) => !name.startsWith("impersonate-"));
      return { ...credentials, headers: { ...Object.fromEntries(own), ...identity } };
    },
    invalidate: () => login.invalidate(),
  };
}

export async function readLocalFile(path: string, what: string): Promise<string> {
  const bytes = await readFile(path).catch((error: NodeJS.ErrnoException) => {
    const problem = getSystemErrorMap().get(error.errno ?? 0)?.[1] ?? messageOf(error);
    throw new KubeconfigError(`cannot read ${what} ${path}: ${problem}`);
  });
  try {
    return decodeText(bytes, path);
  } catch (error) {
    throw new KubeconfigError(messageOf(error));
  }
}

function headersOf(user: UserEntry, scheme: string | undefined, account: string | null | undefined): RequestHeaders {
  const basic = account && `Basic ${Buffer.from(account).toString("base64")}`;
  const authorization = scheme?.replace(/\s+/, " ").trim() || basic;
  const headers = { ...impersonation(user), ...(authorization && { authorization }) };
  const values = Object.values(headers).flat();
  if (values.every((value) => /^[\t\x20-\x7e]*$/.test(value))) return headers;
  throw new KubeconfigError("the kubeconfig's token or impersonated user has a line break or a non-ASCII character");
}

function impersonation(user: UserEntry): RequestHeaders {
  const headers: Record<string, string | string[]> = {};
  if (user.as) headers["impersonate-user"] = user.as;
  if (user["as-uid"]) headers["impersonate-uid"] = user["as-uid"];
  if (user["as-groups"]?.length) headers["impersonate-group"] = user["as-groups"];
  for (const [key, values] of Object.entries(user["as-user-extra"] ?? {})) {
    headers[`impersonate-extra-${encodeURIComponent(key)}`] = values;
  }
  return headers;
}
