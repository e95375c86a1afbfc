/** One real Git repository on loopback: `git http-backend` over HTTP, and `git upload-pack` over SSH. */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, rm, symlink, writeFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo, Server } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { dump } from "js-yaml";
import ssh2 from "ssh2";
import { createScratch } from "../../src/sandbox/scratch.ts";
import { cleanUp } from "./cleanup.ts";

const run = promisify(execFile);

/** A file's text, an object to write as YAML, a link, or null to remove it. */
export type Changes = Record<string, string | Uint8Array | object | { link: string } | null>;

export async function startGitServer({ password }: { password?: string } = {}) {
  const scratch = await createScratch(join(tmpdir(), "fleetwright-git-"));
  const env = { PATH: process.env.PATH, HOME: scratch.path };
  const [bare, workingCopy] = [join(scratch.path, "fleet.git"), join(scratch.path, "work")];
  const git = async (...args: string[]): Promise<string> => {
    const identity = ["-c", "user.name=Release Bot", "-c", "user.email=bot@example.com"];
    return (await run("git", [...identity, ...args], { cwd: workingCopy, env })).stdout.trim();
  };
  await mkdir(workingCopy);
  await git("init", "--quiet", "--initial-branch=main");
  await git("init", "--quiet", "--initial-branch=main", "--bare", bare);
  const state = { isDown: false, listings: 0, fetches: 0 };

  const serveHttp = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const { url = "", headers } = request;
    if (state.isDown) return void request.socket.destroy();
    if (url.startsWith("/moved.git"))
      return void response.writeHead(301, { location: url.replace("moved", "fleet") }).end();
    const [, given] = Buffer.from(headers.authorization?.replace("Basic ", "") ?? "", "base64")
      .toString()
      .split(":");
    if (password && given !== password) return void response.writeHead(401).end();
    const body = await buffer(request);
    state.listings += Number(body.includes("command=ls-refs"));
    state.fetches += Number(body.includes("command=fetch"));
    const [path, query = ""] = url.split("?");
    const cgi = {
      GIT_PROJECT_ROOT: scratch.path,
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROTOCOL: String(headers["git-protocol"] ?? ""),
      PATH_INFO: path,
      QUERY_STRING: query,
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: headers["content-type"],
      HTTP_CONTENT_ENCODING: headers["content-encoding"],
    };
    const backend = spawn("git", ["http-backend"], { env: { ...env, ...cgi } });
    backend.stdin.on("error", () => {}).end(body);
    const output = await buffer(backend.stdout);
    const end = output.indexOf("\r\n\r\n");
    const { Status = "200", ...fields } = Object.fromEntries(
      output
        .subarray(0, end)
        .toString()
        .split("\r\n")
        .map((line) => line.split(": ")),
    );
    response.writeHead(Number.parseInt(Status, 10), fields).end(output.subarray(end + 4));
  };
  const http = await listen(createServer((request, response) => void serveHttp(request, response)));

  const [hostKey, userKey] = [newKey(), newKey()];
  const allowed = ssh2.utils.parseKey(userKey.public);
  const sshServer = new ssh2.Server({ hostKeys: [hostKey.private] }, (client) => {
    client.on("error", () => {});
    client.on("authentication", (login) => {
      const isKnown = login.method === "publickey" && login.key.data.equals(allowed.getPublicSSH());
      if (!state.isDown && isKnown && (!login.signature || allowed.verify(login.blob, login.signature, login.hashAlgo)))
        login.accept();
      else login.reject(["publickey"]);
    });
    client.on("session", (accept) =>
      accept().on("exec", (acceptCommand, reject, { command }) => {
        if (command !== "git-upload-pack '/fleet.git'") return reject();
        const channel = acceptCommand();
        const pack = spawn("git", ["upload-pack", bare], { env });
        channel.pipe(pack.stdin.on("error", () => {}));
        pack.stdout.pipe(channel, { end: false });
        pack.on("close", (code) => {
          channel.exit(code ?? 1);
          channel.end();
        });
      }),
    );
  });
  const ssh = await listen(sshServer);
  cleanUp(() => scratch.remove());
  await git("remote", "add", "origin", `http://127.0.0.1:${http}/fleet.git`);

  const write = async (changes: Changes): Promise<void> => {
    for (const [name, content] of Object.entries(changes)) {
      const path = join(workingCopy, name);
      await mkdir(dirname(path), { recursive: true });
      await rm(path, { force: true, recursive: true });
      if (typeof content === "string" || content instanceof Uint8Array) await writeFile(path, content);
      else if (content && "link" in content) await symlink(content.link, path);
      else if (content) await writeFile(path, dump(content));
    }
  };
  const publish = () => git("push", "--quiet", "--mirror", bare);
  return {
    state,
    workingCopy,
    git,
    write,
    publish,
    url: (rest = "") => `git+http://127.0.0.1:${http}/fleet.git${rest}`,
    sshUrl: (rest = "") => `git+ssh://git@127.0.0.1:${ssh}/fleet.git${rest}`,
    /** The keys of a Secret for `sshUrl`. */
    sshLogin: { identity: userKey.private, known_hosts: `[127.0.0.1]:${ssh} ${hostKey.public}` },
    /** Commits to the current branch, pushes, and returns the commit. */
    async push(changes: Changes, subject = "Change files"): Promise<string> {
      await write(changes);
      await git("add", "--all");
      await git("commit", "--quiet", "--allow-empty", "--message", subject);
      await publish();
      return git("rev-parse", "HEAD");
    },
  };
}

export function newKey(): { private: string; public: string } {
  return ssh2.utils.generateKeyPairSync("ecdsa", { bits: 256 });
}

async function listen(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  cleanUp(() => void server.close());
  return (server.address() as AddressInfo).port;
}
