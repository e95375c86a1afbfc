/** How pods reach the sandbox's loopback servers, in place of kube-proxy and cluster DNS. */
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { loopback } from "../../src/sandbox/ports.ts";
import { cleanUp } from "../support/cleanup.ts";

/** All are on `lo` in the tests' network namespace. */
export const addresses = {
  /** The first Service address, which every API server of the sandbox has in its certificate. */
  services: "10.96.0.1",
  dns: "10.96.0.10",
  node: "10.240.0.1",
};
export const podSubnet = "10.244.0.0/24";

/** Returns the URL at which a pod reaches the loopback server at `url`. */
export async function exposeToPods(url: string, port = 0): Promise<string> {
  const { protocol, port: target } = new URL(url);
  const sockets: Socket[] = [];
  const relay = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: loopback, port: Number(target), noDelay: true });
    sockets.push(client, server);
    client.on("error", () => server.destroy()).pipe(server);
    server.on("error", () => client.destroy()).pipe(client);
  });
  await once(relay.listen(port, addresses.services), "listening");
  cleanUp(() => {
    relay.close();
    for (const socket of sockets) socket.destroy();
  });
  return `${protocol}//${addresses.services}:${(relay.address() as AddressInfo).port}`;
}

/** Knows one name, that of the `kubernetes` Service. */
export async function startDns(): Promise<void> {
  const socket = createSocket("udp4");
  socket.on("message", (query, { port, address }) => socket.send(answer(query), port, address));
  await once(socket.bind(53, addresses.dns), "listening");
  cleanUp(() => socket.close());
}

const headerBytes = 12;
const typeA = 1;
const knownName = Buffer.from(
  ["kubernetes", "default", "svc", "cluster", "local"]
    .map((label) => String.fromCharCode(label.length) + label)
    .join(""),
);

/** RFC 1035, section 4.1. */
function answer(query: Buffer): Buffer {
  const nameEnd = query.indexOf(0, headerBytes);
  const isKnown = query.subarray(headerBytes, nameEnd).equals(knownName);
  const hasRecord = isKnown && query.readUInt16BE(nameEnd + 1) === typeA;
  const header = Buffer.alloc(headerBytes);
  query.copy(header, 0, 0, 2);
  // A response, with the code "no error" or "no such name".
  header.writeUInt16BE(isKnown ? 0x8180 : 0x8183, 2);
  header.writeUInt16BE(1, 4);
  header.writeUInt16BE(hasRecord ? 1 : 0, 6);
  const question = query.subarray(headerBytes, nameEnd + 5);
  // A pointer to the question's name, type A, class IN, 30 s to live, and four bytes of address.
  const record = [0xc0, headerBytes, 0, typeA, 0, 1, 0, 0, 0, 30, 0, 4, ...addresses.services.split(".").map(Number)];
  return Buffer.concat([header, question, Buffer.from(hasRecord ? record : [])]);
}
