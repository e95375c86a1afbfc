import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { Readable } from "node:stream";
import { dump } from "js-yaml";
import { afterAll, expect, test } from "vitest";
import { base64, readAccess } from "../../../../src/cli/setup/access.ts";
import { kubeconfigOf } from "../../../../src/kube/kubeconfig-schema.ts";

const directory = mkdtempSync(join(tmpdir(), "access-"));
afterAll(() => rmSync(directory, { recursive: true }));
const io = { env: { HOME: directory }, stdin: Readable.from([]) };

function save(name: string, content: string | Buffer): string {
  writeFileSync(join(directory, name), content);
  return join(directory, name);
}

const names = ["oslo", "lima"];
const contexts = names.map((name) => ({ name, context: { cluster: name, user: name } }));
const clusters = names.map((name) => ({ name, cluster: { server: `https://${name}.example.com` } }));
const users = names.map((name) => ({ name, user: { token: `${name}-secret` } }));
const config = { "current-context": "oslo", contexts, clusters, users };
const yaml = dump(config);

test.each([
  ["a byte-order mark", `\uFEFF${yaml}`],
  ["CRLF", yaml.replaceAll("\n", "\r\n")],
  ["UTF-16LE", Buffer.from(`\uFEFF${yaml}`, "utf16le")],
  ["UTF-16BE", Buffer.from(`\uFEFF${yaml}`, "utf16le").swap16()],
  ["JSON", JSON.stringify(config, null, "\t")],
])("reads a kubeconfig saved with %s, and keeps only the chosen context", async (_, content) => {
  const stored = kubeconfigOf("name", await readAccess({ path: save("config", content) }, io));

  expect(stored).toContain("server: https://oslo.example.com\n");
  expect(stored).toContain("token: oslo-secret\n");
  expect(stored).not.toContain("lima");
});

test("merges a KUBECONFIG list, and inlines each file relative to the kubeconfig that names it", async () => {
  mkdirSync(join(directory, "keys"));
  save("ca.crt", "authority");
  save("keys/token", "\uFEFFfrom-file\r\n");
  save("keys/client.key", "key");
  const cluster = { server: "https://lima.example.com", "certificate-authority": "ca.crt" };
  const list = [
    save("first", dump({ contexts, clusters: [{ name: "lima", cluster }] })),
    join(directory, "missing"),
    save(
      "keys/second",
      dump({ clusters, users: [{ name: "lima", user: { tokenFile: "token", "client-key": "client.key" } }] }),
    ),
  ];

  expect(await readAccess({ context: "lima" }, { ...io, env: { KUBECONFIG: list.join(delimiter) } })).toEqual({
    cluster: { server: cluster.server, "certificate-authority-data": base64("authority") },
    user: { token: "from-file", "client-key-data": base64("key") },
  });
});

test.each([
  ["several contexts", dump({ contexts, clusters, users }), "no current-context; --from-context can name: oslo, lima"],
  ["base64", base64(yaml), "holds base64"],
  [
    "redacted credentials",
    yaml.replace("lima-secret", "REDACTED").replace("oslo-secret", "REDACTED"),
    "config view --raw",
  ],
  ["UTF-16 without a mark", Buffer.from(yaml, "utf16le"), "UTF-16 without a byte-order mark"],
  ["broken YAML", `${yaml}token: "oslo-secret`, "not valid YAML (line"],
  ["a missing file", yaml.replace("token: oslo-secret", "tokenFile: gone"), "gone: no such file"],
  ["a code fence", `\`\`\`yaml\n${yaml}\`\`\``, "(line 1); it has a Markdown code fence"],
  ["tabs", yaml.replaceAll("    ", "\t"), "a tab as indentation"],
  ["nothing in it", "", "has no contexts"],
])("names the cause for a kubeconfig with %s, and quotes no credential", async (_, content, cause) => {
  const message = await readAccess({ path: save("bad", content) }, io).catch((error) => error.message);

  expect(message).toContain(cause);
  expect(message).not.toContain("-secret");
});
