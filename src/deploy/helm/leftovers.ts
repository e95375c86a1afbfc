/** An install that replaces a failed one forgets its manifest, so Helm never deletes what only that one had. */
import type { WantedRelease } from "../../revision/revision.ts";
import { definitionsOf } from "./definitions.ts";
import type { Guard, Helmsman } from "./helm.ts";
import { inputsOf, recordLabels } from "./labels.ts";
import { droppedBy } from "./objects.ts";
import type { History } from "./records.ts";
import { render } from "./rendering.ts";

export function mayLeaveObjects(release: WantedRelease, { latest }: History): boolean {
  return latest?.status === "failed" && latest.labels[recordLabels.inputs] !== inputsOf(release);
}

/**
 * Call it before the install, while the failed record is still the latest, so that an interrupted call is made again.
 * Uninstalling instead would also delete what is still wanted, and run the broken chart's hooks.
 */
export async function deleteLeftovers(
  helmsman: Helmsman,
  release: WantedRelease,
  history: History,
  guard: Guard,
): Promise<void> {
  const { target } = helmsman;
  const { objects } = await render(helmsman, { operation: "install", release, history, company: [] });
  const wanted = [...(await definitionsOf(helmsman, release)), ...objects];
  for (const { release: _, ...entry } of await droppedBy(target, release, history.latest, wanted)) {
    target.checkpoint();
    await guard.delete({ entry });
  }
}
