/** Makes a source of the files that one reference uses in a commit. */
import { digestOf } from "../api/digest.ts";
import { renderPool } from "../runtime/pool/pool.ts";
import { moduleUrl } from "../runtime/pool/thread.ts";
import type { GitOptions } from "../source/git.ts";
import { blobSource } from "../source/source.ts";
import type * as SelectionJobs from "./selection/jobs.ts";

const inWorker = renderPool.jobsOf<typeof SelectionJobs>(moduleUrl("./selection/jobs", import.meta.url));

export const selectFiles: GitOptions["selectFiles"] = async ({ files, unreadable, origin }, folder, use, subject) => {
  const { blob, root, chart } = await inWorker("select", [{ files, unreadable }, folder, use, subject], { subject });
  const source = blobSource(blob);
  return { ...source, digest: digestOf([source.digest, root]), root, origin: { ...origin, chart } };
};
