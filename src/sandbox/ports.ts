/** Loopback ports for programs that cannot be handed an open socket. */
import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { createServer } from "node:net";

interface Port {
  readonly number: number;
  release(): void;
}

interface PortRange {
  readonly first: number;
  readonly last: number;
}

export const loopback = "127.0.0.1";

/** Below every system's ephemeral range, where an outgoing connection could take the port at any moment. */
const defaultRange: PortRange = { first: 20_000, last: 29_999 };

/**
 * Holds the UDP port of the same number as a lock. That keeps other sandboxes away until the program has bound its
 * TCP port, and while it restarts, and the kernel releases it if we die.
 */
export async function reservePort({ first, last }: PortRange = defaultRange): Promise<Port> {
  const size = last - first + 1;
  const offset = randomInt(size);
  for (let step = 0; step < size; step++) {
    const port = await lock(first + ((offset + step) % size));
    if (port && (await canListen(port.number))) return port;
    port?.release();
  }
  throw new Error(`no port from ${first} to ${last} is free on ${loopback}`);
}

function lock(number: number): Promise<Port | undefined> {
  return new Promise((resolve) => {
    const socket = createSocket("udp4").unref();
    socket.once("error", () => socket.close(() => resolve(undefined)));
    socket.bind({ port: number, address: loopback, exclusive: true }, () => {
      resolve({ number, release: () => void socket.close() });
    });
  });
}

function canListen(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once("error", () => resolve(false));
    server.listen({ port, host: loopback, exclusive: true }, () => server.close(() => resolve(true)));
  });
}
