/** Loopback servers that take messages. */
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import type { StringMap } from "../../src/api/object.ts";
import type { Fleet } from "./fleet.ts";

export interface Received {
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
  readonly raw: string;
  readonly body: any;
}

export type Reply = { status?: number; headers?: StringMap; body?: unknown } | "hang";

/** `taken` has the requests that were answered with a 2xx. */
export async function startReceiver(reply: (request: Received) => Reply = () => ({})) {
  const [tried, taken]: [Received[], Received[]] = [[], []];
  const server = createServer((request, response) => {
    void text(request).then((raw) => {
      const received = { path: request.url ?? "", headers: request.headers, raw, body: JSON.parse(raw) };
      tried.push(received);
      const answer = reply(received);
      if (answer === "hang") return;
      const { status = 200, headers, body = {} } = answer;
      if (status < 300) taken.push(received);
      response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, tried, taken };
}

/** Stores the settings, and returns the entry for `notifications`. */
export async function notificationTo(fleet: Fleet, type: string, stringData: StringMap, name = type.toLowerCase()) {
  const metadata = { namespace: fleet.namespace, name };
  const secret = { apiVersion: "v1", kind: "Secret" };
  await fleet.admin.apply({ ...secret, metadata, type: "addons.projectsveltos.io/cluster-profile", stringData });
  return { name, type, notificationRef: { ...secret, ...metadata } };
}

export async function startWebhook(fleet: Fleet, reply?: (request: Received) => Reply) {
  const { url, tried, taken } = await startReceiver(reply);
  const notification = await notificationTo(fleet, "Webhook", { WEBHOOK_URL: url, WEBHOOK_SECRET: "signing-key" });
  return { notification, tried, taken, events: () => taken.map(({ body }) => body.event) };
}
