/** What a Secret says about signing in to a Git server, and about trusting it. */
import { ReconcileError } from "../../api/failure.ts";
import { describeObject } from "../../api/object.ts";
import type { Secret } from "../../api/resources/builtin.ts";
import { decodeText } from "../../api/text.ts";
import { type Access, describeUrl } from "../download.ts";
import {
  plainCredentials,
  requireKey,
  requireSecret,
  requireSourceType,
  type SecretReader,
  valueOf,
} from "../secrets.ts";
import type { UrlSourceId } from "../source.ts";

export interface GitAccess extends Access {
  readonly ssh?: { readonly identity: string; readonly knownHosts: string };
}

export async function readGitAccess(secrets: SecretReader, id: UrlSourceId, remote: string): Promise<GitAccess> {
  const { confined, git, insecureSkipTLSVerify } = id;
  const secret = id.secret && (await requireSecret(secrets, id.secret, id));
  // A chart's credentials may be in a Secret of any type, wherever the chart is.
  if (secret && git?.use !== "chart") requireSourceType(secret);
  if (remote.startsWith("ssh:")) return { ssh: sshIn(secret, id), confined };

  const credentials = secret && plainCredentials(secret, (text) => text.trim());
  const ca = git?.ca
    ? requireKey(await requireSecret(secrets, git.ca, id), "ca.crt").toString()
    : secret && textIn(secret, "caFile", "ca.crt");
  if (secret && !credentials && !ca) throw lacking(secret, "the key token, the keys username and password, or caFile");
  return { credentials, ca, insecureSkipVerify: insecureSkipTLSVerify || undefined, confined };
}

function sshIn(secret: Secret | undefined, { url }: UrlSourceId): GitAccess["ssh"] {
  const keys = "the keys identity and known_hosts";
  if (!secret) throw new ReconcileError("InvalidSpec", `${describeUrl(url)} needs a Secret with ${keys}`);
  const [identity, knownHosts] = [textIn(secret, "identity", "ssh-privatekey"), textIn(secret, "known_hosts")];
  if (!identity || !knownHosts) throw lacking(secret, `${keys}; ssh-keyscan prints a server's line for the second`);
  return { identity, knownHosts };
}

/** ssh refuses a key that has carriage returns, or no final newline. */
function textIn(secret: Secret, ...keys: readonly string[]): string | undefined {
  const bytes = keys.map((key) => valueOf(secret, key)).find(Boolean);
  const text = bytes && decodeText(bytes, describeObject("Secret", secret.metadata));
  return text && `${text.replaceAll("\r", "").trim()}\n`;
}

function lacking({ metadata }: Secret, what: string): ReconcileError {
  return new ReconcileError("SourceInvalid", `${describeObject("Secret", metadata)} must have ${what}`);
}
