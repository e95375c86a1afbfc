import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { reservePort } from "../../../src/sandbox/ports.ts";

test("a reserved port is given to nobody else, even while nothing listens on it", async () => {
  const port = await reservePort();
  onTestFinished(() => port.release());

  await expect(reservePort({ first: port.number, last: port.number })).rejects.toThrow("no port from");
});

test("a port that something listens on is never handed out", async () => {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const { port } = server.address();

  await expect(reservePort({ first: port, last: port })).rejects.toThrow("no port from");
});
