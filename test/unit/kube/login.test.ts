import { copyFile, writeFile } from "node:fs/promises";
import { dump } from "js-yaml";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { KubeClient } from "../../../src/kube/client.ts";
import { parseKubeconfig } from "../../../src/kube/kubeconfig.ts";
import { loadKubeconfig } from "../../../src/kube/local-kubeconfig.ts";
import { startAuthority } from "../../support/certificates.ts";
import { cli } from "../../support/cli.ts";

const apiVersion = "client.authentication.k8s.io/v1";

function kubeconfig(user: object, cluster: object = {}) {
  return dump({
    contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
    clusters: [{ name: "a", cluster: { server: "https://cluster.test", ...cluster } }],
    users: [{ name: "a", user }],
  });
}

const shell = (script: string, more = {}) => ({ exec: { apiVersion, command: "sh", args: ["-c", script], ...more } });
const printing = (status: string) => `printf '{"status":{${status}}}'`;
/** Its token is what it was told, in base64. */
const telling = `printf '{"status":{"token":"%s"}}' "$(printf %s "$KUBERNETES_EXEC_INFO" | base64 | tr -d '\\n')"`;
const tokenOf = async ({ login }) => (await login.credentials()).headers.authorization.slice("Bearer ".length);
const toldTo = async (endpoint) => JSON.parse(atob(await tokenOf(endpoint)));
const parse = (user, operator?) => parseKubeconfig(kubeconfig(user), { trusted: true, operator });
const operator = (isTerminal, signal = new AbortController().signal) => ({ isTerminal, signal, err: { write() {} } });

function fakeTime() {
  vi.useFakeTimers({ toFake: ["Date", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
}

describe("a credential plugin", () => {
  test("is told of the cluster when it asks, with its settings in their own types", async () => {
    const { path, read } = await startAuthority();
    const config = { audience: "007", port: 8000, browser: false };
    const extensions = [{ name: "other" }, { name: "client.authentication.k8s.io/exec", extension: config }];
    const cluster = { "certificate-authority": path("root.crt"), "tls-server-name": "k", extensions };
    const text = kubeconfig(shell(telling, { provideClusterInfo: true }), cluster);
    await writeFile(path("config"), text);
    const info = {
      server: "https://cluster.test",
      "tls-server-name": "k",
      "certificate-authority-data": btoa(read("root.crt")),
      config,
    };
    const expected = { apiVersion, kind: "ExecCredential", spec: { interactive: false, cluster: info } };

    expect(await toldTo(await loadKubeconfig({ path: path("config"), env: {} }))).toEqual(expected);
    expect(await toldTo(await parseKubeconfig(text, { trusted: true }))).toEqual(expected);
    expect((await toldTo(await parse(shell(telling)))).spec).toEqual({ interactive: false });
  });

  test.each([
    [undefined, true, true],
    ["Always", true, true],
    ["Never", true, false],
    ["IfAvailable", false, false],
  ])("with interactiveMode %s and a terminal %s, may prompt: %s", async (interactiveMode, isTerminal, interactive) => {
    const endpoint = await parse(shell(telling, { interactiveMode }), operator(isTerminal));

    expect((await toldTo(endpoint)).spec).toEqual({ interactive });
  });

  test("has its prompt shown while it waits, and is ended by Ctrl-C", async () => {
    const { path } = await startAuthority();
    await writeFile(path("config"), kubeconfig(shell("echo Enter the code ABCD >&2; exec tail -f /dev/null")));

    const run = cli(["status"], { kubeconfig: path("config") });
    await expect.poll(() => run.output.stderr, { timeout: 30_000 }).toBe("Enter the code ABCD\n");
    run.interrupt();

    expect((await run).code).toBe(130);
  });

  test("is run once for requests that are refused together, and again only when its token expires", async () => {
    fakeTime();
    const expiry = new Date(Date.now() + 3_600_000).toISOString();
    const lasting = await parse(shell(printing(`"token":"'$$'"`)));
    const expiring = await parse(shell(printing(`"token":"'$$'","expirationTimestamp":"${expiry}"`)));
    const refused = () => (lasting.login.invalidate(), tokenOf(lasting));

    const tokens = await Promise.all([refused(), refused(), tokenOf(expiring)]);
    expect(tokens[1]).toBe(tokens[0]);
    vi.advanceTimersByTime(3_599_000);
    expect(await tokenOf(expiring)).toBe(tokens[2]);
    vi.advanceTimersByTime(1000);
    expect(await tokenOf(expiring)).not.toBe(tokens[2]);
    expect(await tokenOf(lasting)).toBe(tokens[0]);
  });

  test.each([
    ["sh failed with exit code 3: log in first", shell("echo s3cret; echo log in first >&2; exit 3")],
    ["sh did not print an ExecCredential as JSON", shell("echo s3cret")],
    ["sh gave neither a token nor a client certificate", shell(printing(""))],
    ["sh gave only one of a client certificate and its key", shell(printing('"clientKeyData":"s3cret"'))],
    ["sh needs a terminal, as its interactiveMode is Always", shell(telling, { interactiveMode: "Always" })],
    ["no-such-plugin was not found: get it", { exec: { command: "no-such-plugin", installHint: "get it" } }],
  ])("is reported with: %s", async (problem, user) => {
    const error = await tokenOf(await parse(user)).catch((thrown) => thrown);

    expect(error.message).toBe(`the credential plugin ${problem}`);
  });
});

describe.each([{ http2: true }, { http2: false }])("a rotated client certificate, with %j,", (protocol) => {
  /** The server's version is the name in the certificate that it was shown. */
  async function start(userIn) {
    const authority = await startAuthority();
    const { path, read, issue } = authority;
    const state = { refused: "", hold: false, held: [], sockets: new Set() };
    const server = await authority.serve(({ socket, stream }, response) => {
      const name = socket.getPeerCertificate().subject.CN;
      const carrier = stream?.session ?? socket;
      if (!state.sockets.has(carrier)) state.sockets.add(carrier.once("close", () => state.sockets.delete(carrier)));
      const answer = () =>
        response.writeHead(name === state.refused ? 401 : 200).end(JSON.stringify({ gitVersion: name }));
      if (state.hold) state.held.push(answer);
      else answer();
    }, protocol);
    const publish = async (name) => {
      const { cert, key } = issue(name);
      await writeFile(path("issued"), JSON.stringify({ status: { clientCertificateData: cert, clientKeyData: key } }));
      await Promise.all([writeFile(path("tls.crt"), cert), writeFile(path("tls.key"), key)]);
    };
    await publish("old");
    const text = kubeconfig(userIn(path), { server, "certificate-authority-data": btoa(read("root.crt")) });
    const client = new KubeClient(await parseKubeconfig(text, { trusted: true }));
    onTestFinished(() => client.close());
    expect(await client.version()).toBe("old");
    return { client, path, state, publish };
  }

  test("from a plugin is presented after a 401", async () => {
    const { client, state, publish } = await start((path) => ({ exec: { command: "cat", args: [path("issued")] } }));
    await publish("new");
    state.refused = "old";

    await expect(client.version()).rejects.toMatchObject({ code: 401 });
    expect(await client.version()).toBe("new");
  });

  test("in files is presented once both have changed, and a request in flight still ends", async () => {
    fakeTime();
    const files = (path) => ({ "client-certificate": path("tls.crt"), "client-key": path("tls.key") });
    const { client, path, state, publish } = await start(files);
    await publish("new");
    await copyFile(path("old.key"), path("tls.key"));
    vi.advanceTimersByTime(10_000);
    state.hold = true;
    const inFlight = client.version();
    await expect.poll(() => state.held, { timeout: 30_000 }).toHaveLength(1);
    state.hold = false;

    await copyFile(path("new.key"), path("tls.key"));
    vi.advanceTimersByTime(10_000);
    expect(await client.version()).toBe("new");
    state.held[0]();

    expect(await inFlight).toBe("old");
    await expect.poll(() => state.sockets.size, { timeout: 30_000 }).toBe(1);
  });
});
