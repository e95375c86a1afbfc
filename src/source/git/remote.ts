/** Runs `git` against one repository, in an empty directory. Nothing is checked out, so no hook or filter can run. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ReconcileError } from "../../api/failure.ts";
import { shorten } from "../../api/wording.ts";
import { bareHost } from "../../kube/http/dial.ts";
import { ProcessError, runProcess, withScratch } from "../../runtime/process.ts";
import { describeUrl, type Downloader, maxDownloadBytes } from "../download.ts";
import { archiveLimits } from "../tar.ts";
import type { GitAccess } from "./access.ts";
import { type Checkout, checkoutOf, type Entry, requireWithinLimits } from "./checkout.ts";
import { parseRefs, type Refs } from "./refs.ts";
import { type Relay, relayHttp, relaySsh } from "./relay.ts";

export interface RemoteOptions {
  readonly downloader: Downloader;
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
}

/** Returns what it printed, with a character for each byte. */
type Git = (args: readonly string[], stdin?: string) => Promise<string>;

const KINDS: Readonly<Record<string, Entry["type"]>> = { "120000": "link", "160000": "submodule" };

export class Remote {
  readonly #name: string;

  constructor(
    private readonly url: string,
    private readonly access: GitAccess,
    private readonly options: RemoteOptions,
  ) {
    this.#name = describeUrl(url);
  }

  listRefs(): Promise<Refs> {
    return this.#withGit(async (git) => parseRefs(asText(await git(["ls-remote", "origin"]))));
  }

  /** `id` is hexadecimal, and names a commit or a tag. It is the only argument that is not fixed. */
  fetch(id: string): Promise<Checkout> {
    return this.#withGit(async (git) => {
      await git([
        "init",
        "--bare",
        "--quiet",
        "--template=",
        `--object-format=${id.length === 64 ? "sha256" : "sha1"}`,
      ]);
      await git([
        "fetch",
        "--quiet",
        "--depth=1",
        "--no-tags",
        "--no-recurse-submodules",
        "--no-auto-gc",
        "origin",
        id,
      ]);
      const about = asText(await git(["log", "-1", "--format=%H%n%an%n%s", `${id}^{commit}`]));
      const [commit = id, author = "", subject = ""] = about.split("\n").map((line) => shorten(line, 200));
      const listed = [...(await git(["ls-tree", "-rlz", commit])).matchAll(/(\d+) \w+ (\w+) +(\S+)\t([^\0]*)\0/g)].map(
        ([, mode = "", object = "", size, path = ""]) => ({
          mode,
          object,
          size: Number(size) || 0,
          path: asText(path),
        }),
      );
      requireWithinLimits(listed, this.#name);
      const blobs = listed.filter(({ mode }) => KINDS[mode] !== "submodule");
      const printed = await git(
        ["cat-file", "--batch=", "--buffer"],
        blobs.map(({ object }) => `${object}\n`).join(""),
      );
      const contents = Buffer.from(printed, "latin1");
      let end = -1;
      const entries = listed.map(({ mode, path, size }): Entry => {
        const type = KINDS[mode] ?? "file";
        if (type === "submodule") return { type, path, bytes: Buffer.alloc(0) };
        // Each is between an empty line and a newline.
        const start = end + 2;
        end = start + size;
        return { type, path, bytes: contents.subarray(start, end) };
      });
      return checkoutOf(entries, { commit, author, subject }, this.#name);
    });
  }

  #withGit<R>(work: (git: Git) => Promise<R>): Promise<R> {
    const { downloader, timeoutMs, signal } = this.options;
    const { ssh } = this.access;
    return withScratch(async (cwd) => {
      const relay = await (ssh ? relaySsh : relayHttp)(downloader, this.url, this.access);
      try {
        if (ssh) await configureSsh(cwd, new URL(this.url), ssh, relay);
        const env = environmentFor(cwd, relay, ssh ? "ssh" : "http");
        return await work(async (args, stdin) => {
          const maxOutputBytes = args[0] === "cat-file" ? archiveLimits.bytes + 2 ** 20 : maxDownloadBytes;
          const options = { cwd, env, stdin, timeoutMs, signal, maxOutputBytes, encoding: "latin1" } as const;
          const { status, stdout, stderr } = await runProcess("git", args, options).catch((error: unknown) => {
            if (!(error instanceof ProcessError)) throw error;
            const reason = error.problem === "TooMuchOutput" ? "TooLarge" : "SourceUnavailable";
            throw relay.failure() ?? new ReconcileError(reason, `${this.#name}: ${error.message}`);
          });
          if (status === 0) return stdout;
          throw relay.failure() ?? this.#complaint(stderr.replaceAll(cwd, ""), relay);
        });
      } finally {
        relay.close();
      }
    });
  }

  /** Without what differs from one try to the next, or each would rewrite the status. */
  #complaint(stderr: string, { url, port }: Relay): ReconcileError {
    const said = stderr
      .replaceAll(url, this.#name)
      .replaceAll(new RegExp(`127\\.0\\.0\\.1( port ${port})?`, "g"), new URL(this.url).host)
      .replace(/^(fatal|error): |Could not read from remote[\s\S]*/gm, "")
      .replace(/\s+/g, " ")
      .trim();
    const explained = EXPLANATIONS.find(([pattern]) => pattern.test(said))?.[1] ?? shorten(said, 500);
    return new ReconcileError("SourceUnavailable", `${this.#name}: ${explained}`);
  }
}

const EXPLANATIONS = [
  [/Host key verification failed/, "its host key is not in the Secret's known_hosts, or differs from the one there"],
  [/Load key/, "the Secret's identity is not a private key"],
  [/Permission denied \(/, "it refuses the Secret's identity; the key must be known there, and have no passphrase"],
  [/not our ref|unadvertised object/, "it does not have that commit, or does not let it be fetched by its id"],
] as const;

function asText(bytes: string): string {
  return Buffer.from(bytes, "latin1").toString();
}

function environmentFor(directory: string, { url }: Relay, protocol: string): Record<string, string> {
  const config = Object.entries({
    "remote.origin.url": url,
    "core.hooksPath": "/dev/null",
    // The pack is kept as it came, so it takes no more of the disk than it took to download.
    "fetch.unpackLimit": "1",
    "ssh.variant": "ssh",
  });
  return {
    HOME: directory,
    GIT_DIR: join(directory, "repository"),
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_ALLOW_PROTOCOL: protocol,
    GIT_TERMINAL_PROMPT: "0",
    GIT_ALLOC_LIMIT: String(2 * archiveLimits.bytes),
    GIT_SSH_COMMAND: 'ssh -F "$HOME/ssh_config"',
    GIT_CONFIG_COUNT: String(config.length),
    ...Object.fromEntries(
      config.flatMap(([key, value], at) => [
        [`GIT_CONFIG_KEY_${at}`, key],
        [`GIT_CONFIG_VALUE_${at}`, value],
      ]),
    ),
  };
}

async function configureSsh(
  directory: string,
  url: URL,
  { identity, knownHosts }: NonNullable<GitAccess["ssh"]>,
  { port }: Relay,
): Promise<void> {
  const host = bareHost(url).toLowerCase();
  const settings = [
    "HostName 127.0.0.1",
    `Port ${port}`,
    `User ${url.username || "git"}`,
    `HostKeyAlias ${["", "22"].includes(url.port) ? host : `[${host}]:${url.port}`}`,
    `IdentityFile "${join(directory, "identity")}"`,
    `UserKnownHostsFile "${join(directory, "known_hosts")}"`,
    "GlobalKnownHostsFile /dev/null",
    "StrictHostKeyChecking yes",
    "CheckHostIP no",
    "UpdateHostKeys no",
    "IdentitiesOnly yes",
    "BatchMode yes",
  ];
  const files = { ssh_config: settings.join("\n"), identity, known_hosts: knownHosts };
  for (const [name, text] of Object.entries(files)) await writeFile(join(directory, name), text, { mode: 0o600 });
}
