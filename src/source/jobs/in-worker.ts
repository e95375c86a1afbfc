/** Unpacking and parsing what was downloaded. Each is a module of its own, so a worker loads only what it is asked for. */
import { renderPool } from "../../runtime/pool/pool.ts";
import { moduleUrl } from "../../runtime/pool/thread.ts";
import type * as IndexJobs from "../charts/index-file.ts";
import type * as ChartJobs from "../charts/package.ts";
import type * as ArchiveJobs from "./archives.ts";

export const inWorker = renderPool.jobsOf<typeof ArchiveJobs>(moduleUrl("./archives", import.meta.url));
export const inChartWorker = renderPool.jobsOf<typeof ChartJobs>(moduleUrl("../charts/package", import.meta.url));
export const inIndexWorker = renderPool.jobsOf<typeof IndexJobs>(moduleUrl("../charts/index-file", import.meta.url));
