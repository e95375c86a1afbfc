/** Downloads a published archive and checks it against a pinned checksum. */
import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../api/failure.ts";
import { httpUrl, openUrl } from "../source/http.ts";

interface Checksum {
  readonly algorithm: "sha256" | "sha512";
  readonly hex: string;
}

/** This machine, as Go names it: linux-amd64, darwin-arm64. */
export function releasePlatform(): string {
  return `${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;
}

export async function download(url: string, checksum: Checksum, file: string, env: NodeJS.ProcessEnv): Promise<void> {
  const hash = createHash(checksum.algorithm);
  async function* hashing(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
    for await (const chunk of chunks) {
      hash.update(chunk);
      yield chunk;
    }
  }
  try {
    const { status, body } = await openUrl(httpUrl(url), { env, idleMs: 60_000 });
    if (status !== 200) {
      body.destroy();
      throw new Error(`the server answered HTTP ${status}`);
    }
    await pipeline(body, hashing, createWriteStream(file));
  } catch (cause) {
    throw new Error(`could not download ${url}: ${messageOf(cause)}`, { cause });
  }
  if (hash.digest("hex") !== checksum.hex) throw new Error(`${url} does not match its checksum, and was discarded`);
}
