import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { Transport } from "../../../../src/kube/http/transport.ts";
import { startAuthority } from "../../../support/certificates.ts";

test("a new connection resumes the last TLS session, but never as the holder of an old certificate", async () => {
  const authority = await startAuthority();
  const server = await authority.serve(
    ({ socket }, response) => response.end(`${socket.getPeerCertificate().subject.CN} ${socket.isSessionReused()}`),
    { http2: true },
  );
  let certificate = authority.issue("old");
  const login = { credentials: async () => ({ headers: {}, ...certificate }), invalidate() {} };
  const endpoint = { server, ca: authority.read("root.crt"), login };
  const transport = new Transport(endpoint, { timeoutMs: 30_000, pingIntervalMs: 30_000 });
  onTestFinished(() => transport.disconnect());
  const reconnect = async () => {
    transport.disconnect();
    const { body } = await transport.send({ method: "GET", path: "/", headers: {} }, new AbortController().signal);
    return text(body);
  };

  expect([await reconnect(), await reconnect()]).toEqual(["old false", "old true"]);
  certificate = authority.issue("new");
  expect([await reconnect(), await reconnect()]).toEqual(["new false", "new true"]);
});
