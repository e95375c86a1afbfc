import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ReconcileError } from "../../api/failure.ts";
import { ProcessError, runProcess, withScratch } from "../../runtime/process.ts";

interface Signed {
  readonly archive: Buffer;
  /** The name under which the provenance lists the archive. */
  readonly fileName: string;
  readonly provenance: Buffer;
  readonly keyring: Buffer;
}

const timeoutMs = 30_000;

/** Has Helm check that a key in the keyring signed exactly this archive. */
export async function verifyProvenance(
  helm: string,
  signed: Signed,
  origin: string,
  signal: AbortSignal,
): Promise<void> {
  const { status, stderr } = await withScratch(async (directory) => {
    const [archive, keyring] = [join(directory, signed.fileName), join(directory, ".keyring.gpg")];
    await writeFile(archive, signed.archive);
    await writeFile(`${archive}.prov`, signed.provenance);
    await writeFile(keyring, signed.keyring);
    const options = { env: { HOME: directory }, cwd: directory, timeoutMs, signal };
    const result = await runProcess(helm, ["verify", `--keyring=${keyring}`, "--", archive], options);
    return { ...result, stderr: result.stderr.replaceAll(`${directory}/`, "") };
  }).catch((cause: unknown) => {
    if (!(cause instanceof ProcessError)) throw cause;
    throw new ReconcileError("HelmFailed", `${origin}: its provenance could not be checked: ${cause.message}`, {
      cause,
    });
  });
  if (status === 0) return;
  const problem = stderr
    .trim()
    .split("\n")
    .at(-1)
    ?.replace(/^Error: /, "");
  throw new ReconcileError("SourceInvalid", `${origin} failed its provenance check: ${problem}`);
}
