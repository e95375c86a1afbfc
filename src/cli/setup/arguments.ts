/** Checks arguments before anything is written: a registration touches two clusters, and should not stop halfway. */
import { InvalidArgumentError } from "commander";
import { parseDuration } from "../../api/duration.ts";
import type { StringMap } from "../../api/object.ts";

const SUBDOMAIN = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;
const LABEL_WORD = /^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i;

export const SECRET_SUFFIX = "-sveltos-kubeconfig";
const MAX_NAME = 253 - SECRET_SUFFIX.length;

export function parseClusterName(text: string): string {
  if (text.length <= MAX_NAME && SUBDOMAIN.test(text)) return text;
  throw new InvalidArgumentError(
    `Use up to ${MAX_NAME} lower-case letters, digits, hyphens and dots. Give a namespace with -n.`,
  );
}

export function parseLabels(text: string, earlier: StringMap = {}): StringMap {
  return { ...earlier, ...Object.fromEntries(text.split(",").map((pair) => parseLabel(pair.trim()))) };
}

function parseLabel(pair: string): [string, string] {
  const [, prefix, name, value] = /^(?:([^=/]*)\/)?([^=]*)=(.*)$/.exec(pair) ?? [];
  if (name === undefined || value === undefined) throw new InvalidArgumentError("Write each label as key=value.");
  const isPrefixValid = prefix === undefined || (prefix.length <= 253 && SUBDOMAIN.test(prefix));
  if (!isPrefixValid || !LABEL_WORD.test(name) || (value !== "" && !LABEL_WORD.test(value))) {
    throw new InvalidArgumentError(
      "A key or value has up to 63 letters, digits, hyphens, underscores and dots, and a key may start with a domain and a slash.",
    );
  }
  return [prefix === undefined ? name : `${prefix}/${name}`, value];
}

export function parseServer(text: string): string {
  if (URL.canParse(text) && new URL(text).protocol === "https:") return text;
  throw new InvalidArgumentError("Use a URL such as https://10.0.0.5:6443.");
}

/** The bounds are the API server's. */
export function parseTokenDuration(text: string): number {
  const ms = parseDuration(text) ?? 0;
  if (ms >= 600_000 && ms <= 2 ** 32 * 1000) return ms;
  throw new InvalidArgumentError("Use a duration of at least 10m, such as 12h or 720h.");
}

export function parseImage(text: string): string {
  if (/^[\w[][\w.:/@[\]-]*$/.test(text) && !text.includes("://")) return text;
  throw new InvalidArgumentError("Use a reference such as registry.example.com/fleetwright:0.1.0.");
}
