/** A loopback HTTP server for files and for a chart repository. It is closed when the test ends. */
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { gzipSync } from "node:zlib";
import { dump } from "js-yaml";
import { onTestFinished } from "vitest";
import { sha256 } from "../../src/api/digest.ts";
import { writeArchive } from "../../src/source/tar.ts";

export type Files = Record<string, string | Uint8Array>;
export type Handler = (request: IncomingMessage, response: ServerResponse) => void;

export interface TestChart {
  readonly name: string;
  readonly version: string;
  /** By path from the chart's root, such as `templates/map.yaml`. A Chart.yaml is added if there is none. */
  readonly files?: Files;
}

export interface Login {
  readonly username: string;
  readonly password: string;
}

export function treeOf(files: Files): Map<string, Buffer> {
  return new Map(Object.entries(files).map(([path, content]) => [path, Buffer.from(content)]));
}

export function tarball(files: Files): Buffer {
  return gzipSync(writeArchive(treeOf(files)));
}

/** As a source holds it. */
export function blobOf(files: Files): string {
  return tarball(files).toString("base64");
}

export function chartArchive({ name, version, files }: TestChart): Buffer {
  const all = { "Chart.yaml": dump({ apiVersion: "v2", name, version }), ...files };
  return tarball(Object.fromEntries(Object.entries(all).map(([path, content]) => [`${name}/${path}`, content])));
}

export function basicAuth({ username, password }: Login): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
}

export async function startContentServer() {
  const routes = new Map<string, string | Uint8Array | Handler>();
  const entries: Record<string, { name: string; version: string; urls: string[]; digest: string }[]> = {};
  const requests: { path: string; authorization?: string }[] = [];
  let login: Login | undefined;
  let held: (() => void)[] | undefined;

  const reply: Handler = (request, response) => {
    const route = routes.get(pathOf(request));
    if (login && request.headers.authorization !== basicAuth(login)) {
      response.writeHead(401, { "www-authenticate": 'Basic realm="test"' }).end();
    } else if (typeof route === "function") route(request, response);
    else response.writeHead(route === undefined ? 404 : 200).end(route);
  };
  const server = createServer((request, response) => {
    requests.push({ path: pathOf(request), authorization: request.headers.authorization });
    if (held) held.push(() => reply(request, response));
    else reply(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    /** Also the URL of the chart repository. */
    url,
    requests,
    count: (path: string) => requests.filter((each) => each.path === path).length,
    /** `path` begins with a slash. Returns its URL. */
    put(path: string, content: string | Uint8Array | Handler): string {
      routes.set(path, content);
      return url + path;
    },
    remove: (path: string) => void routes.delete(path),
    /** Serves it as /NAME-VERSION.tgz, which is returned, and lists it in /index.yaml under `link`. */
    addChart(chart: TestChart, { archive = chartArchive(chart), link = "" } = {}): string {
      const { name, version } = chart;
      const file = `${name}-${version}.tgz`;
      const others = (entries[name] ?? []).filter((entry) => entry.version !== version);
      entries[name] = [...others, { name, version, urls: [link || file], digest: sha256(archive) }];
      routes.set(`/${file}`, archive).set("/index.yaml", dump({ apiVersion: "v1", entries }, { noArrayIndent: true }));
      return `/${file}`;
    },
    requireLogin(required: Login | undefined): void {
      login = required;
    },
    /** Requests get no answer until the returned function is called. */
    hang(): () => void {
      const waiting = held ?? [];
      held = waiting;
      return () => {
        held = undefined;
        for (const resume of waiting.splice(0)) resume();
      };
    },
  };
}

export type ContentServer = Awaited<ReturnType<typeof startContentServer>>;

function pathOf({ url = "" }: IncomingMessage): string {
  return decodeURIComponent(url.replace(/\?.*/, ""));
}
