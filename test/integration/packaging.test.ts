import { execFile, spawn } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { chmod, copyFile, cp, mkdir, mkdtemp, rename, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { loadAll } from "js-yaml";
import { extract } from "tar";
import { expect, onTestFinished, test } from "vitest";
import { startContentServer } from "../support/content-server.ts";
import { startFleet } from "../support/fleet.ts";
import { kubectl } from "../support/kubectl.ts";
import { contentTools, management } from "../support/planes.ts";
import { chart } from "./helm/stage.ts";

const run = promisify(execFile);
const root = fileURLToPath(new URL("../..", import.meta.url));
const read = (path) => readFileSync(join(root, path), "utf8");
const finalStage = read("Dockerfile")
  .split(/^FROM /m)
  .at(-1);

/** From a copy without dist/, so that the package builds itself as it does when installed from Git. */
async function pack(directory) {
  const copy = join(directory, "checkout");
  const generated = ["node_modules", "dist", ".git"].map((name) => join(root, name));
  await cp(root, copy, { recursive: true, filter: (path) => !generated.includes(path) });
  await symlink(join(root, "node_modules"), join(copy, "node_modules"));
  const args = ["pack", "--offline", "--silent", `--cache=${join(directory, "cache")}`];
  const { stdout } = await run("npm", args, { cwd: copy });
  await extract({ file: join(copy, stdout.trim()), cwd: directory });
  return join(directory, "package");
}

/** What the Dockerfile's last stage copies, taken from the package and the lock file's production dependencies. */
async function layOutImage(unpacked, image) {
  await Promise.all(["app", "bin"].map((name) => mkdir(join(image, name), { recursive: true })));
  const production = Object.entries(JSON.parse(read("package-lock.json")).packages)
    .filter(([path, { dev }]) => path.split("node_modules/").length === 2 && !dev && existsSync(join(root, path)))
    .map(([path]) => path);
  const filter = (path) => !/\.(map|d\.[cm]?ts)$/.test(path);
  await Promise.all(production.map((path) => cp(join(root, path), join(unpacked, path), { recursive: true, filter })));

  const tools = await contentTools();
  for (const [, stage, paths] of finalStage.matchAll(/^COPY (?:--from=(\w+) )?(.+) \S+$/gm)) {
    for (const name of paths.split(" ").map((path) => path.split("/").at(-1))) {
      if (stage === "tools") await copyFile(tools[name], join(image, "bin", name));
      else if (stage !== "roots") await rename(join(unpacked, name), join(image, "app", name));
    }
  }
  await run("chmod", ["-R", "a+rX,a-w", image]);
}

test("the package is lean, and the image's files deploy a patched chart and run Lua, read-only and not as root", async () => {
  const directory = await mkdtemp(join(tmpdir(), "fleetwright-image-"));
  onTestFinished(async () => {
    await run("chmod", ["-R", "u+w", directory]);
    await rm(directory, { recursive: true });
  });
  const [unpacked, fleet, server] = await Promise.all([
    pack(directory),
    startFleet({ clusters: { oslo: {} }, start: false }),
    startContentServer(),
  ]);
  expect(readdirSync(unpacked).sort()).toEqual(["LICENSE", "README.md", "config", "crds", "dist", "package.json"]);
  const { bin, license } = JSON.parse(readFileSync(join(unpacked, "package.json"), "utf8"));
  expect([Object.keys(bin), license]).toEqual([["fleetwright", "kubectl-fleetwright"], "Apache-2.0"]);
  for (const path of Object.values(bin)) expect(readFileSync(join(unpacked, path), "utf8")).toMatch(/^#!.* node\n/);

  const [image, scratch, kubeconfig] = ["image", "tmp", "kubeconfig"].map((name) => join(directory, name));
  await layOutImage(unpacked, image);
  await mkdir(scratch);
  await writeFile(kubeconfig, fleet.proxy.kubeconfig(fleet.management.token));
  await Promise.all([chmod(directory, 0o755), chmod(scratch, 0o777), chmod(kubeconfig, 0o444)]);

  const [, uid, gid] = /^USER (\d+):(\d+)$/m.exec(finalStage).map(Number);
  const [, main] = JSON.parse(/^ENTRYPOINT (.+)$/m.exec(finalStage)[1]);
  const flags = [`--kubeconfig=${kubeconfig}`, "--health-addr=0", "--diagnostics-address=0", "--no-leader-elect"];
  const child = spawn(process.execPath, [join(image, main), "controller", ...flags], {
    ...(process.getuid() === 0 && { uid, gid }),
    cwd: join(image, "app"),
    env: { PATH: join(image, "bin"), HOME: image, TMPDIR: scratch, NODE_ENV: "production" },
  });
  const closed = once(child, "close");
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await closed;
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));

  server.addChart(chart());
  const release = { chartVersion: "1.0.0", releaseName: "web", releaseNamespace: fleet.target };
  const patch = "- {op: replace, path: /data/colour, value: patched}";
  const script = 'function evaluate() return { healthy = obj.data.colour == "patched" } end';
  const kind = { group: "", version: "v1", kind: "ConfigMap", namespace: fleet.target };
  await fleet.applyProfile("web", {
    helmCharts: [{ repositoryURL: server.url, repositoryName: "local", chartName: "local/web", ...release }],
    patches: [{ target: { kind: "ConfigMap" }, patch }],
    validateHealths: [{ name: "colour", featureID: "Helm", ...kind, script }],
  });
  await Promise.race([fleet.ready("web"), closed.then(() => expect.fail(`the controller ended:\n${output}`))]);

  expect((await fleet.cluster("oslo").get("ConfigMap", "web")).data.colour).toBe("patched");
  child.kill("SIGTERM");
  expect(await closed, output).toEqual([0, null]);
  expect(readdirSync(scratch)).toEqual([]);
});

test("the image has the public root certificates where Helm looks for them", async () => {
  const [, command, file] = /AS roots\nRUN node (.+) > (\S+)$/m.exec(read("Dockerfile"));
  const [, directory] = new RegExp(`^COPY --from=roots ${file} (\\S+)$`, "m").exec(finalStage);

  const { stdout } = await run("sh", ["-c", `"$0" ${command}`, process.execPath]);

  expect(join(directory, file)).toBe("/etc/ssl/certs/ca-certificates.crt");
  const subjects = stdout
    .match(/^-----BEGIN[^]+?END CERTIFICATE-----$/gm)
    .map((pem) => new X509Certificate(pem).subject);
  expect(subjects).toContainEqual(expect.stringContaining("ISRG Root X1"));
});

test("the install's pod passes the restricted Pod Security level, and its budget always lets one go", async () => {
  const { server, namespace } = await management();
  const manifests = loadAll(await kubectl(server, ["kustomize", join(root, "config")]));
  const [deployment, budget] = ["Deployment", "PodDisruptionBudget"].map((kind) =>
    manifests.find((each) => each.kind === kind),
  );
  const admit = (manifest) =>
    kubectl(server, ["create", "--dry-run=server", "--warnings-as-errors", "--filename=-"], JSON.stringify(manifest));
  const { spec, metadata } = deployment.spec.template;
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { namespace, name: "fleetwright" }, spec };

  for (const manifest of [deployment, budget, pod]) expect(await admit(manifest)).toContain("server dry run");
  await expect(admit({ ...pod, spec: { ...spec, securityContext: {} } })).rejects.toThrow(/PodSecurity "restricted/);
  expect(spec.containers[0].securityContext.readOnlyRootFilesystem).toBe(true);
  expect(budget.spec).toMatchObject({ maxUnavailable: 1, selector: { matchLabels: metadata.labels } });
});

test("the NetworkPolicy for Flux is valid, and admits the controller's pod to the artifacts' port", async () => {
  const { server } = await management();
  const build = async (path) => loadAll(await kubectl(server, ["kustomize", join(root, path)]));
  const [[policy], manifests] = await Promise.all([build("config/overlays/flux"), build("config")]);
  const { metadata, spec } = manifests.find(({ kind }) => kind === "Deployment");
  const elsewhere = JSON.stringify({ ...policy, metadata: { ...policy.metadata, namespace: "default" } });

  expect(await kubectl(server, ["create", "--dry-run=server", "--filename=-"], elsewhere)).toContain("server dry run");
  expect(policy.spec.ingress[0].ports).toEqual([{ protocol: "TCP", port: 9090 }]);
  expect(policy.spec.ingress[0].from).toContainEqual({
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": metadata.namespace } },
    podSelector: { matchLabels: spec.template.metadata.labels },
  });
});
