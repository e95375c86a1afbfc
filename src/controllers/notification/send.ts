/** Delivers one message to one service. What goes wrong is told without anything from the notification's Secret. */
import { messageOf } from "../../api/failure.ts";
import { describeObject, type KubeObject } from "../../api/object.ts";
import { MASK } from "../../api/redaction.ts";
import type { Message, Notification } from "../../api/spec/notifications.ts";
import { decodeText } from "../../api/text.ts";
import { isLoopback } from "../../kube/http/hosts.ts";
import { machineRoots } from "../../kube/http/trust.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { EventRecorder } from "../../runtime/events.ts";
import { FetchError, fetchUrl } from "../../source/http.ts";
import { requireKey, requireSecret, requireSourceType, type SecretReader, valueOf } from "../../source/secrets.ts";
import { type Letter, posts, type Refusal, refusalIn, type Setting } from "./services.ts";

export interface SendDependencies {
  readonly secrets: SecretReader;
  readonly events: Pick<EventRecorder, "record">;
  readonly clock: Clock;
}

const TIMEOUT_MS = 15_000;
const MAX_REPLY_BYTES = 2 ** 20;

/** Undefined once it is delivered. It never rejects. */
export async function send(
  deps: SendDependencies,
  owner: KubeObject,
  { type, notificationRef }: Notification,
  message: Message,
  signal: AbortSignal,
): Promise<Refusal | undefined> {
  const letter = { ...message, text: printable(message.text), sender: { kind: owner.kind, name: owner.metadata.name } };
  if (type === "KubernetesEvent") {
    const reason = owner.kind === "ClusterHealthCheck" ? owner.kind : letter.event;
    deps.events.record(owner, letter.isTrouble ? "Warning" : "Normal", reason, `${letter.title}. ${letter.text}`);
    return undefined;
  }
  const hidden: string[] = [];
  const masked = (text: string): string => hidden.reduce((rest, value) => rest.replaceAll(value, MASK), text);
  try {
    const { namespace, name } = notificationRef ?? {};
    if (!namespace || !name) return { problem: "notificationRef needs the namespace and name of a Secret" };
    const secret = await requireSecret(deps.secrets, { namespace, name }, {});
    if (type !== "SMTP") requireSourceType(secret);
    const setting: Setting = (key, fallback) => {
      if (fallback !== undefined && !valueOf(secret, key)) return fallback;
      const value = decodeText(requireKey(secret, key), describeObject("Secret", secret.metadata)).trim();
      if (/TOKEN|SECRET|PASSWORD|WEBHOOK_URL/.test(key) && value) hidden.push(value);
      return value;
    };
    if (type === "SMTP") return await mail(letter, setting);
    const { url, headers, body } = posts[type](letter, setting, deps.clock.now());
    const limits = { timeoutMs: TIMEOUT_MS, maxBytes: MAX_REPLY_BYTES, isDirect: true, env: process.env, signal };
    const request = {
      headers: { "content-type": "application/json; charset=utf-8", ...headers },
      body: Buffer.from(body),
    };
    const refusal = refusalIn(type, await fetchUrl(url, { ...limits, ...request }));
    return refusal && { ...refusal, problem: masked(refusal.problem) };
  } catch (error) {
    // A FetchError's own message has the URL's path, which for some services is the credential.
    const problem = messageOf(error).replace(/^fetching \S+ failed: /, error instanceof FetchError ? "" : "$&");
    // Nodemailer's code for a mail that the server has refused after seeing it.
    return { problem: masked(problem), mayBeContent: (error as { readonly code?: unknown }).code === "EMESSAGE" };
  }
}

/** Without control characters, and those that turn the direction of text around. */
function printable(text: string): string {
  return text.replace(/[^\P{C}\n]/gu, " ");
}

async function mail({ id, title, text }: Letter, setting: Setting): Promise<Refusal | undefined> {
  const { createTransport } = await import("nodemailer");
  const [host, from, pass] = [setting("SMTP_HOST"), setting("SMTP_SENDER"), setting("SMTP_PASSWORD", "")];
  const port = Number(setting("SMTP_PORT", "587"));
  if (!Number.isInteger(port) || port < 1 || port > 65_535) return { problem: "SMTP_PORT is not a port" };
  const transport = createTransport({
    host,
    port,
    secure: port === 465,
    requireTLS: pass !== "" && !isLoopback(host),
    auth: pass ? { user: from, pass } : undefined,
    tls: { ca: machineRoots() },
    connectionTimeout: TIMEOUT_MS,
    greetingTimeout: TIMEOUT_MS,
    socketTimeout: TIMEOUT_MS,
  });
  const recipients = { to: setting("SMTP_RECIPIENTS"), cc: setting("SMTP_CC", ""), bcc: setting("SMTP_BCC", "") };
  await transport.sendMail({ from, ...recipients, subject: title, text, messageId: `<${id}@fleetwright>` });
  return undefined;
}
