/** Git sources against a real repository. No cluster is needed to tell what a URL comes to. */
import { expect, test } from "vitest";
import { selectFiles } from "../../../src/render/selection.ts";
import { systemClock } from "../../../src/runtime/clock.ts";
import { Downloader } from "../../../src/source/download.ts";
import { GitSources } from "../../../src/source/git.ts";
import { parseGitAddress, repositoryNameOf } from "../../../src/source/git/address.ts";
import { unpack } from "../../../src/source/tree.ts";
import { cleanUp } from "../../support/cleanup.ts";
import { newKey, startGitServer } from "../../support/git-server.ts";

const map = (name, version = "1") => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { version } });

function reader() {
  const stop = new AbortController();
  cleanUp(() => stop.abort());
  let data;
  const secrets = {
    onChange: () => {},
    read: async (metadata) => ({ metadata, type: "addons.projectsveltos.io/cluster-profile", data }),
  };
  const limits = { timeoutMs: 30_000, signal: stop.signal };
  const sources = new GitSources({
    ...limits,
    downloader: new Downloader(limits),
    secrets,
    selectFiles,
    clock: systemClock,
  });
  const read = (url, { keys, confined, ...git } = {}) => {
    data =
      keys &&
      Object.fromEntries(Object.entries(keys).map(([key, text]) => [key, Buffer.from(text).toString("base64")]));
    sources.expectNews();
    const secret = keys && { namespace: "fleet", name: "login" };
    return sources.read({ kind: "URL", url, secret, confined, git: { use: "manifests", ...git } }, { live: true });
  };
  return { read, names: async (...args) => [...(await unpack(await read(...args), "")).keys()] };
}

test.each([
  ["git+https://h/o/r.git//a/b?ref=v1.0.0+x", { remote: "https://h/o/r.git", folder: "a/b", ref: "v1.0.0+x" }],
  ["git+ssh://git@h:2222/r.git?ref=>=1.0 <2", { remote: "ssh://git@h:2222/r.git", folder: "", ref: ">=1.0 <2" }],
  ["git+http://h/r/", { remote: "http://h/r", folder: "" }],
])("%s is read", (url, expected) => expect(parseGitAddress(url)).toEqual(expected));

test.each([
  ["git+file:///etc", "is not like"],
  ["git+ext://sh/-c", "is not like"],
  ["git+ssh://git@github.com:org/r.git", "a slash, not a colon"],
  ["git+ssh://-oProxyCommand=x/r.git", "SSH cannot take"],
  ["git+ssh://a%0AProxyCommand@h/r.git", "SSH cannot take"],
  ["git+https://h/r.git//../x", "leads outside"],
  ["git+https://h/r.git?branch=main", "one parameter"],
])("%s is refused", (url, message) => expect(() => parseGitAddress(url)).toThrow(message));

test("a repository has one name under all of its addresses", () => {
  const addresses = [
    "https://u:p@Example.com/org/r.git",
    "git@example.com:org/r",
    "ssh://git@example.com:22/org/r.git/",
  ];
  expect(new Set(addresses.map(repositoryNameOf))).toEqual(new Set(["example.com/org/r"]));
});

test("a ref is a branch, a tag, a commit or a range, and one that has vanished is an error", async () => {
  const server = await startGitServer();
  const { read } = reader();
  const commits = [];
  for (const version of ["1.0.0", "1.10.0", "2.0.0"]) {
    commits.push(await server.push({ "a.yaml": map("a", version) }, `Release ${version} ✓`));
    await server.git("tag", "--annotate", "--message=tag", `v${version}`);
  }
  await server.git("branch", "1.0", commits[0]);
  await server.publish();
  const originAt = async (ref) => (await read(server.url(ref && `?ref=${ref}`))).origin;

  expect(await originAt("")).toEqual({ commit: commits[2], author: "Release Bot", subject: "Release 2.0.0 ✓" });
  expect(await originAt("^1.0")).toMatchObject({ commit: commits[1], tag: "v1.10.0" });
  for (const ref of ["1.0", "v1.0.0", commits[0]]) expect((await originAt(ref)).commit).toBe(commits[0]);

  await server.git("branch", "-D", "1.0");
  await server.publish();
  await expect(originAt("1.0")).rejects.toThrow('has no branch or tag "1.0"');
  await expect(originAt("--upload-pack=touch")).rejects.toThrow("has no ");
  await expect(originAt("f".repeat(40))).rejects.toThrow("does not have that commit");
});

test("only the files that a reference uses count, and a manifest that is broken is not passed over", async () => {
  const server = await startGitServer();
  const { read, names } = reader();
  await server.push({
    "web/a.yaml": map("a"),
    "web/deep/b.json": JSON.stringify(map("b")),
    "web/windows.yml": Buffer.from(`\ufeff${JSON.stringify(map("c"))}\r\n`, "utf16le"),
    "web/linked.yaml": { link: "../base/map.yaml" },
    "web/typo.yaml": "apiVersion: v1\nkidn: ConfigMap\nmetadata: {name: d}",
    "web/broken.yaml": "a: [",
    "web/README.md": "kind: words",
    "web/values.yaml": "kind: DaemonSet\nreplicas: 2",
    "web/package.json": "{}",
    "web/.github/ci.yaml": map("hidden"),
    "web/kustomization.yaml": {
      apiVersion: "kustomize.config.k8s.io/v1beta1",
      kind: "Kustomization",
      resources: ["../base"],
    },
    "web/chart/Chart.yaml": {
      name: "web",
      version: "1.2.3",
      dependencies: [{ name: "lib", repository: "file://../../lib" }],
    },
    "web/chart/templates/a.yaml": map("templated"),
    "lib/Chart.yaml": { name: "lib", version: "1.0.0" },
    "base/kustomization.yaml": { resources: ["map.yaml"] },
    "base/map.yaml": map("base"),
    "other/lost.yaml": { link: "/etc/passwd" },
  });
  const web = server.url("//web");

  expect(await names(web)).toEqual(
    ["a.yaml", "broken.yaml", "deep/b.json", "linked.yaml", "typo.yaml", "windows.yml"].map((name) => `web/${name}`),
  );
  expect(await names(web, { path: "deep" })).toEqual(["web/deep/b.json"]);
  expect(await names(web, { use: "kustomization" })).toEqual([
    "base/kustomization.yaml",
    "base/map.yaml",
    "web/kustomization.yaml",
  ]);
  expect(await names(web, { use: "chart", path: "chart" })).toEqual([
    "lib/Chart.yaml",
    "web/chart/Chart.yaml",
    "web/chart/templates/a.yaml",
  ]);
  await expect(read(server.url("//other"))).rejects.toThrow('"other/lost.yaml" is a link to nothing');
  await expect(read(server.url("//gone"))).rejects.toThrow('has nothing at "gone"');
  await expect(read(server.url("//lib"))).rejects.toThrow("holds no manifest");
  expect(server.state.fetches).toBe(1);

  const { digest } = await read(web);
  await server.push({ "web/README.md": "new", "elsewhere.yaml": map("e") });
  expect((await read(web)).digest).toBe(digest);
});

test("HTTP takes a password or a token, follows a rename, and keeps a Profile from private addresses", async () => {
  const server = await startGitServer({ password: "hush" });
  const { read, names } = reader();
  await server.push({ "a.yaml": map("a") });

  expect(await names(server.url(), { keys: { username: "bot", password: "hush\n" } })).toEqual(["a.yaml"]);
  expect(await names(server.url().replace("fleet", "moved"), { keys: { token: "hush" } })).toEqual(["a.yaml"]);
  await expect(read(server.url())).rejects.toThrow("answered HTTP 401; check the credentials");
  await expect(read(server.url(), { keys: { token: "hush" }, confined: true })).rejects.toThrow("loopback");
  await expect(read(server.sshUrl(), { keys: server.sshLogin, confined: true })).rejects.toThrow("loopback");
});

test("SSH always checks the host's key, and takes a key as an editor on Windows saves it", async () => {
  const server = await startGitServer();
  const { read, names } = reader();
  await server.push({ "a.yaml": map("a") });
  const { identity, known_hosts } = server.sshLogin;
  const withKeys = (keys) => read(server.sshUrl(), { keys });

  expect(
    await names(server.sshUrl(), {
      keys: { known_hosts, identity: `\ufeff${identity.trim().replaceAll("\n", "\r\n")}` },
    }),
  ).toEqual(["a.yaml"]);
  await expect(withKeys({ identity })).rejects.toThrow("must have the keys identity and known_hosts");
  await expect(withKeys({ identity, known_hosts: `${known_hosts.split(" ")[0]} ${newKey().public}` })).rejects.toThrow(
    "its host key is not",
  );
  await expect(withKeys({ known_hosts, identity: newKey().private })).rejects.toThrow("refuses the Secret's identity");
});
