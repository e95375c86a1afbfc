/** Opens one socket to a server: through a proxy if there is one, and with TLS if it is https. */
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { connect as connectTcp, isIP, type LookupFunction, type Socket } from "node:net";
import { connect as connectTls, type ConnectionOptions } from "node:tls";
import { messageOf } from "../../api/failure.ts";
import { withTrust } from "./trust.ts";

interface DialOptions {
  /** An http, https or socks5 URL, which may hold a login. */
  readonly proxy?: URL;
  /** Resolves the server's name. A proxy does that itself. */
  readonly lookup?: LookupFunction;
  /** The name to expect in the certificate, if not the URL's. */
  readonly serverName?: string;
  readonly tls: ConnectionOptions;
  readonly signal: AbortSignal;
}

interface HostPort {
  readonly host: string;
  readonly port: number;
}

const defaultPorts: Readonly<Record<string, number>> = { "http:": 80, "https:": 443, "socks5:": 1080 };

export async function dial(server: URL, { proxy, lookup, serverName, tls, signal }: DialOptions): Promise<Socket> {
  signal.throwIfAborted();
  const target = hostPortOf(server);
  const socket = proxy
    ? await tunnel(proxy, target, signal)
    : await ready(connectTcp({ ...target, lookup, noDelay: true }), "connect", signal);
  return server.protocol === "https:" ? secure(socket, serverName ?? target.host, tls, signal) : socket;
}

/** Without the brackets of an IPv6 address. */
export function bareHost({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, "");
}

function hostPortOf(url: URL): HostPort {
  return { host: bareHost(url), port: Number(url.port || defaultPorts[url.protocol]) };
}

/** The certificate is checked against `host`, which SNI may carry only if it is not an address. */
async function secure(socket: Socket, host: string, tls: ConnectionOptions, signal: AbortSignal): Promise<Socket> {
  try {
    const servername = isIP(host) ? undefined : host;
    return await ready(connectTls({ ...withTrust(tls), socket, host, servername }), "secureConnect", signal);
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

async function ready(socket: Socket, event: string, signal: AbortSignal): Promise<Socket> {
  // Whoever is using the socket hears of an error; between users, one must not crash the process.
  socket.on("error", () => {});
  try {
    await once(socket, event, { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    // When every address of a name fails, Node reports them in an error that has no message of its own.
    throw error instanceof AggregateError ? error.errors[0] : error;
  }
}

async function tunnel(proxy: URL, target: HostPort, signal: AbortSignal): Promise<Socket> {
  let socket: Socket | undefined;
  const abort = (): void => void socket?.destroy();
  signal.addEventListener("abort", abort);
  try {
    const account = proxy.username ? [proxy.username, proxy.password].map(decodeURIComponent) : undefined;
    socket = await ready(connectTcp({ ...hostPortOf(proxy), noDelay: true }), "connect", signal);
    if (proxy.protocol === "https:") socket = await secure(socket, bareHost(proxy), {}, signal);
    if (proxy.protocol === "socks5:") await socksConnect(socket, hostPortOf(proxy), target, account);
    else await httpConnect(socket, target, account);
    return socket;
  } catch (cause) {
    socket?.destroy();
    // Without the cause, which from `socks` holds the proxy's password.
    throw new Error(`the proxy failed: ${messageOf(cause)}`);
  } finally {
    signal.removeEventListener("abort", abort);
  }
}

async function httpConnect(socket: Socket, { host, port }: HostPort, account?: string[]): Promise<void> {
  const path = `${host.includes(":") ? `[${host}]` : host}:${port}`;
  const authorization = account && `Basic ${Buffer.from(account.join(":")).toString("base64")}`;
  const headers = { host: path, ...(authorization && { "proxy-authorization": authorization }) };
  const connect = request({ method: "CONNECT", path, headers, createConnection: () => socket });
  connect.on("error", () => socket.destroy()).end();
  const [{ statusCode }] = (await once(connect, "connect")) as [IncomingMessage];
  if (statusCode !== 200) throw new Error(`it answered HTTP ${statusCode}`);
}

async function socksConnect(socket: Socket, proxy: HostPort, destination: HostPort, account?: string[]): Promise<void> {
  const { SocksClient } = await import("socks");
  if (socket.destroyed) throw new Error("it closed the connection");
  const [userId, password] = account ?? [];
  await SocksClient.createConnection({
    command: "connect",
    proxy: { ...proxy, type: 5, userId, password },
    destination,
    existing_socket: socket,
  });
}
