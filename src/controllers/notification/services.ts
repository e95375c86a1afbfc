/** A message as each chat service takes it. Its text may come from a cluster, so none of them is let to interpret it. */
import { createHmac } from "node:crypto";
import { z } from "zod";
import { parseJson } from "../../api/json.ts";
import type { StringMap } from "../../api/object.ts";
import type { Message, Notification } from "../../api/spec/notifications.ts";
import { shorten } from "../../api/wording.ts";

/** Reads a key of the notification's Secret. Without a fallback, it is required. */
export type Setting = (key: string, fallback?: string) => string;

export interface Post {
  readonly url: string;
  readonly headers?: StringMap;
  readonly body: string;
}

export interface Letter extends Message {
  /** The policy or check that sends it. */
  readonly sender: { readonly kind: string; readonly name: string };
}

type HttpType = Exclude<Notification["type"], "KubernetesEvent" | "SMTP">;

const SUPPRESS_EMBEDS = 4;

export const posts: Readonly<Record<HttpType, (letter: Letter, setting: Setting, now: number) => Post>> = {
  Slack: (letter, setting) => ({
    url: within(setting("SLACK_API_URL", "https://slack.com/api"), "chat.postMessage"),
    headers: { authorization: `Bearer ${setting("SLACK_TOKEN")}` },
    body: JSON.stringify({
      channel: setting("SLACK_CHANNEL_ID"),
      text: whole(letter).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"),
      mrkdwn: false,
      parse: "none",
      link_names: false,
      unfurl_links: false,
      unfurl_media: false,
    }),
  }),
  Webex: (letter, setting) => ({
    url: within(setting("WEBEX_API_URL", "https://webexapis.com/v1"), "messages"),
    headers: { authorization: `Bearer ${setting("WEBEX_TOKEN")}` },
    // Its limit is 7,439 bytes, and a character can take three.
    body: JSON.stringify({ roomId: setting("WEBEX_ROOM_ID"), text: shorten(whole(letter), 2400) }),
  }),
  Discord: (letter, setting) => ({
    url: within(
      setting("DISCORD_API_URL", "https://discord.com/api/v10"),
      `channels/${encodeURIComponent(setting("DISCORD_CHANNEL_ID"))}/messages`,
    ),
    headers: { authorization: `Bot ${setting("DISCORD_TOKEN")}`, "user-agent": "DiscordBot (fleetwright, 1)" },
    body: JSON.stringify({
      // Discord has no plain text but a code block, which nothing inside must be able to end.
      content: `\`\`\`\n${shorten(whole(letter).replaceAll("`", "'"), 1990)}\n\`\`\``,
      allowed_mentions: { parse: [] },
      flags: SUPPRESS_EMBEDS,
      nonce: letter.id,
      enforce_nonce: true,
    }),
  }),
  Teams: ({ title, text, isTrouble }, setting) => {
    // Unlike a TextBlock, a TextRun has no Markdown.
    const block = (run: object): object => ({ type: "RichTextBlock", inlines: [{ type: "TextRun", ...run }] });
    const lines = text.split("\n").flatMap((line) => (line ? [block({ text: line })] : []));
    const body = [
      block({ text: title, weight: "Bolder", color: isTrouble ? "Attention" : "Good" }),
      ...lines.slice(0, 100),
    ];
    const card = {
      contentType: "application/vnd.microsoft.card.adaptive",
      content: { type: "AdaptiveCard", version: "1.2", body },
    };
    return { url: setting("TEAMS_WEBHOOK_URL"), body: JSON.stringify({ type: "message", attachments: [card] }) };
  },
  Telegram: (letter, setting) => {
    const text = whole(letter);
    return {
      url: within(
        setting("TELEGRAM_API_URL", "https://api.telegram.org"),
        `bot${setting("TELEGRAM_TOKEN")}/sendMessage`,
      ),
      // Outside preformatted text, Telegram would turn every @name into a mention.
      body: JSON.stringify({
        chat_id: setting("TELEGRAM_CHAT_ID"),
        text,
        entities: [{ type: "pre", offset: 0, length: text.length }],
      }),
    };
  },
  // Signed as in the Standard Webhooks specification.
  Webhook: ({ id, time, event, isTrouble, title, text, sender }, setting, now) => {
    const body = JSON.stringify({ id, time, event, isTrouble, title, text, sender });
    const secret = setting("WEBHOOK_SECRET");
    const key = secret.startsWith("whsec_") ? Buffer.from(secret.slice("whsec_".length), "base64") : secret;
    const timestamp = String(Math.floor(now / 1000));
    const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
    const headers = { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": `v1,${signature}` };
    return { url: setting("WEBHOOK_URL"), headers, body };
  },
};

function whole({ title, text }: Message): string {
  return `${title}\n\n${text}`;
}

function within(base: string, path: string): string {
  return `${base.replace(/\/+$/, "")}/${path}`;
}

const seconds = z.number().nonnegative().optional().catch(undefined);
const words = z.string().optional().catch(undefined);
const reply = z.object({
  ok: z.boolean().optional().catch(undefined),
  error: words,
  description: words,
  message: words,
  retry_after: seconds,
  parameters: z.object({ retry_after: seconds }).optional().catch(undefined),
});

/** As a status, or as what Teams and Slack say in a 200. */
const CONTENT_REFUSED = /\b(400|403|413|422)$|too_long|invalid_blocks/;

export interface Refusal {
  readonly problem: string;
  readonly retryAfterMs?: number;
  /** Whether the fault may lie with this message, so that another could get through. */
  readonly mayBeContent?: boolean;
}

/** Undefined if the service has taken the message. Slack and Teams can refuse one with a 200. */
export function refusalIn(
  type: HttpType,
  { status, headers, body }: { readonly status: number; readonly headers: Partial<StringMap>; readonly body: Buffer },
): Refusal | undefined {
  const { ok, error, description, message, retry_after, parameters } = reply.safeParse(parseJson(body)).data ?? {};
  const hidden = type === "Teams" ? /returned HTTP error \d+/.exec(body.toString())?.[0] : undefined;
  const needsOk = type === "Slack" || type === "Telegram";
  if (status >= 200 && status < 300 && !hidden && (ok || !needsOk)) return undefined;
  const said = hidden ?? error ?? description ?? message;
  const wait = retry_after ?? parameters?.retry_after ?? Number(headers["retry-after"]);
  return {
    problem: `it answered HTTP ${status}${said ? `: ${shorten(said, 200)}` : ""}`,
    retryAfterMs: wait * 1000 || undefined,
    mayBeContent: CONTENT_REFUSED.test(String(status === 200 ? said : status)),
  };
}
