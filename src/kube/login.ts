/** Turns a kubeconfig's user into credentials. */
import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import { getSystemErrorMap } from "node:util";
import { messageOf } from "../api/failure.ts";
import { decodeText } from "../api/text.ts";
import type { KubeCredentials, Login, RequestHeaders } from "./endpoint.ts";
import { KubeconfigError, type UserEntry } from "./kubeconfig-schema.ts";

export type LoginFactory = (user: UserEntry, tls: Omit<KubeCredentials, "headers">) => Promise<Login>;

/** KubeConfig keeps a plugin's token until it expires; this only spaces out how often it is asked. */
const lifetimeMs = 10_000;

/** For the credentials that a Secret holds. A fleet has thousands of these, and none of them changes. */
export const fixedLogin: LoginFactory = async (user, tls) => {
  const { token, username, password = "" } = user;
  const headers = headersOf(user, token && `Bearer ${token}`, username && `${username}:${password}`);
  const credentials = Promise.resolve({ ...tls, headers });
  return { credentials: () => credentials, invalidate: () => {} };
};

/** Has client-node's KubeConfig produce the credentials, which may run a plugin or read a token that rotates. */
export const libraryLogin: LoginFactory = async (user, tls) => {
  const { KubeConfig } = await import("@kubernetes/client-node");
  const { tokenFile, username, password = "" } = user;
  const plugins = user.token || tokenFile ? {} : { exec: execPlugin(user), authProvider: user["auth-provider"] };
  let config = new KubeConfig();
  let latest: Promise<KubeCredentials> | undefined;
  let expires = 0;

  async function obtain(): Promise<KubeCredentials> {
    // KubeConfig does not know `tokenFile`.
    const token = tokenFile ? await readLocalFile(tokenFile, "tokenFile") : user.token;
    config.loadFromClusterAndUser(
      { name: "cluster", server: "", skipTLSVerify: false },
      { name: "user", token, username, password, ...plugins },
    );
    const issued: Pick<RequestOptions, "cert" | "key" | "auth"> & { headers: Record<string, string> } = { headers: {} };
    await config.applyToHTTPSOptions(issued).catch((error: unknown) => {
      // A JSON error would quote what the plugin printed, which may be the token.
      throw error instanceof SyntaxError ? new Error("the credential plugin did not print JSON") : error;
    });
    return {
      cert: typeof issued.cert === "string" ? issued.cert : tls.cert,
      key: typeof issued.key === "string" ? issued.key : tls.key,
      headers: headersOf(user, issued.headers.Authorization, issued.auth),
    };
  }

  const login: Login = {
    credentials() {
      if (latest && performance.now() < expires) return latest;
      expires = performance.now() + lifetimeMs;
      latest = obtain().catch((error: unknown) => {
        latest = undefined;
        throw error;
      });
      return latest;
    },
    invalidate() {
      // Only a new KubeConfig forgets a token that has not expired.
      config = new KubeConfig();
      latest = undefined;
    },
  };
  // A mistake in the kubeconfig is reported at once, but no plugin runs before the first request.
  if (!plugins.exec && !plugins.authProvider) await login.credentials();
  return login;
};

/** The same login, acting as `user` alone: whoever it impersonated before is left out, groups included. */
export function impersonating(login: Login, user: string): Login {
  return {
    async credentials() {
      const credentials = await login.credentials();
      const own = Object.entries(credentials.headers).filter(([name]) => !name.startsWith("impersonate-"));
      return { ...credentials, headers: { ...Object.fromEntries(own), "impersonate-user": user } };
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

function headersOf(user: UserEntry, bearer: string | undefined, account: string | null | undefined): RequestHeaders {
  const basic = account && `Basic ${Buffer.from(account).toString("base64")}`;
  const authorization = bearer?.replace(/\s+/, " ").trim() || basic;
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

function execPlugin({ exec }: UserEntry): UserEntry["exec"] {
  if (!exec) return undefined;
  // Plugins choose their output version from this variable, which KubeConfig does not set.
  const info = { apiVersion: exec.apiVersion, kind: "ExecCredential", spec: { interactive: false } };
  return {
    ...exec,
    env: [...(exec.env ?? []), { name: "KUBERNETES_EXEC_INFO", value: JSON.stringify(info) }],
  };
}
