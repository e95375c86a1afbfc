import type { StringMap } from "../../api/object.ts";

/** In a worker, the files that it holds for its jobs. The main thread decides what comes and goes. */
export const sharedFiles = new Map<string, StringMap>();
