/** URLs as Go takes them apart. The `URL` class would refuse relative ones and normalise the rest. */
import { TemplateError } from "../budget.ts";
import { define } from "../callable.ts";
import { wrongType } from "../values.ts";
import type { FunctionFamily } from "./family.ts";

const URL_PARTS = /^(?:([a-z][a-z\d+.-]*):)?(?:\/\/([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$/is;
const HOST = /^(?:\[([^\]]*)\]|([^ \\^`{|}[]*?))(?::\d*)?$/;

/** What must be escaped in each part. */
const unsafe = {
  user: /[^\w.~$&+,;=-]/g,
  host: /[^\w.~!$&'()*+,;=:[\]<>"-]/g,
  path: /[^\w.~$&+,/:;=@-]/g,
  fragment: /[^\w.~$&+,/:;=?@!()*-]/g,
};

function escaped(text: string, part: keyof typeof unsafe): string {
  return text.replace(unsafe[part], (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`);
}

function unescaped(text: string): string {
  if (/%(?![\da-f]{2})/i.test(text)) throw new TemplateError("the URL has an invalid escape");
  return text.replace(/%(..)/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
}

function normalUser(userinfo: string): string {
  const colon = userinfo.indexOf(":");
  const parts = colon < 0 ? [userinfo] : [userinfo.slice(0, colon), userinfo.slice(colon + 1)];
  return parts.map((part) => escaped(unescaped(part), "user")).join(":");
}

export const urlFunctions: FunctionFamily = {
  urlParse: define(["string"], ([text], { budget }) => {
    budget.spendSteps(text.length);
    const [, scheme = "", authority = "", rest = "", query = "", fragment = ""] = URL_PARTS.exec(text) ?? [];
    if (/[^ -~\x80-\xff]/.test(text)) throw new TemplateError("the URL has a control character");
    if (!scheme && /^[^/]*:/.test(rest)) throw new TemplateError("the URL has no valid scheme");
    const at = authority.lastIndexOf("@");
    const host = unescaped(authority.slice(at + 1));
    const [, address, name] = HOST.exec(host) ?? [];
    const hostname = address ?? name;
    if (hostname === undefined || name?.includes(":")) throw new TemplateError("the URL has an invalid host or port");
    const opaque = scheme && !rest.startsWith("/") ? rest : "";
    const [path, userinfo] = [opaque ? "" : unescaped(rest), at < 0 ? "" : normalUser(authority.slice(0, at))];
    const parts = { scheme: scheme.toLowerCase(), host, hostname, path, query, opaque, userinfo };
    return new Map(Object.entries({ ...parts, fragment: unescaped(fragment) }));
  }),
  urlJoin: define(["map"], ([parts], { budget }) => {
    const part = (name: string): string => {
      const value = parts.get(name) ?? "";
      if (typeof value !== "string") throw wrongType(`a string as ${name}`, value);
      budget.spendSteps(value.length);
      return value;
    };
    const [scheme, host, user, query] = [part("scheme"), part("host"), part("userinfo"), part("query")];
    const [path, fragment] = [escaped(part("path"), "path"), escaped(part("fragment"), "fragment")];
    const authority =
      host || user || (scheme && path) ? `//${user && `${normalUser(user)}@`}${escaped(host, "host")}` : "";
    const lead = host && /^[^/]/.test(path) ? "/" : !authority && /^[^/]*:/.test(path) ? "./" : "";
    return `${scheme && `${scheme}:`}${part("opaque") || authority + lead + path}${query && `?${query}`}${fragment && `#${fragment}`}`;
  }),
};
