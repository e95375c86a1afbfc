import type { Release } from "../../revision/revision.ts";
import type { Hold } from "../health/hold.ts";
import { firstUnready } from "../health/workloads.ts";
import type { Target } from "../target.ts";
import { problemOf } from "./helm.ts";
import { releaseObjects } from "./objects.ts";
import { describeRelease, readHistory } from "./records.ts";

/** Goes by the objects in each release's latest record, which leaves out hooks. */
export async function firstUnreadyRelease(target: Target, releases: readonly Release[]): Promise<Hold | undefined> {
  for (const release of releases.filter(({ action }) => action === "Install")) {
    const hold = await holdOf(target, release).catch((error: unknown) => ({
      message: problemOf(error, release).message,
    }));
    if (hold) return hold;
  }
  return undefined;
}

async function holdOf(target: Target, release: Release): Promise<Hold | undefined> {
  const location = describeRelease(release);
  const history = await readHistory(target.client, release);
  const { latest } = history;
  if (latest?.status !== "deployed") return { message: `${location} is ${latest?.status ?? "missing"}` };
  const hold = await firstUnready(target, releaseObjects(release, history));
  return hold && { ...hold, message: `${location}: ${hold.message}` };
}
