/** What a worker does for a revision. */
import { canonicalJson, digestOfParts, sha256 } from "../../api/digest.ts";
import type { Manifest } from "../../api/object.ts";
import { RenderBudget } from "../../render/budget.ts";
import { documentKey } from "../generated/documents.ts";
import type { KnownHistory } from "../generated/history.ts";
import { renderKeepingValues } from "../generated/values.ts";
import type { FragmentInput, Generation, PackedManifest, PackedRevision, RenderJob, RenderResult } from "../job.ts";
import { digested, type Revision } from "../revision.ts";
import { type Fragment, type Pass, textIn, type TextOf } from "./fragment.ts";
import { renderRevision } from "./render.ts";
import { expand } from "./templates.ts";

export { expandAll, footprintOf } from "./templates.ts";

/** Ends a job that cannot go on without something that only the main thread can get. */
class Lack extends Error {
  constructor(readonly result: Exclude<RenderResult, PackedRevision>) {
    super(`the job lacks ${result.lacks}`);
  }
}

/** Only rendering shows for certain whether values are generated, so it is first tried without a `generation`. */
export function render(job: RenderJob, generation?: Generation): RenderResult {
  const runs = new Map<string, number>();
  const nextOutput = (script: string): string => {
    const count = runs.get(script) ?? 0;
    runs.set(script, count + 1);
    const output = generation?.outputs.get(script)?.[count];
    if (output === undefined) throw new Lack({ lacks: "scriptOutputs" });
    return output;
  };
  const renderWith = (textOf: TextOf): Revision => renderRevision(job, newPass(textOf, nextOutput));
  try {
    return pack(
      generation ? renderKeepingValues(renderWith, historyIn(generation), generation.now) : renderWith(unlessGenerated),
    );
  } catch (error) {
    if (error instanceof Lack) return error.result;
    throw error;
  }
}

function unlessGenerated({ text, generator }: Fragment): string {
  if (generator) throw new Lack({ lacks: "generation" });
  return text;
}

function historyIn({ previous, isApplied, live }: Generation): KnownHistory {
  return {
    previous,
    isApplied,
    live(documents) {
      const unread = documents.filter((of) => !live.has(documentKey(of)));
      if (unread.length > 0) throw new Lack({ lacks: "live", documents: unread });
      return documents.map((of) => live.get(documentKey(of)));
    },
  };
}

function newPass(textOf: TextOf, nextOutput: (script: string) => string): Pass {
  const budgets = { content: new RenderBudget(), generating: new RenderBudget() };
  const fragmentOf = ({ location, text, context, script }: FragmentInput): Fragment => {
    if (script) return { location, text: "", generator: { key: script, generate: () => nextOutput(script) } };
    return context ? expand(textIn(text), location, context, budgets) : { location, text: textIn(text) };
  };
  return {
    budget: budgets.content,
    read(input) {
      const { location, sensitive, written } = input;
      const text = textOf(fragmentOf(input));
      budgets.content.spend("characters", text.length, location);
      return { location, text, sensitive, written: written && textIn(written) };
    },
  };
}

/** A manifest that no patch touches is the same object for every cluster and across edits. */
const packed = new WeakMap<Manifest, PackedManifest>();

function pack(revision: Revision): PackedRevision {
  const known = new Map<unknown, string>();
  const manifests = revision.objects.map(({ manifest }) => {
    const result = packed.get(manifest) ?? packManifest(manifest);
    packed.set(manifest, result);
    known.set(manifest, result.json);
    return result;
  });
  new RenderBudget().spendOnResult([revision.generated, revision.unconfirmed], "the generated values");
  const objects = revision.objects.map((object) => ({ ...object, manifest: undefined }));
  return {
    digest: digestOfParts(digested(revision), known),
    manifests,
    rest: JSON.stringify({ ...revision, objects }),
  };
}

function packManifest(manifest: Manifest): PackedManifest {
  const json = canonicalJson(manifest);
  return { id: sha256(json), json };
}
