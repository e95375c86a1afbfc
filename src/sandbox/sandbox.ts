/** Real Kubernetes control planes on loopback, without nodes: one etcd, and any number of API servers on it. */
import { join } from "node:path";
import { ApiServer } from "./api-server.ts";
import { type Binaries, findBinaries } from "./binaries.ts";
import { Host } from "./host.ts";
import { loopback } from "./ports.ts";

export type { ApiServer };

interface SandboxOptions {
  readonly binaries?: Binaries;
  /** Turns off etcd's fsync. Writes get cheaper than on any real cluster, so measurements must leave it off. */
  readonly fast?: boolean;
}

export class Sandbox {
  readonly binaries: Binaries;
  /** Holds data, credentials and logs, and is removed with the sandbox. */
  readonly directory: string;
  readonly #host: Host;
  readonly #etcdUrl: string;

  private constructor(binaries: Binaries, host: Host, etcdUrl: string) {
    this.binaries = binaries;
    this.directory = host.directory;
    this.#host = host;
    this.#etcdUrl = etcdUrl;
  }

  static async start(options: SandboxOptions = {}): Promise<Sandbox> {
    const binaries = options.binaries ?? (await findBinaries());
    const host = await Host.create();
    try {
      return new Sandbox(binaries, host, await startEtcd(host, binaries.etcd, options.fast ?? false));
    } catch (error) {
      await host.release();
      throw error;
    }
  }

  /** A new, empty cluster. Several can be started at once. */
  startApiServer(name: string, flags: readonly string[] = []): Promise<ApiServer> {
    return ApiServer.start({ name, flags, host: this.#host, binaries: this.binaries, etcdUrl: this.#etcdUrl });
  }

  /** Ends every program, including those still starting, and removes the directory. Safe to call again. */
  stop(): Promise<void> {
    return this.#host.release();
  }
}

async function startEtcd(host: Host, program: string, fast: boolean): Promise<string> {
  const url = `http://${loopback}:${await host.port()}`;
  const peerUrl = `http://${loopback}:${await host.port()}`;
  const args = [
    `--data-dir=${join(host.directory, "etcd")}`,
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    // A lone member still waits out an election before it serves.
    "--heartbeat-interval=20",
    "--election-timeout=100",
    ...(fast ? ["--unsafe-no-fsync"] : []),
  ];
  await host.run(program, args, join(host.directory, "etcd.log")).ready(async () => {
    const response = await fetch(`${url}/health`, { signal: AbortSignal.timeout(5000) });
    const body = await response.text();
    if (!response.ok) throw new Error(`its health check answers ${body}`);
  });
  return url;
}
