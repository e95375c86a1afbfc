import { expect, test } from "vitest";
import { Listeners } from "../../../src/runtime/listeners.ts";
import { packagePath, readKustomization } from "../../../src/sandbox/shipped.ts";
import { Downloader } from "../../../src/source/download.ts";
import { FluxSources } from "../../../src/source/flux.ts";
import { startContentServer } from "../../support/content-server.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { failure } from "./fixtures.ts";

function download(url: string, timeoutMs = 20_000) {
  const objects = { changes: new Listeners(), read: async () => ({ metadata: {}, status: { artifact: { url } } }) };
  const flux = new FluxSources(new Downloader({ timeoutMs }), objects, new ManualClock());
  return failure(flux.read({ kind: "GitRepository", namespace: "flux-system", name: "fleet" }, {}));
}

test("a download from Flux that gets no answer names the shipped NetworkPolicy, and one that gets a 404 does not", async () => {
  const server = await startContentServer();
  const [policy] = await readKustomization(packagePath("config/overlays/flux"));
  const advice = `NetworkPolicy ${policy.metadata.name} in config/overlays/flux`;

  expect(await download(`${server.url}/gone`)).toMatch(/answered HTTP 404$/);
  expect(await download(server.put("/reset", ({ socket }) => socket.destroy()))).toContain(advice);
  server.hang();
  expect(await download(`${server.url}/dropped`, 50)).toContain(advice);
});
