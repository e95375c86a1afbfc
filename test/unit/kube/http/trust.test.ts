import { expect, onTestFinished, test, vi } from "vitest";
import { KubeClient } from "../../../../src/kube/client.ts";
import { Downloader } from "../../../../src/source/download.ts";
import { startAuthority } from "../../../support/certificates.ts";

async function startServer() {
  const authority = await startAuthority();
  const server = await authority.serve((_, response) => response.end('{"gitVersion":"v1"}'));
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const name of ["SSL_CERT_FILE", "SSL_CERT_DIR"]) vi.stubEnv(name, undefined);
  const login = { credentials: async () => ({ headers: {} }), invalidate() {} };
  /** Whether it is trusted as a cluster, and as a repository. */
  const trusts = async (ca?: string) => {
    const client = new KubeClient({ server, ca, login });
    const results = await Promise.allSettled([
      client.version(),
      new Downloader({ timeoutMs: 20_000 }).get(server, { ca }),
    ]);
    client.close();
    for (const { reason } of results) if (reason) expect(reason.message).toContain("certificate");
    return results.map(({ status }) => status === "fulfilled");
  };
  return { ...authority, trusts };
}

test("an intermediate authority is enough to trust a cluster or a repository, and its sibling is not", async () => {
  const { read, issue, trusts } = await startServer();

  expect(await trusts(read("intermediate.crt"))).toEqual([true, true]);
  expect(await trusts(read("root.crt"))).toEqual([true, true]);
  expect(await trusts(issue("sibling", "root", "basicConstraints=critical,CA:TRUE").cert)).toEqual([false, false]);
  expect(await trusts()).toEqual([false, false]);
});

test("SSL_CERT_FILE and SSL_CERT_DIR are trusted, except by a kubeconfig that names its own authority", async () => {
  const { directory, path, issue, trusts } = await startServer();

  vi.stubEnv("SSL_CERT_FILE", path("intermediate.crt"));
  expect(await trusts()).toEqual([true, true]);
  expect(await trusts(issue("other").cert)).toEqual([false, true]);
  vi.stubEnv("SSL_CERT_FILE", path("gone"));
  expect(await trusts()).toEqual([false, false]);
  vi.stubEnv("SSL_CERT_DIR", directory);
  expect(await trusts()).toEqual([true, true]);
});
