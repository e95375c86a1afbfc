import { once } from "node:events";
import { mkdir, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Kustomize } from "../../../src/render/kustomize.ts";
import { runProcess, withScratch } from "../../../src/runtime/process.ts";
import { blobOf } from "../../support/content-server.ts";
import { contentTools } from "../../support/planes.ts";

async function build(files, request = {}) {
  const kustomize = new Kustomize((await contentTools()).kustomize);
  return kustomize.build({ digest: "d", origin: "ConfigMap shop/app", blob: blobOf(files), ...request });
}

/** What the binary does when nothing stands in its way. */
async function unconfined(files, path = ".") {
  const { kustomize } = await contentTools();
  return withScratch(async (cwd) => {
    for (const [name, text] of Object.entries(files)) {
      await mkdir(dirname(join(cwd, name)), { recursive: true });
      await writeFile(join(cwd, name), text);
    }
    const args = ["build", "--load-restrictor=LoadRestrictionsNone", path];
    return (await runProcess(kustomize, args, { cwd, timeoutMs: 120_000 })).stdout;
  });
}

const builtin = (kind, name) => `apiVersion: builtin\nkind: ${kind}\nmetadata: {name: ${name}}\n`;
const annotate = (value) =>
  `${builtin("AnnotationsTransformer", value)}annotations: {last: ${value}, ${value}: yes}
fieldSpecs: [{path: metadata/annotations, create: true}]`;
const overlay = `
resources: [../../base]
namespace: shop
images: [{name: app, newTag: "1.10"}]
configMapGenerator:
  - {name: settings, envs: [../../shared/env], files: [logo=icon@2x.png], literals: ["a=é😀\\u2028 # {{ .B }}"]}
patchesStrategicMerge:
  - |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, labels: {inline: on}}
transformers: [../../plugins, ${JSON.stringify(annotate("inline"))}]
`;
const archive = {
  "base/kustomization.yml": "resources: [web.yaml]",
  "base/web.yaml": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: &l {a: b}},
    spec: {template: {metadata: {labels: *l}, spec: {containers: [{name: app, image: app}]}}}}`,
  "shared/env": "MODE=live\n",
  "shared/scale.yaml": "- {op: add, path: /spec/replicas, value: 3}",
  "plugins/kustomization.yaml": "resources: [all.yaml]",
  "plugins/all.yaml": `${annotate("file")}\n---\n${builtin("PatchTransformer", "p")}path: ../../shared/scale.yaml
target: {kind: Deployment}`,
  "extra/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nnameSuffix: -extra",
  "overlays/live/icon@2x.png": "pixels",
  "overlays/live/kustomization.yaml": overlay,
  "unused/kustomization.yaml": "resources: [../../elsewhere]",
};

test("an overlay with bases, components, plugins and shared files builds exactly as it does by hand", async () => {
  const byHand = { ...archive, "overlays/live/kustomization.yaml": `${overlay}components: [../../extra]` };

  const built = await build(archive, { path: "./overlays/live/", components: ["../../extra"] });

  expect(built).toBe(await unconfined(byHand, "overlays/live"));
  expect(built).toMatch(/name: web-extra.*replicas: 3.*image: app:1\.10/s);
});

test("a failed build names its origin, the file and the cause, and no temporary path", async () => {
  const files = { ...archive, "base/web.yaml": "apiVersion: v1\nkind: ConfigMap" };

  const { reason, message } = await build(files, { path: "overlays/live" }).catch((error) => error);

  expect(reason).toBe("KustomizeFailed");
  expect(message).toMatch(/^ConfigMap shop\/app: kustomize build failed: .*web\.yaml.*missing metadata\.name/);
  expect(message).not.toMatch(/fleetwright-work|Warning/);
});

test("neither a file beside the archive nor a URL is read, though Kustomize alone reads both", async () => {
  const object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: outside}}";
  let requests = 0;
  const server = createServer((_request, response) => {
    requests++;
    response.end(object);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());

  await withScratch(async (directory) => {
    const file = join(directory, "outside.yaml");
    await writeFile(file, object);
    for (const reference of [file, `${"../".repeat(20)}${file}`, `http://127.0.0.1:${server.address().port}/o`]) {
      const files = { "kustomization.yaml": `resources: ["${reference}"]` };

      await expect(build(files)).rejects.toThrow(/resources\[0\] (leads outside|is remote)/);
      expect(requests).toBe(0);
      expect(await unconfined(files)).toContain("name: outside");
    }
  });
});
