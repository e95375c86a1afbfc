import { once } from "node:events";
import { createServer } from "node:net";
import { inspect } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { dial } from "../../../../src/kube/http/dial.ts";

/** A proxy that gives these replies in order, then falls silent. It connects to nothing. */
async function scriptedProxy(...replies: number[][]) {
  const received: Buffer[] = [];
  const server = createServer((socket) => {
    socket
      .on("error", () => {})
      .on("data", (bytes) => {
        const reply = replies[received.push(bytes) - 1];
        if (reply) socket.write(Buffer.from(reply));
      });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const address = `127.0.0.1:${server.address().port}`;
  const through = (scheme: string, signal = new AbortController().signal) =>
    dial(new URL("http://cluster.test:6443"), { proxy: new URL(`${scheme}://ada:p%40ss@${address}`), tls: {}, signal });
  return { received, through };
}

test("a SOCKS proxy is given the login, and the server's name to resolve", async () => {
  const { received, through } = await scriptedProxy([5, 2], [1, 0], [5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);

  (await through("socks5")).destroy();

  expect(String(received[1])).toBe("\x01\x03ada\x04p@ss");
  expect(String(received[2])).toContain("cluster.test");
});

test("a SOCKS proxy's refusal of the login does not quote the password", async () => {
  const { through } = await scriptedProxy([5, 2], [1, 1]);

  const error = await through("socks5").catch((thrown) => thrown);

  expect(error.message).toMatch(/^the proxy failed: .*Authentication/);
  expect(inspect(error, { depth: null })).not.toContain("p@ss");
});

test.each(["socks5", "http"])("a %s proxy that never replies is given up when the caller aborts", async (scheme) => {
  const { received, through } = await scriptedProxy();
  const stop = new AbortController();
  const dialling = through(scheme, stop.signal);
  await expect.poll(() => received, { timeout: 30_000 }).toHaveLength(1);

  stop.abort();

  await expect(dialling).rejects.toThrow(/the proxy failed: .*(closed|hang up)/);
});
