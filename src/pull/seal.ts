/** Keeps a value from whoever can read the ClusterAgent that carries it. Each key pair serves one call. */
import { createCipheriv, createDecipheriv, createECDH, type ECDH, hkdfSync } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";

const CURVE = "prime256v1";
const CIPHER = "aes-256-gcm";
/** A key encrypts one message, so its nonce need not vary. */
const NONCE = Buffer.alloc(12);
/** It is compressed first, since the channel cannot compress what is encrypted. */
const MAX_OPENED_BYTES = 8 * 2 ** 20;

const sealed = z.object({ publicKey: z.string(), data: z.string(), tag: z.string() });

export class Recipient {
  readonly #keys = createECDH(CURVE);
  readonly publicKey = this.#keys.generateKeys("base64");

  open(message: unknown): unknown {
    const { publicKey, data, tag } = sealed.parse(message);
    const decipher = createDecipheriv(CIPHER, keyFor(this.#keys, publicKey), NONCE, { authTagLength: 16 });
    decipher.setAuthTag(Buffer.from(tag, "base64"));
    const packed = Buffer.concat([decipher.update(data, "base64"), decipher.final()]);
    return JSON.parse(gunzipSync(packed, { maxOutputLength: MAX_OPENED_BYTES }).toString());
  }
}

export function seal(recipientKey: string, value: unknown): z.output<typeof sealed> {
  const keys = createECDH(CURVE);
  const publicKey = keys.generateKeys("base64");
  const cipher = createCipheriv(CIPHER, keyFor(keys, recipientKey), NONCE);
  const data = Buffer.concat([cipher.update(gzipSync(JSON.stringify(value ?? null))), cipher.final()]).toString(
    "base64",
  );
  return { publicKey, data, tag: cipher.getAuthTag().toString("base64") };
}

function keyFor(own: ECDH, theirs: string): Buffer {
  return Buffer.from(hkdfSync("sha256", own.computeSecret(theirs, "base64"), "", "fleetwright", 32));
}
