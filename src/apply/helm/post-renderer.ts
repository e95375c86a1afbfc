/** Helm takes a post-renderer only as a plugin. Ours is a relay, so that patches are applied in this process. */
import { once } from "node:events";
import { mkdir, writeFile } from "node:fs/promises";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { ReconcileError } from "../../api/failure.ts";
import { groupVersionKindOf, type Manifest } from "../../api/object.ts";
import type { WantedRelease } from "../../revision/revision.ts";
import { excludedPaths, withLiveValues } from "../exclusions.ts";
import type { Target } from "../target.ts";
import { isHook } from "./objects.ts";
import { type Change, patchObjects, rewriteObjects } from "./output.ts";
import { describeRelease } from "./records.ts";

export const POST_RENDERER = "patches";
const SOCKET = "relay";
const MAX_RENDERED_BYTES = 64 * 2 ** 20;

/** Text, so that it needs no build step. An empty answer is a failure, lest Helm deploy nothing in good faith. */
const RELAY = `
const socket = require("node:net").connect(${JSON.stringify(SOCKET)});
process.exitCode = 1;
process.stdin.pipe(socket).on("end", () => socket.bytesRead > 0 && (process.exitCode = 0)).pipe(process.stdout);
`;

/** Each object is patched by itself, so `separate` and `combined` come to the same. */
export async function patchRendered(text: string, release: WantedRelease): Promise<string> {
  if (!release.patches?.length) return text;
  const sparesHooks = release.options?.postRenderStrategy === "nohooks";
  return patchObjects(text, `the output of ${describeRelease(release)}`, release.patches, sparesHooks);
}

/** Rewrites the objects in what a chart rendered. One that comes back equal keeps its text, and undefined drops it. */
export function mapRendered(text: string, release: WantedRelease, change: Change): Promise<string> {
  return rewriteObjects(text, `the output of ${describeRelease(release)}`, change);
}

type Render = (text: string) => string | Promise<string>;

/** Serves a Helm that `work` runs in `directory`, with its plugins in `plugins`. What `render` throws is rethrown. */
export async function withPostRenderer<R>(
  {
    directory,
    plugins,
    release,
  }: { readonly directory: string; readonly plugins: string; readonly release: WantedRelease },
  render: Render,
  work: () => Promise<R>,
): Promise<R> {
  const plugin = {
    apiVersion: "v1",
    type: "postrenderer/v1",
    name: POST_RENDERER,
    version: "1.0.0",
    runtime: "subprocess",
    // Helm splits the command at spaces before it expands variables, and the path may have some.
    runtimeConfig: { platformCommand: [{ command: "$NODE", args: ["$HELM_PLUGIN_DIR/relay.cjs"] }] },
  };
  await mkdir(join(plugins, POST_RENDERER), { recursive: true });
  await writeFile(join(plugins, POST_RENDERER, "plugin.yaml"), JSON.stringify(plugin));
  await writeFile(join(plugins, POST_RENDERER, "relay.cjs"), RELAY);

  const origin = `the output of ${describeRelease(release)}`;
  const failures: unknown[] = [];
  const server = createServer({ allowHalfOpen: true }, (socket) => respond(socket, origin, render, failures));
  await once(server.listen(join(directory, SOCKET)), "listening");
  try {
    const result = await work();
    if (failures.length > 0) throw failures[0];
    return result;
  } finally {
    server.close();
  }
}

function respond(socket: Socket, origin: string, render: Render, failures: unknown[]): void {
  const chunks: Buffer[] = [];
  // Whatever breaks the relay makes Helm fail, and that is reported.
  socket.on("error", () => {});
  socket.on("data", (chunk: Buffer) => {
    if (socket.bytesRead <= MAX_RENDERED_BYTES) return void chunks.push(chunk);
    failures.push(new ReconcileError("TooLarge", `${origin} is over the limit of ${MAX_RENDERED_BYTES / 2 ** 20} MiB`));
    socket.destroy();
  });
  const reply = async (): Promise<void> => {
    try {
      socket.end(await render(Buffer.concat(chunks).toString()));
    } catch (error) {
      failures.push(error);
      socket.end();
    }
  };
  socket.on("end", () => void reply());
}

/** An object that a chart rendered for an upgrade, with the live values of its excluded fields. */
export async function withLiveExclusions(target: Target, namespace: string, object: Manifest): Promise<Manifest> {
  const { client, discovery, exclusions = [] } = target;
  const { metadata } = object;
  const placed = { ...object, metadata: { ...metadata, namespace: metadata.namespace || namespace } };
  const paths = excludedPaths(exclusions, placed);
  // A hook is created afresh each time.
  if (paths.length === 0 || isHook(object)) return object;
  const type = await discovery.resolve(groupVersionKindOf(object));
  const live = type && (await client.find(type, placed.metadata));
  return live ? withLiveValues(object, live, paths) : object;
}
