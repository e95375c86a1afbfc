import { mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { inspect } from "node:util";
import yaml from "js-yaml";
import { describe, expect, onTestFinished, test } from "vitest";
import { type Endpoint, KubeconfigError, parseKubeconfig } from "../../../src/kube/kubeconfig.ts";
import { loadKubeconfig } from "../../../src/kube/local-kubeconfig.ts";

const pem = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
const pemData = Buffer.from(pem).toString("base64");

function config(user: object = { token: "s3cret" }, cluster: object = {}) {
  return {
    "current-context": "main",
    contexts: [{ name: "main", context: { cluster: "c", user: "u", namespace: "team" } }],
    clusters: [{ name: "c", cluster: { server: "https://cluster.example:6443", ...cluster } }],
    users: [{ name: "u", user }],
  };
}

const parse = (text: string) => parseKubeconfig(text, { trusted: false });
const headersOf = async ({ login }: Endpoint) => (await login.credentials()).headers;

async function directoryWith(files: Record<string, string | Buffer>) {
  const directory = await mkdtemp(join(tmpdir(), "kubeconfig-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(directory, name)), { recursive: true });
    await writeFile(join(directory, name), text);
  }
  return directory;
}

describe("a kubeconfig from a Secret", () => {
  test.each([
    ["as YAML", yaml.dump(config())],
    ["as JSON", JSON.stringify(config(), null, "\t")],
    ["with a BOM and CRLF", `\uFEFF${yaml.dump(config()).replaceAll("\n", "\r\n")}`],
    ["between document markers", `---\n${yaml.dump(config())}---\n`],
    ["with one context and no current-context", yaml.dump({ ...config(), "current-context": "" })],
    ["with unset fields written out", yaml.dump(config({ token: "s3cret\n", exec: null, tokenFile: "" }))],
    ["with a numeric context name", yaml.dump(config()).replaceAll("main", "007")],
  ])("is read %s", async (_how, text) => {
    const endpoint = await parse(text);

    expect(endpoint).toMatchObject({ server: "https://cluster.example:6443", namespace: "team" });
    expect(await headersOf(endpoint)).toEqual({ authorization: "Bearer s3cret" });
    expect(inspect(endpoint, { depth: null })).not.toContain("s3cret");
  });

  test("keeps its path prefix, TLS settings and proxy", async () => {
    const cluster = {
      server: "https://gateway.example/k8s/c-1/",
      "certificate-authority-data": pemData,
      "insecure-skip-tls-verify": false,
      "tls-server-name": "kubernetes",
      "proxy-url": "socks5://proxy.example:1080",
    };

    const endpoint = await parse(
      yaml.dump(config({ "client-certificate-data": pemData, "client-key-data": pemData }, cluster)),
    );

    expect(endpoint).toMatchObject({
      server: "https://gateway.example/k8s/c-1",
      ca: pem,
      insecureSkipTlsVerify: false,
      tlsServerName: "kubernetes",
      proxyUrl: "socks5://proxy.example:1080",
    });
    expect(await endpoint.login.credentials()).toEqual({ cert: pem, key: pem, headers: {} });
  });

  const proxy = "http://proxy.example:3128/";

  test.each([
    [{}, {}, proxy],
    [{}, { HTTPS_PROXY: "", https_proxy: "socks5h://proxy.example:1080" }, "socks5://proxy.example:1080"],
    [{ "proxy-url": "http://own.example" }, { NO_PROXY: "*" }, "http://own.example/"],
    [{}, { NO_PROXY: "other,.example" }, undefined],
    [{ server: "https://10.1.2.3:6443" }, { no_proxy: "10.0.0.0/8" }, undefined],
    [{ server: "https://127.0.0.1:6443" }, {}, undefined],
    [{ server: "https://10.96.0.1" }, { KUBERNETES_SERVICE_HOST: "10.96.0.1" }, undefined],
    [{ server: "https://kubernetes.default.svc" }, { KUBERNETES_SERVICE_HOST: "10.96.0.1" }, undefined],
    [{}, { KUBERNETES_SERVICE_HOST: "10.96.0.1" }, proxy],
  ])("with HTTPS_PROXY set, the cluster %j and the variables %j, has the proxy %s", async (cluster, more, expected) => {
    const options = { trusted: false, env: { HTTPS_PROXY: proxy, ...more } };

    expect((await parseKubeconfig(yaml.dump(config({}, cluster)), options)).proxyUrl).toBe(expected);
  });

  test("can log in with a password and impersonate", async () => {
    const user = { username: "a", password: "b", as: "ops", "as-groups": ["x", "y"], "as-user-extra": { k: ["v"] } };

    expect(await headersOf(await parse(yaml.dump(config(user))))).toEqual({
      authorization: "Basic YTpi",
      "impersonate-user": "ops",
      "impersonate-group": ["x", "y"],
      "impersonate-extra-k": ["v"],
    });
  });

  test("may use exec in a context that is not selected", async () => {
    const users = [...config().users, { name: "other", user: { exec: { command: "login" } } }];

    await expect(parse(yaml.dump({ ...config(), users }))).resolves.toBeDefined();
  });

  test.each([
    ["uses exec,", config({ exec: { command: "s3cret" } })],
    ["uses auth-provider,", config({ "auth-provider": { name: "s3cret" } })],
    ["uses tokenFile,", config({ tokenFile: "s3cret" })],
    ["uses client-certificate,", config({ "client-certificate": "s3cret" })],
    ["uses client-key,", config({ "client-key": "s3cret" })],
    ["uses certificate-authority,", config({}, { "certificate-authority": "s3cret" })],
    ["not valid YAML (line 2)", "users:\n- token: *s3cret\n"],
    ["base64-encoded twice", "s3cret"],
    ["has no contexts", ""],
    ["top level is missing or has the wrong type", "- s3cret"],
    ["user.token is missing or has the wrong type", config({ token: ["s3cret"] })],
    ["has a line break", config({ token: "s3cret\ns3cret" })],
    ["server must be a URL that starts with https://", config({}, { server: "ftp://s3cret" })],
    ["proxy-url must be a URL", config({}, { "proxy-url": "s3cret" })],
    ["certificate-authority-data is not base64-encoded PEM", config({}, { "certificate-authority-data": "s3cret" })],
    ["no client key", config({ "client-certificate-data": pemData })],
    ["current-context names a context that it does not define", { ...config(), "current-context": "s3cret" }],
    ["names a cluster that it does not define", { ...config(), clusters: null }],
    ["names a user that it does not define", { ...config(), users: [] }],
    ["several contexts and no current-context", { contexts: [{ name: "a" }, { name: "b" }] }],
  ])("is refused, without being quoted, with: %s", async (reason, input) => {
    const error = await parse(typeof input === "string" ? input : yaml.dump(input)).catch((thrown) => thrown);

    expect(error).toBeInstanceOf(KubeconfigError);
    expect(error.message).toContain(reason);
    expect(inspect(error)).not.toContain("s3cret");
  });

  test("runs its credential plugin when trusted, and again only after a 401", async () => {
    const script = `console.log(JSON.stringify({ status: { token: "pid-" + process.pid, expirationTimestamp: "2999-01-01T00:00:00Z" } }))`;
    const text = yaml.dump(config({ exec: { command: process.execPath, args: ["-e", script] } }));
    const endpoint = await parseKubeconfig(text, { trusted: true });

    const first = await headersOf(endpoint);
    expect(first.authorization).toMatch(/^Bearer pid-\d+$/);
    expect(await headersOf(endpoint)).toEqual(first);
    endpoint.login.invalidate();
    expect(await headersOf(endpoint)).not.toEqual(first);
  });
});

describe("the controller's own credentials", () => {
  test("merge a KUBECONFIG list, with each file's paths relative to that file", async () => {
    const { users, ...rest } = config({ tokenFile: "token" }, { "certificate-authority": "ca.crt" });
    const directory = await directoryWith({
      "a/config": yaml.dump(rest),
      "a/ca.crt": pem,
      "b/config": yaml.dump({ ...config({}, { server: "https://shadowed.example" }), users }),
      "b/token": "from-b\n",
    });
    const KUBECONFIG = ["missing", "a/config", "b/config"].map((path) => join(directory, path)).join(delimiter);

    const endpoint = await loadKubeconfig({ env: { KUBECONFIG, KUBERNETES_SERVICE_HOST: "pod.example" } });

    expect(endpoint).toMatchObject({ server: "https://cluster.example:6443", ca: pem });
    expect(await headersOf(endpoint)).toEqual({ authorization: "Bearer from-b" });
  });

  test("come from the pod's ServiceAccount, and follow its token as it rotates", async () => {
    const mount = "var/run/secrets/kubernetes.io/serviceaccount";
    const root = await directoryWith({
      [`${mount}/token`]: "old",
      [`${mount}/ca.crt`]: pem,
      [`${mount}/namespace`]: "fleet",
    });
    const env = { KUBERNETES_SERVICE_HOST: "2001:db8::1", KUBERNETES_SERVICE_PORT: "8080", HOME: root };
    const endpoint = await loadKubeconfig({ env, root });
    expect(await headersOf(endpoint)).toEqual({ authorization: "Bearer old" });

    await writeFile(join(root, mount, "token"), "new");
    endpoint.login.invalidate();

    expect(endpoint).toMatchObject({ server: "https://[2001:db8::1]:8080", namespace: "fleet", ca: pem });
    expect(await headersOf(endpoint)).toEqual({ authorization: "Bearer new" });
  });

  test("come from the pod only when no kubeconfig or context is chosen", async () => {
    const mount = "var/run/secrets/kubernetes.io/serviceaccount";
    const root = await directoryWith({
      [`${mount}/token`]: "pod",
      [`${mount}/ca.crt`]: pem,
      "chosen/.kube/config": yaml.dump(config()),
      "unchosen/.kube/config": yaml.dump({ ...config(), "current-context": "" }),
      "empty/.kube/config": "",
    });
    const find = async (home, options = {}, more = {}) => {
      const env = { KUBERNETES_SERVICE_HOST: "pod.example", HOME: join(root, home), ...more };
      const { server, isInCluster = false } = await loadKubeconfig({ env, root, ...options });
      return [server, isInCluster];
    };
    const [named, own] = [
      ["https://cluster.example:6443", false],
      ["https://pod.example", true],
    ];

    expect([await find("chosen"), await find("unchosen", { context: "main" })]).toEqual([named, named]);
    expect([await find("none"), await find("empty"), await find("unchosen")]).toEqual([own, own, own]);
    await expect(find("chosen", { context: "prod" })).rejects.toThrow('no context "prod"');
    await expect(find("none", { context: "prod" })).rejects.toThrow("there is no kubeconfig at");
    await expect(find("none", { context: "" })).rejects.toThrow("there is no kubeconfig at");
    await expect(find("none", {}, { KUBECONFIG: join(root, "typo") })).rejects.toThrow("there is no kubeconfig at");
  });

  async function load(content: string | Buffer, files = {}) {
    const path = join(await directoryWith({ config: content, ...files }), "config");
    return loadKubeconfig({ path, env: {} });
  }

  const marked = `\uFEFF${yaml.dump(config()).replaceAll("main", "zürich").replaceAll("\n", "\r\n")}`;

  test.each([
    ["as UTF-8 with a byte-order mark", marked],
    ["as UTF-16LE", Buffer.from(marked, "utf16le")],
    ["as UTF-16BE", Buffer.from(marked, "utf16le").swap16()],
    ["between document markers", `---\n${yaml.dump(config())}---\n`],
    ["with one context and no current-context", yaml.dump({ ...config(), "current-context": "" })],
    ["with a numeric context name", yaml.dump(config()).replaceAll("main", "007")],
    [
      "with an unfinished cluster beside the current one",
      yaml.dump({ ...config(), clusters: [{ name: "new" }, ...config().clusters] }),
    ],
  ])("are read from a file saved %s", async (_how, content) => {
    const endpoint = await load(content);

    expect(endpoint).toMatchObject({ server: "https://cluster.example:6443", namespace: "team" });
    expect(await headersOf(endpoint)).toEqual({ authorization: "Bearer s3cret" });
  });

  test.each([
    ["config: the kubeconfig is not valid YAML (line 2)", "users:\n- token: *s3cret\n"],
    ["config: line 2 is not valid UTF-8", Buffer.from("users:\n- name: s3cret-é\n", "latin1")],
    ["has no server", yaml.dump(config(undefined, { server: "" }))],
    ["names a user that it does not define", yaml.dump({ ...config(), users: [] })],
    ["gone: no such file", yaml.dump(config({ tokenFile: "gone" }))],
  ])("are refused, without being quoted, with: %s", async (reason, content) => {
    const error = await load(content).catch((thrown) => thrown);

    expect(error.message).toContain(reason);
    expect(inspect(error)).not.toContain("s3cret");
  });

  test("keep the proxy and the TLS settings", async () => {
    const cluster = {
      "insecure-skip-tls-verify": true,
      "tls-server-name": "kubernetes",
      "proxy-url": "socks5://proxy.example:1080",
    };
    const user = { "client-certificate": "tls.crt", "client-key-data": pemData };

    const endpoint = await load(yaml.dump(config(user, cluster)), { "tls.crt": pem });

    expect(endpoint).toMatchObject({
      insecureSkipTlsVerify: true,
      tlsServerName: "kubernetes",
      proxyUrl: "socks5://proxy.example:1080",
    });
    expect(await endpoint.login.credentials()).toEqual({ cert: pem, key: pem, headers: {} });
  });

  test("impersonate the user with its UID, groups and extras", async () => {
    const as = { as: "ops", "as-uid": "1", "as-groups": ["x", "y"], "as-user-extra": { k: ["v"] } };

    expect(await headersOf(await load(yaml.dump(config({ username: "a", password: "b", ...as }))))).toEqual({
      authorization: "Basic YTpi",
      "impersonate-user": "ops",
      "impersonate-uid": "1",
      "impersonate-group": ["x", "y"],
      "impersonate-extra-k": ["v"],
    });
  });

  test("follow a tokenFile as it rotates", async () => {
    const tokenFile = join(await directoryWith({ token: "old\n" }), "token");
    const endpoint = await load(yaml.dump(config({ tokenFile })));

    await writeFile(tokenFile, "new\n");
    endpoint.login.invalidate();

    expect(await headersOf(endpoint)).toEqual({ authorization: "Bearer new" });
  });

  test("come from a plugin that is named relative to the kubeconfig", async () => {
    const exec = { command: "./login", args: ["-e", `console.log('{"status":{"token":"issued"}}')`] };
    const directory = await directoryWith({ config: yaml.dump(config({ exec })) });
    await symlink(process.execPath, join(directory, "login"));

    const endpoint = await loadKubeconfig({ path: join(directory, "config"), env: {} });

    expect(await headersOf(endpoint)).toEqual({ authorization: "Bearer issued" });
  });

  test("fall back to ~/.kube/config, and say what to do when there is none", async () => {
    const HOME = await directoryWith({ ".kube/config": yaml.dump(config()) });

    await expect(loadKubeconfig({ env: { HOME } })).resolves.toMatchObject({ namespace: "team" });
    await expect(loadKubeconfig({ env: { HOME }, context: "other" })).rejects.toThrow('no context "other"');
    await expect(loadKubeconfig({ env: { HOME: join(HOME, "x") } })).rejects.toThrow("pass --kubeconfig");
    await expect(loadKubeconfig({ env: { HOME }, path: join(HOME, "typo") })).rejects.toThrow("typo: no such file");
  });
});
