/** Real control planes. Each worker starts its own when first asked, and its test files share them in turn. */
import { pino } from "pino";
import type { ApiServer } from "../../src/sandbox/api-server.ts";
import { type ContentTools, findContentTools } from "../../src/sandbox/binaries.ts";
import { installFleetwright } from "../../src/sandbox/install.ts";
import { Sandbox } from "../../src/sandbox/sandbox.ts";
import { runStandIn } from "../../src/sandbox/stand-in.ts";
import { cleanUp } from "./cleanup.ts";
import { FaultProxy, type ProxyOptions } from "./proxy.ts";
import { uniqueName } from "./unique-name.ts";

export type { ApiServer };

/** A server with our CRDs and RBAC on it. */
export interface Management {
  readonly server: ApiServer;
  /** The controller's namespace. */
  readonly namespace: string;
  /** The controller's ServiceAccount token. */
  readonly token: string;
}

export const workloadServerCount = 3;

const started: {
  sandbox?: Promise<Sandbox>;
  tools?: Promise<ContentTools>;
  management?: Promise<Management>;
  workloads: Promise<ApiServer>[];
} = {
  workloads: [],
};

/** Never stopped: its programs and files go when the worker does, however that ends. */
export function sandbox(): Promise<Sandbox> {
  started.sandbox ??= Sandbox.start({ fast: true });
  return started.sandbox;
}

/** The paths of `helm` and `kustomize`. It starts no control plane. */
export function contentTools(): Promise<ContentTools> {
  started.tools ??= findContentTools();
  return started.tools;
}

export function management(): Promise<Management> {
  started.management ??= startServer("management").then(install);
  return started.management;
}

/** A plain API server. Indexes wrap round. What a test leaves on it stays, so use unique names. */
export function workloadServer(index = 0): Promise<ApiServer> {
  const slot = index % workloadServerCount;
  started.workloads[slot] ??= startServer(`workload-${slot}`);
  return started.workloads[slot];
}

/** A server for this test alone, to restart, break or run kube-controller-manager on. It costs a few seconds. */
export async function privateServer(...flags: string[]): Promise<ApiServer> {
  const server = await startServer(uniqueName("private"), flags);
  cleanUp(() => server.stop());
  return server;
}

export async function privateManagement(): Promise<Management> {
  return install(await privateServer());
}

/** A proxy that is closed when the test ends. */
export async function startProxy(server: ApiServer, options?: ProxyOptions): Promise<FaultProxy> {
  const proxy = await FaultProxy.start(server, options);
  cleanUp(() => proxy.close());
  return proxy;
}

/** Reports every workload on the server as ready, until the test ends. */
export function standIn(server: ApiServer): void {
  const stop = new AbortController();
  const running = runStandIn(server, { log: pino({ level: "warn" }), signal: stop.signal });
  cleanUp(() => {
    stop.abort();
    return running;
  });
}

async function startServer(name: string, flags: string[] = []): Promise<ApiServer> {
  return (await sandbox()).startApiServer(name, flags);
}

async function install(server: ApiServer): Promise<Management> {
  return { server, ...(await installFleetwright(server)) };
}
