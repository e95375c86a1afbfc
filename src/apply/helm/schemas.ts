/**
 * Helm downloads whatever a chart's values.schema.json refers to, and no setting makes it use a proxy for a loopback
 * address. So a confined chart is given to it with each reference pointing at a relay, which keeps to the address rule.
 */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { posix } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { messageOf, ReconcileError } from "../../api/failure.ts";
import { isMapping, parseJson } from "../../api/json.ts";
import type { AddressRule } from "../../source/address.ts";
import { bodyOf, maxDownloadBytes } from "../../source/download.ts";
import { fetchUrl } from "../../source/http.ts";
import { archiveLimits, readArchive, writeArchive } from "../../source/tar.ts";

const TIMEOUT_MS = 15_000;
const MAX_SUBCHART_DEPTH = 8;
const REFERENCES = ["$ref", "$dynamicRef", "$recursiveRef", "$schema"];
/** Helm has these built in. */
const METASCHEMA = /^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/(2019-09|2020-12)\/)?schema(#.*)?$/;
const SCHEMA_FILE = /^[^/]+(\/charts\/[^/]+)*\/values\.schema\.json$/;
const PACKED_SUBCHART = /^[^/]+(\/charts\/[^/]+)*\/charts\/[^/._][^/]*\.tgz$/;
/** Where Helm takes a chart's own schema to be. */
const ROOT = "file:///values.schema.json";

export interface SchemaRelay {
  /** The archive, with the references in all its schemas redirected. */
  confine(archive: Buffer): Promise<Buffer>;
  /** Why downloads have failed. */
  readonly failures: readonly string[];
  /** Puts the addresses that Helm quotes back as the chart has them. */
  restore(text: string): string;
}

export async function withSchemaRelay<R>(
  {
    addressRule,
    signal,
    origin,
  }: { readonly addressRule: AddressRule; readonly signal: AbortSignal; readonly origin: string },
  work: (relay: SchemaRelay) => Promise<R>,
): Promise<R> {
  // Any process on this machine can reach the port, but only Helm is told the path.
  const prefix = `/${randomUUID()}/`;
  const failures: string[] = [];
  const download = async (address: string): Promise<Buffer> => {
    const options = { addressRule, signal, env: process.env, timeoutMs: TIMEOUT_MS, maxBytes: maxDownloadBytes };
    return redirected(bodyOf(await fetchUrl(address, options), address), address, relay);
  };
  const server = createServer(({ url = "" }, response) => {
    if (!url.startsWith(prefix)) return void response.writeHead(403).end();
    download(decoded(url.slice(prefix.length))).then(
      (schema) => response.end(schema),
      (error: unknown) => {
        failures.push(messageOf(error));
        response.writeHead(502).end();
      },
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const relay = `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`;

  let unpackedBytes = 0;
  // Every archive is written afresh, so that Helm cannot find a file in it that was not seen here.
  const confine = async (archive: Uint8Array, depth = 0): Promise<Buffer> => {
    const files = new Map<string, Uint8Array>();
    for (const [written, bytes] of await readArchive(Buffer.from(archive), origin)) {
      unpackedBytes += bytes.length;
      if (depth > MAX_SUBCHART_DEPTH || unpackedBytes > archiveLimits.bytes)
        throw new ReconcileError("TooLarge", `${origin}: its subcharts are too large, or nested too deeply`);
      // Helm takes a backslash for a separator too.
      const path = posix.join(written.replaceAll("\\", "/"), ".");
      if (SCHEMA_FILE.test(path)) files.set(path, redirected(bytes, ROOT, relay));
      else files.set(path, PACKED_SUBCHART.test(path) ? await confine(bytes, depth + 1) : bytes);
    }
    return promisify(gzip)(writeArchive(files), { level: 1 });
  };
  const restore = (text: string): string =>
    text
      .split(relay)
      .map((part, index) => (index === 0 ? part : part.replace(/^[\w-]*/, decoded)))
      .join("");
  try {
    return await work({ confine, failures, restore });
  } finally {
    server.close().closeAllConnections();
  }
}

/** A reference can point into any part of a document, so every part is treated as a schema. */
function redirected(bytes: Uint8Array, address: string, relay: string): Buffer {
  const text = new TextDecoder().decode(bytes);
  if (text.trim() === "") return Buffer.from(text);
  const schema = parseJson(Buffer.from(text));
  // Helm is left to say that it is not JSON, without getting to read it in a way of its own.
  if (schema === undefined) return Buffer.from("{");

  const viaRelay = (reference: string, base: string): string => {
    if (/^(#|$|urn:)/.test(reference) || METASCHEMA.test(reference)) return reference;
    const [document = "", ...fragment] = reference.split("#");
    const absolute = URL.canParse(document, base) ? new URL(document, base).href : document;
    return [relay + Buffer.from(absolute).toString("base64url"), ...fragment].join("#");
  };
  const visit = (node: unknown, outer: string): unknown => {
    if (Array.isArray(node)) return node.map((item) => visit(item, outer));
    if (!isMapping(node)) return node;
    // Draft 4 calls it `id`, which is also a common name in examples and defaults.
    const idKey = typeof node.id === "string" && /^\w+:\/\//.test(node.id) ? "id" : "$id";
    const id = node[idKey];
    const base = typeof id === "string" && URL.canParse(id, outer) ? new URL(id, outer).href : outer;
    const entries = Object.entries(node).map(([key, value]) => {
      if (typeof value !== "string") return [key, visit(value, base)];
      if (key === idKey || key === "$id") return [key, viaRelay(value, outer)];
      return [key, REFERENCES.includes(key) ? viaRelay(value, base) : value];
    });
    return Object.fromEntries(entries);
  };
  return Buffer.from(JSON.stringify(visit(schema, address)));
}

function decoded(address: string): string {
  return Buffer.from(address, "base64url").toString();
}
