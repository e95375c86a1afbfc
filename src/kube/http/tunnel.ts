/** Asks a proxy, over a socket that is already open, to connect that socket onwards. */
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";

export interface Address {
  readonly host: string;
  readonly port: number;
}

export async function tunnel(socket: Socket, proxy: URL, target: Address, signal: AbortSignal): Promise<void> {
  const account = proxy.username ? [proxy.username, proxy.password].map(decodeURIComponent) : undefined;
  await (proxy.protocol === "socks5:" ? socks5 : httpConnect)(socket, target, account, signal);
}

async function httpConnect(
  socket: Socket,
  target: Address,
  account: string[] | undefined,
  signal: AbortSignal,
): Promise<void> {
  const path = `${target.host.includes(":") ? `[${target.host}]` : target.host}:${target.port}`;
  const authorization = account && `Basic ${Buffer.from(account.join(":")).toString("base64")}`;
  const headers = { host: path, ...(authorization && { "proxy-authorization": authorization }) };
  const connect = request({ method: "CONNECT", path, headers, createConnection: () => socket });
  connect.on("error", () => socket.destroy()).end();
  const [{ statusCode }] = (await once(connect, "connect", { signal })) as [IncomingMessage];
  if (statusCode !== 200) throw new Error(`the proxy answered HTTP ${statusCode}`);
}

const socks = { version: 5, anonymous: 0, password: 2, connect: 1, ipv4: 1, hostname: 3, ipv6: 4, success: 0 } as const;

/** RFC 1928, with the password exchange of RFC 1929. */
async function socks5(
  socket: Socket,
  target: Address,
  account: string[] | undefined,
  signal: AbortSignal,
): Promise<void> {
  const read = (length: number): Promise<Buffer> => readExactly(socket, length, signal);
  const methods = account ? [socks.anonymous, socks.password] : [socks.anonymous];
  socket.write(Buffer.from([socks.version, methods.length, ...methods]));
  const [, method] = await read(2);
  if (method === socks.password && account) {
    socket.write(Buffer.from([1, ...account.flatMap(withLength)]));
    const [, result] = await read(2);
    if (result !== socks.success) throw new Error("the proxy refused the user name and password");
  } else if (method !== socks.anonymous) {
    throw new Error("the proxy wants a login that proxy-url does not give");
  }

  const port = [target.port >> 8, target.port & 0xff];
  socket.write(Buffer.from([socks.version, socks.connect, 0, socks.hostname, ...withLength(target.host), ...port]));
  const [, reply, , addressType] = await read(4);
  if (reply !== socks.success) throw new Error(`the proxy could not connect (SOCKS reply ${reply})`);
  const addressLength = addressType === socks.ipv4 ? 4 : addressType === socks.ipv6 ? 16 : (await read(1)).readUInt8();
  await read(addressLength + port.length);
}

function withLength(text: string): number[] {
  return [Buffer.byteLength(text), ...Buffer.from(text)];
}

async function readExactly(socket: Socket, length: number, signal: AbortSignal): Promise<Buffer> {
  const bytes: number[] = [];
  while (bytes.length < length) {
    const byte = socket.read(1) as Buffer | null;
    if (byte) bytes.push(byte.readUInt8());
    else if (socket.readableEnded || socket.destroyed) throw new Error("the proxy closed the connection");
    else await Promise.race([once(socket, "readable", { signal }), once(socket, "close", { signal })]);
  }
  return Buffer.from(bytes);
}
