import { expect, onTestFinished, test } from "vitest";
import { parseAddress, probeRoutes, type Routes, serve } from "../../../src/runtime/http-server.ts";

async function listen(routes: Routes) {
  const server = await serve({ host: "127.0.0.1", port: 0 }, routes);
  onTestFinished(() => server.close());
  const status = async (path: string, method = "GET") =>
    (await fetch(`http://${server.address}${path}`, { method })).status;
  return { server, status };
}

test.each([
  [":9440", { port: 9440 }],
  ["127.0.0.1:0", { host: "127.0.0.1", port: 0 }],
  ["localhost:80", { host: "localhost", port: 80 }],
  ["[::1]:80", { host: "::1", port: 80 }],
  ["0", "off"],
])("understands the address %s", (text, address) => {
  expect(parseAddress(text)).toEqual(address);
});

test.each(["", "9440", "host", "host:", "::1:80", "[host]:80", ":-1", ":65536", "http://host:80"])(
  "refuses the address %j",
  (text) => {
    expect(() => parseAddress(text)).toThrow(/port/i);
  },
);

test("the process is live before it is ready", async () => {
  let isReady = false;
  const { status } = await listen(probeRoutes(() => isReady));

  expect([await status("/healthz"), await status("/readyz")]).toEqual([200, 503]);
  isReady = true;
  expect([await status("/healthz"), await status("/readyz?verbose")]).toEqual([200, 200]);
});

test("other paths, other methods and a failing route get an error, and the server lives on", async () => {
  const { status } = await listen(new Map([["/broken", () => Promise.reject(new Error("no"))]]));

  expect([await status("/broken"), await status("/broken", "POST"), await status("/")]).toEqual([500, 405, 404]);
});

test("says which port is taken", async () => {
  const { server } = await listen(new Map());
  const port = Number(server.address.split(":")[1]);

  await expect(serve({ host: "127.0.0.1", port }, new Map())).rejects.toThrow(
    `cannot listen on ${server.address}: the port is already in use`,
  );
});
