/** Opens one socket to an endpoint: through its proxy if it has one, and with TLS if it is https. */
import { once } from "node:events";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { connect as connectTls, type ConnectionOptions } from "node:tls";
import type { Endpoint } from "../endpoint.ts";
import { type Address, tunnel } from "./tunnel.ts";

const defaultPorts: Readonly<Record<string, number>> = { "http:": 80, "https:": 443, "socks5:": 1080 };

export async function dial(endpoint: Endpoint, protocols: string[], signal: AbortSignal): Promise<Socket> {
  const server = new URL(endpoint.server);
  const proxy = endpoint.proxyUrl ? new URL(endpoint.proxyUrl) : undefined;
  const { cert, key } = await endpoint.login.credentials();
  signal.throwIfAborted();

  let socket = quiet(connectTcp({ ...addressOf(proxy ?? server), noDelay: true }));
  try {
    await once(socket, "connect", { signal });
    if (proxy?.protocol === "https:") {
      socket = secure(socket, addressOf(proxy).host, {});
      await once(socket, "secureConnect", { signal });
    }
    if (proxy) await tunnel(socket, proxy, addressOf(server), signal);
    if (server.protocol === "https:") {
      socket = secure(socket, endpoint.tlsServerName ?? addressOf(server).host, {
        ca: endpoint.ca,
        cert,
        key,
        rejectUnauthorized: !endpoint.insecureSkipTlsVerify,
        ALPNProtocols: protocols,
      });
      await once(socket, "secureConnect", { signal });
    }
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

function addressOf(url: URL): Address {
  return { host: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port || defaultPorts[url.protocol]) };
}

/** The certificate is checked against `host`, which SNI may carry only if it is not an address. */
function secure(socket: Socket, host: string, options: ConnectionOptions): Socket {
  return quiet(connectTls({ ...options, socket, host, servername: isIP(host) ? undefined : host }));
}

/** Whoever is using the socket hears of an error; between users, one must not crash the process. */
function quiet(socket: Socket): Socket {
  return socket.on("error", () => {});
}
