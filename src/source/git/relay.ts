/**
 * Git and ssh connect only to a relay on loopback. So the address rule, the proxy and the limit on size are those of any
 * other download, and git is never given a password.
 */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from "node:http";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { messageOf, ReconcileError } from "../../api/failure.ts";
import { describeUrl, type Downloader, maxDownloadBytes, StatusError } from "../download.ts";
import type { Credentials } from "../http.ts";
import type { GitAccess } from "./access.ts";

export interface Relay {
  readonly port: number;
  /** What git is to use in place of the remote. */
  readonly url: string;
  /** Says more than git can, which only sees the relay fail. */
  readonly failure: () => unknown;
  readonly close: () => void;
}

const LOOPBACK = "127.0.0.1";
const ADVERTISEMENT = "/info/refs?service=git-upload-pack";
const UPLOAD = "/git-upload-pack";
const PASSED_ON = ["content-type", "content-encoding", "git-protocol"];

export async function relayHttp(downloader: Downloader, remote: string, access: GitAccess): Promise<Relay> {
  const secretPath = `/${randomUUID()}`;
  let base = remote;
  let logins = loginsFor(access.credentials);
  let failure: unknown;
  const forward = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const path = [ADVERTISEMENT, UPLOAD].find((each) => request.url === secretPath + each);
    if (!path) return void response.writeHead(404).end();
    const passed = PASSED_ON.flatMap((name) => (request.headers[name] ? [[name, String(request.headers[name])]] : []));
    // Some hosts speak Git's protocol only to a client that says it is git.
    const headers = { ...Object.fromEntries(passed), "user-agent": "git/2 (fleetwright)" };
    const body = path === UPLOAD ? await buffer(request) : undefined;
    const send = (): ReturnType<Downloader["request"]> =>
      downloader.request(base + path, { ...access, credentials: logins[0], headers, body });
    let answer = await send();
    if (answer.status === 401 && logins.length > 1) {
      logins = logins.slice(1);
      answer = await send();
    }
    if (answer.status !== 200) throw new StatusError(answer.status, remote);
    const type = answer.headers["content-type"] ?? "";
    if (!type.startsWith("application/x-git-"))
      throw new ReconcileError("SourceUnavailable", `${describeUrl(remote)} does not answer as a Git repository`);
    // A repository that has been renamed redirects the first request only.
    if (path === ADVERTISEMENT && answer.url !== base + path) {
      if (answer.origin !== new URL(base).origin) logins = [];
      base = answer.url.replace(/\/info\/refs(\?.*)?$/, "");
    }
    response.writeHead(200, { "content-type": type }).end(answer.body);
  };
  const server = createHttpServer((request, response) => {
    forward(request, response).catch((error: unknown) => {
      failure ??= error;
      response.writeHead(502).end();
    });
  });
  const { port, close } = await listen(server);
  return { port, close, url: `http://${LOOPBACK}:${port}${secretPath}`, failure: () => failure };
}

/** Bitbucket takes a token as a bearer, and GitHub and GitLab only as a password. */
function loginsFor(credentials: Credentials | undefined): Credentials[] {
  if (!credentials || !("token" in credentials)) return credentials ? [credentials] : [];
  return [credentials, { username: "x-access-token", password: credentials.token }];
}

export async function relaySsh(downloader: Downloader, remote: string, access: GitAccess): Promise<Relay> {
  const target = new URL(remote);
  target.port ||= "22";
  let failure: unknown;
  async function* limited(from: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let size = 0;
    for await (const chunk of from) {
      if ((size += chunk.length) > maxDownloadBytes) {
        failure ??= new ReconcileError("TooLarge", `${describeUrl(remote)} sends more than ${maxDownloadBytes} bytes`);
        return;
      }
      yield chunk;
    }
  }
  const forward = async (local: Socket): Promise<void> => {
    const far = await downloader.connect(target, access).catch((error: unknown) => {
      failure ??= new ReconcileError("SourceUnavailable", `connecting to ${target.host} failed: ${messageOf(error)}`);
      throw error;
    });
    if (local.destroyed) return void far.destroy();
    local.once("close", () => far.destroy()).pipe(far);
    await pipeline(far, limited, local);
  };
  const server = createServer({ noDelay: true }, (local) => {
    forward(local).catch(() => local.destroy());
  });
  const { port, close } = await listen(server);
  return { port, close, url: `ssh://remote${target.pathname}`, failure: () => failure };
}

async function listen(server: Server): Promise<Pick<Relay, "port" | "close">> {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(server.listen(0, LOOPBACK), "listening");
  const close = (): void => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  return { port: (server.address() as AddressInfo).port, close };
}
