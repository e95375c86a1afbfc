import { X509Certificate } from "node:crypto";
import { compareSync } from "bcryptjs";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { annotations } from "../../../src/api/labels.ts";
import { sprigForLua } from "../../../src/render/template/functions/libraries.ts";
import { revisionDigest } from "../../../src/revision/revision.ts";
import { Scripts } from "../../../src/script/scripts.ts";
import { cluster, gather, newRenderer, ref, revisionOf, source } from "./fixtures.ts";

const secret = (body: string, metadata = "") =>
  `apiVersion: v1\nkind: Secret\nmetadata: {name: db${metadata}}\n${body}\n`;
const fields = (lines: string, lead = "") => lead + secret(`stringData:\n${lines.replace(/^/gm, "  ")}`);
const render = (text: string, options = {}, name = "a", mark: string = annotations.template) =>
  revisionOf(
    { policyRefs: [ref(name)] },
    { [`ConfigMap/shared/${name}`]: source({ x: text }, { [mark]: "" }) },
    options,
  );

function valuesOf({ objects: [{ manifest }] }): Record<string, string> {
  const decoded = Object.entries<string>(manifest.data ?? {}).map(([key, value]) => [key, atob(value)]);
  return { ...Object.fromEntries(decoded), ...manifest.stringData };
}

const atRisk = expect.objectContaining({
  reason: "GeneratedValueAtRisk",
  message: expect.stringContaining(annotations.rotate),
});
const CERTIFICATES = (names: string) =>
  `{{- $ca := genCA "ca" 365 }}{{ $leaf := genSignedCert "web" nil (list ${names}) 30 $ca }}\n`;
const TLS = "ca: {{ $ca.Cert | b64enc }}\ncrt: |{{ $leaf.Cert | nindent 4 }}\nkey: {{ $leaf.Key | quote }}";

describe.each([
  ["the previous revision", (previous) => ({ previous })],
  [
    "the cluster alone",
    (previous) => {
      const data = Object.entries(valuesOf(previous)).map(([key, value]) => [key, btoa(String(value))]);
      const { stringData: _, ...manifest } = previous.objects[0].manifest;
      return { live: async () => ({ ...manifest, data: Object.fromEntries(data) }) };
    },
  ],
])("from %s", (_, historyOf) => {
  /** The edit also renames the source, so that no stored text is of any use. */
  async function edit(before: string, after: string) {
    const first = await render(before);
    return [valuesOf(first), valuesOf(await render(after, historyOf(first), "renamed"))];
  }

  test.each([
    "{{ randAlphaNum 16 }}",
    "{{ randAscii 20 | quote }}",
    "{{ randNumeric 4 | quote }}",
    "{{ randInt 1000 99999999 | quote }}",
    "{{ randBytes 24 }}",
    "{{ uuidv4 }}",
    "{{ randAlphaNum 16 | b64enc }}",
    "{{ randAlpha 16 | lower }}",
    "{{ randAlphaNum 16 | sha256sum | trunc 20 | quote }}",
    '{{ htpasswd "ann" (randAlphaNum 16) }}',
    '{{ bcrypt "fixed" }}',
    '{{ encryptAES "key" "text" }}',
    '{{ genPrivateKey "ecdsa" | quote }}',
    '{{ genPrivateKey "ed25519" | b64enc }}',
    "prefix{{ randAlphaNum 12 }}suffix",
  ])("%s outlives an edit beside it", async (action) => {
    const [before, after] = await edit(fields(`p: ${action}\nhost: a`), fields(`port: "1"\nhost: b\np: ${action}`));

    expect(after).toEqual({ p: before.p, host: "b", port: "1" });
  });

  test.each([
    "[NAME]\npassword=RANDOM",
    "- password: RANDOM\n  name: NAME",
    "NAME:\n  password: RANDOM",
    "user=NAME\npassword=RANDOM",
    "NAME=RANDOM",
  ])("each value in a list of %j stays with its own entry while the list changes", async (entry) => {
    const user = (name) =>
      `${entry.replace("NAME", name).replace("RANDOM", "{{ randAlphaNum 16 }}").replace(/^/gm, "  ")}\n`;
    const [before, after] = await edit(
      fields(`ini: |\n  host=a\n${user("ann")}${user("bob")}`),
      fields(`ini: |\n  host=b\n${user("eve")}${user("bob")}${user("ann")}`),
    );
    const passwords = ({ ini }) => {
      const names = ini.match(/\b(ann|bob|eve)\b/g);
      return Object.fromEntries(ini.match(/\w{16}/g).map((password, index) => [names[index], password]));
    };

    expect(after.ini).toMatch(/^host=b/);
    expect(passwords(after)).toMatchObject(passwords(before));
    expect(new Set(Object.values(passwords(after))).size).toBe(3);
  });

  test("what is newly made from a kept password is made from the kept one", async () => {
    const lead = "{{ $p := randAlphaNum 16 }}\n";
    const [before, after] = await edit(
      lead + secret("data: {p: {{ $p | b64enc }} }"),
      fields(
        "other: {{ randAlphaNum 16 }}\nrenamed: x\np: {{ $p }}\nurl: db://ann:{{ $p }}@b\nhash: {{ bcrypt $p }}",
        lead,
      ),
    );

    expect(after).toMatchObject({ p: before.p, url: `db://ann:${before.p}@b` });
    expect(compareSync(before.p, after.hash)).toBe(true);
    expect(after.other).not.toBe(before.p);
  });

  test("a key that is renamed keeps its value", async () => {
    const [before, after] = await edit(
      fields("pass: {{ randAlphaNum 16 }}"),
      fields("password: {{ randAlphaNum 16 }}"),
    );

    expect(after).toEqual({ password: before.pass });
  });

  test("a hash follows its password when that is edited", async () => {
    const [, after] = await edit(fields('hash: {{ bcrypt "old" }}'), fields('hash: {{ bcrypt "new" }}'));

    expect(compareSync("new", after.hash)).toBe(true);
  });

  test("certificates stay, and one that gains a name is issued again for the same key and authority", async () => {
    const withKey = `${TLS}\ncaKey: {{ $ca.Key | b64enc }}`;
    const [first, same] = await edit(fields(TLS, CERTIFICATES('"a"')), fields(`${TLS}\nmore: x`, CERTIFICATES('"a"')));
    const [before, after] = await edit(fields(withKey, CERTIFICATES('"a"')), fields(withKey, CERTIFICATES('"a" "b"')));
    const issued = new X509Certificate(after.crt);

    expect(same).toEqual({ ...first, more: "x" });
    expect(after).toEqual({ ...before, crt: after.crt });
    expect(issued.subjectAltName).toBe("DNS:a, DNS:b");
    expect(issued.verify(new X509Certificate(atob(before.ca)).publicKey)).toBe(true);
  });

  test.each([
    ["a longer password", fields("p: {{ randAlphaNum 16 }}"), fields("p: {{ randAlphaNum 32 }}")],
    [
      "a key of another type",
      fields('p: {{ genPrivateKey "ecdsa" | quote }}'),
      fields('p: {{ genPrivateKey "ed25519" | quote }}'),
    ],
    [
      "a certificate from an authority whose key is gone",
      fields(TLS, CERTIFICATES('"a"')),
      fields(TLS, CERTIFICATES('"b"')),
    ],
    [
      "one value for two that differ",
      fields("a: {{ randAlpha 9 }}\nb: {{ randAlpha 9 }}"),
      fields("a: {{ $p }}\nb: {{ $p }}", "{{ $p := randAlpha 9 }}\n"),
    ],
    [
      "a new value that may derive from one that cannot be traced",
      fields("a: {{ upper $p }}", "{{ $p := randAlpha 12 }}\n"),
      fields("a: {{ upper $p }}\nb: {{ sha1sum $p | quote }}", "{{ $p := randAlpha 12 }}\n"),
    ],
  ])("%s stalls, until its rotation is asked for", async (_title, before, after) => {
    await expect(edit(before, after)).rejects.toThrow(atRisk);

    const [old, rotated] = await edit(
      before,
      after.replace("name: db", `name: db, annotations: {${annotations.rotate}: "1"}`),
    );
    for (const [key, value] of Object.entries(old)) expect(rotated[key]).not.toBe(value);
  });

  test("a rotation happens once, and taking its annotation away is none", async () => {
    const body = "stringData: {p: {{ randAlphaNum 16 }} }";
    const asked = secret(body, `, annotations: {${annotations.rotate}: "1"}`);

    for (const next of [asked, secret(body)]) {
      const [before, after] = await edit(asked, next);
      expect(after).toEqual(before);
    }
  });

  test("a value that a script generates outlives an edit of the script", async () => {
    const scripts = new Scripts({}, { extension: sprigForLua });
    onTestFinished(() => scripts.close());
    const script = (host) =>
      `function evaluate() return {resources = [[${secret("")}stringData: {url: "db://]] .. require("sprig").sha256sum(require("sprig").bcrypt("x")) .. [[@${host}"}]]} end`;
    const run = (host, history = {}) =>
      render(script(host), { ...history, renderer: newRenderer({ scripts }) }, "a", annotations.lua);
    const first = await run("a");

    expect(valuesOf(await run("b", historyOf(first))).url).toBe(valuesOf(first).url.replace("@a", "@b"));
  });
});

describe("a Lua script", () => {
  const scripts = new Scripts({}, { extension: sprigForLua });
  afterAll(() => scripts.close());
  const giving = (value) =>
    `function evaluate() return {resources = [[${secret("")}stringData: {value: "]] .. ${value} .. '"}'} end`;
  const on = (name, script, options) => render(script, { on: cluster(name), ...options }, "a", annotations.lua);

  test.each([
    ['"kubernetes.io/os"', "kubernetes.io/os"],
    ['"random" --[[ os.time() ]]', "random"],
    ['require("sprig").b64enc("a")', "YQ=="],
    ["(false and math.random() or os.difftime(3, 1))", "2"],
  ])("that prints %s is run once for all clusters", async (expression, value) => {
    const lua = vi.fn((source, input) => scripts.lua(source, input));
    const renderer = newRenderer({ scripts: { lua } });

    for (const name of ["oslo", "lima", "pune"]) {
      const revision = await on(name, giving(expression), { renderer });
      expect([valuesOf(revision), revision.generated]).toEqual([{ value }, undefined]);
    }
    expect(lua).toHaveBeenCalledTimes(1);
  });

  test.each([
    "math.random(2^30)",
    'math["ran" .. "dom"](2^30)',
    "select(2, pcall(math.random, 2^30))",
    'require("sprig").randInt(0, 2^40)',
    'require("sprig").shuffle("abcdefghijklmnopqrstuvwxyz")',
  ])("that prints %s gives each cluster a value of its own, and keeps it", async (expression) => {
    const renderer = newRenderer({ scripts });
    const oslo = await on("oslo", giving(expression), { renderer });

    expect(valuesOf(await on("lima", giving(expression), { renderer }))).not.toEqual(valuesOf(oslo));
    expect(valuesOf(await on("oslo", giving(expression), { renderer, previous: oslo }))).toEqual(valuesOf(oslo));
  });

  test.each(["os.time()", "os.clock()", 'os.date("%c")', 'require("sprig").ago(0)'])(
    "that prints %s has its text kept",
    async (expression) => {
      const revision = await on("oslo", giving(expression), { renderer: newRenderer({ scripts }) });

      expect(Object.values(revision.generated)).toEqual([expect.stringContaining(`"${valuesOf(revision).value}"`)]);
    },
  );

  test("has the digests that earlier releases stored, so an upgrade renders and deploys nothing", async () => {
    const things = (value) => ({ "ConfigMap/shared/a": source({ x: giving(value) }, { [annotations.lua]: "" }) });
    const spec = { policyRefs: [ref("a")] };
    const options = { renderer: newRenderer({ scripts }) };

    expect({
      inputs: (await gather(spec, things('"kubernetes.io/os"'))).digest,
      revision: revisionDigest(await revisionOf(spec, things('"kubernetes.io/os"'), options)),
      generated: Object.keys((await revisionOf(spec, things("math.random()"), options)).generated),
    }).toEqual({
      inputs: "v1-d37b0072b1fa83ed04992bd7ea39da91997be6b6",
      revision: "v1-c327295edb704e9e1cf59cdbeec7d91a63cabfe5",
      generated: ["132d4490548897eff05d50e89085ad3a2306adf3c05f754a4ef39aa320ceb89c"],
    });
  });
});

test("a release's generated values outlive an edit of its values and a new name, until they are rotated", async () => {
  const deploy = async (releaseName, more, previous?) => {
    const values = `password: {{ randAlphaNum 16 }}\n${more}`;
    const chart = {
      repositoryURL: "https://charts.example",
      chartName: "db",
      chartVersion: "1.0.0",
      releaseNamespace: "db",
    };
    return revisionOf({ helmCharts: [{ ...chart, releaseName, values }] }, {}, { previous });
  };
  const passwordIn = ({ releases }) => releases[0].values.password;
  const first = await deploy("db", "tag: a");

  expect(passwordIn(await deploy("renamed", "tag: b", first))).toBe(passwordIn(first));
  expect(passwordIn(await deploy("db", `podAnnotations: {${annotations.rotate}: "1"}`, first))).not.toBe(
    passwordIn(first),
  );
});

test("no two clusters share a value", async () => {
  const renderer = newRenderer();
  const on = async (name) =>
    valuesOf(await render(fields("p: {{ randAlphaNum 16 }}"), { renderer, on: cluster(name) })).p;

  expect(await on("oslo")).not.toBe(await on("lima"));
});
