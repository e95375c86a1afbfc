/** What a worker does before and after a build. `blob` is an archive in base64. */
import { ReconcileError } from "../../api/failure.ts";
import { redactMessage } from "../../api/redaction.ts";
import { readArchive } from "../../source/tar.ts";
import { RenderBudget } from "../budget.ts";
import { confine, type Confined } from "./confine.ts";
import { ConfinementError } from "./documents.ts";

/** A refusal names no origin, since all origins with this archive share it. */
export async function confineArchive(
  blob: string,
  origin: string,
  path?: string,
  components?: readonly string[],
): Promise<Confined | { readonly reason: "KustomizeFailed" | "TooLarge"; readonly message: string }> {
  const tree = await readArchive(Buffer.from(blob, "base64"), origin);
  try {
    const { files, directory } = confine(tree, path, components, new RenderBudget({}, "the kustomization"));
    // A view would take the whole unpacked archive with it.
    return { directory, files: new Map([...files].map(([name, bytes]) => [name, new Uint8Array(bytes)])) };
  } catch (error) {
    if (error instanceof ConfinementError) return { reason: "KustomizeFailed", message: error.message };
    if (error instanceof ReconcileError) return { reason: "TooLarge", message: error.message };
    throw error;
  }
}

/** What Kustomize said, without anything that is written in the archive. */
export async function redactComplaint(said: string, blob: string, origin: string): Promise<string> {
  const files = [...(await readArchive(Buffer.from(blob, "base64"), origin)).values()];
  return redactMessage(
    said,
    files.flatMap((bytes) => valuesWritten(Buffer.from(bytes).toString())),
  );
}

/** The files may be broken, so they are not parsed: a value is whatever follows a key, a dash or an equals sign. */
function valuesWritten(text: string): string[] {
  return text
    .split("\n")
    .flatMap((line) => line.replace(/^[\s-]*([\w./-]+(:(\s|$)|=))?/, "").split(/[\s"',:{}[\]]+/))
    .filter(Boolean);
}
