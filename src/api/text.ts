import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { ReconcileError } from "./failure.ts";

const BINARY =
  "the content has NUL bytes, so it is gzip or other binary data, UTF-32, or UTF-16 without a byte-order mark";

/** UTF-8, or UTF-16 with a byte-order mark. No other encoding is guessed: a wrong guess would deploy altered text. */
export function decodeText(bytes: Uint8Array, origin: string): string {
  const invalid = (problem: string): ReconcileError =>
    new ReconcileError("SourceInvalid", `${origin}: ${problem}; save it as UTF-8 text`);

  const decoder = new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true });
  let text: string;
  try {
    text = decoder.decode(bytes);
  } catch {
    // Decoded again only to say where the damage is.
    const lossy = legacyHookDecode(bytes);
    const line = lossy.slice(0, lossy.indexOf("\uFFFD")).split("\n").length;
    throw invalid(lossy.includes("\0") ? BINARY : `line ${line} is not valid ${decoder.encoding.toUpperCase()}`);
  }
  if (text.includes("\0")) throw invalid(BINARY);
  return text;
}
