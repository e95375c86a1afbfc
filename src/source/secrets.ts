/** The Secrets that downloads depend on: credentials, certificates and keyrings. */
import { z } from "zod";
import { ReconcileError } from "../api/failure.ts";
import { parseJson } from "../api/json.ts";
import { SOURCE_SECRET_TYPE } from "../api/labels.ts";
import { describeObject, type ObjectName } from "../api/object.ts";
import type { Secret } from "../api/resources/builtin.ts";
import type { Credentials } from "./http.ts";
import type { Confinable } from "./scope.ts";

export interface SecretReader {
  read(name: ObjectName, options?: Confinable & { readonly live?: boolean }): Promise<Secret | undefined>;
  onChange(listener: (key: string) => void): void;
}

const DOCKER_KEYS = [".dockerconfigjson", "config.json", ".dockercfg"];
const DOCKER_HUB = ["docker.io", "index.docker.io", "registry-1.docker.io"];

const TOKEN_SERVICE_KEY = "tokenService";

const optionalText = z.string().optional();
const logins = z.record(
  z.string(),
  z.object({
    auth: optionalText,
    username: optionalText,
    password: optionalText,
    registrytoken: optionalText,
    identitytoken: optionalText,
  }),
);
const dockerConfig = z.union([z.object({ auths: logins }).transform(({ auths }) => auths), logins]);

export async function requireSecret(
  secrets: SecretReader,
  name: ObjectName,
  { confined }: Confinable,
): Promise<Secret> {
  const secret = await secrets.read(name, { confined });
  if (secret) return secret;
  throw new ReconcileError("SourceNotFound", `${describeObject("Secret", name)} does not exist`);
}

/** Not "missing", as Sveltos has it: an optional source would count as empty, and its objects would be pruned. */
export function requireSourceType(secret: Secret): void {
  if (secret.type !== SOURCE_SECRET_TYPE) throw invalid(secret, `must have type ${SOURCE_SECRET_TYPE}`);
}

export function requireKey(secret: Secret, key: string): Buffer {
  const value = valueOf(secret, key);
  if (value) return value;
  throw invalid(secret, `has no key "${key}"`);
}

export function valueOf({ data = {} }: Secret, key: string): Buffer | undefined {
  return Object.hasOwn(data, key) && data[key] ? Buffer.from(data[key], "base64") : undefined;
}

/** From `token`, or from `username` and `password`. `clean` is applied to those two. */
export function plainCredentials(secret: Secret, clean = withoutLineEnd): Credentials | undefined {
  const token = valueOf(secret, "token")?.toString().trim();
  if (token) return { token };
  if (!valueOf(secret, "username") && !valueOf(secret, "password")) return undefined;
  const read = (key: string): string => clean(requireKey(secret, key).toString());
  return { username: read("username"), password: read("password") };
}

/** A value that came from a file or from `echo` ends in a newline. */
function withoutLineEnd(text: string): string {
  return text.replace(/\r?\n$/, "");
}

/** The host, with any port, of a token service that the Secret's owner trusts with its credentials. */
export function tokenServiceIn(secret: Secret): string | undefined {
  const written = valueOf(secret, TOKEN_SERVICE_KEY)?.toString().trim();
  if (!written) return undefined;
  const address = written.includes("://") ? written : `https://${written}`;
  if (URL.canParse(address)) return new URL(address).host;
  throw invalid(secret, `must have a host, such as auth.example.com, under key "${TOKEN_SERVICE_KEY}"`);
}

/** A Docker config may be shared by many registries, so one that lacks `host` means no login, as it does to Docker. */
export function repositoryCredentials(secret: Secret, host: string, key?: string): Credentials | undefined {
  const plain = key ? undefined : plainCredentials(secret);
  if (plain) return plain;
  const keys = Object.keys(secret.data ?? {}).filter((each) => each !== TOKEN_SERVICE_KEY);
  const chosen = key || DOCKER_KEYS.find((each) => keys.includes(each)) || (keys.length === 1 ? keys[0] : undefined);
  if (!chosen) throw invalid(secret, "must hold a Docker config, or the keys username and password");

  const config = dockerConfig.safeParse(parseJson(requireKey(secret, chosen))).data;
  if (!config) throw invalid(secret, `has no Docker config under key "${chosen}"`);
  const [, login] = Object.entries(config).find(([address]) => registryOf(address) === registryOf(host)) ?? [];
  if (!login) return undefined;
  if (login.registrytoken) return { token: login.registrytoken };
  const identityToken = login.identitytoken || undefined;
  if (login.username && login.password) return { username: login.username, password: login.password, identityToken };
  const [username = "", ...password] = withoutLineEnd(Buffer.from(login.auth ?? "", "base64").toString()).split(":");
  if (identityToken || (username && password.length > 0))
    return { username, password: password.join(":"), identityToken };
  throw invalid(secret, `has no username and password for ${host}`);
}

function registryOf(address: string): string {
  const host = address
    .toLowerCase()
    .replace(/^[a-z]+:\/\//, "")
    .replace(/\/.*/, "");
  return DOCKER_HUB.includes(host) ? "docker.io" : host;
}

function invalid({ metadata }: Secret, problem: string): ReconcileError {
  return new ReconcileError("SourceInvalid", `${describeObject("Secret", metadata)} ${problem}`);
}
