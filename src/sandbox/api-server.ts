/** One kube-apiserver with RBAC and ServiceAccount tokens, under its own prefix in the sandbox's etcd. */
import { execFile } from "node:child_process";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { get } from "node:https";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { KubeClient } from "../kube/client.ts";
import { parseKubeconfig } from "../kube/kubeconfig.ts";
import type { Binaries } from "./binaries.ts";
import type { Child } from "./child.ts";
import type { Host } from "./host.ts";
import { sandboxKubeconfig } from "./kubeconfig.ts";
import { loopback } from "./ports.ts";

interface ApiServerOptions {
  readonly name: string;
  /** Further flags of kube-apiserver. */
  readonly flags: readonly string[];
  readonly host: Host;
  readonly binaries: Binaries;
  readonly etcdUrl: string;
}

/** As PEM. The certificate is valid for 127.0.0.1, on any port. */
interface ServingCert {
  readonly cert: string;
  readonly key: string;
}

/** What stays the same across restarts. */
interface Setup extends ApiServerOptions {
  readonly directory: string;
  readonly port: number;
  readonly token: string;
}

/** The flag that gives Pods their tokens, for a caller that attaches a kubelet. */
export const admitServiceAccounts = "--enable-admission-plugins=ServiceAccount";

const defaultControllers = ["garbage-collector-controller", "namespace-controller"];

export class ApiServer {
  readonly name: string;
  readonly url: string;
  /** PEM. */
  readonly ca: string;
  /** Belongs to an administrator, as do `client` and the file at `kubeconfigPath`. */
  readonly token: string;
  readonly servingCert: ServingCert;
  readonly kubeconfigPath: string;
  readonly client: KubeClient;
  readonly #setup: Setup;
  readonly #controllerManagers: Child[] = [];
  #child: Child;

  private constructor(setup: Setup, child: Child, servingCert: ServingCert, client: KubeClient) {
    this.name = setup.name;
    this.url = urlOf(setup.port);
    this.ca = issuerIn(servingCert.cert);
    this.token = setup.token;
    this.servingCert = servingCert;
    this.kubeconfigPath = join(setup.directory, "kubeconfig");
    this.client = client;
    this.#setup = setup;
    this.#child = child;
  }

  static async start(options: ApiServerOptions): Promise<ApiServer> {
    const setup = await prepare(options);
    const child = await launch(setup);
    const servingCert = await readServingCert(setup.directory);
    const kubeconfig = sandboxKubeconfig([{ ...setup, url: urlOf(setup.port), ca: issuerIn(servingCert.cert) }]);
    const client = new KubeClient(await parseKubeconfig(kubeconfig, { trusted: false }));
    setup.host.own(() => client.close());
    const server = new ApiServer(setup, child, servingCert, client);
    await writeFile(server.kubeconfigPath, kubeconfig, { mode: 0o600 });
    return server;
  }

  /** `server` can name a proxy that presents `servingCert`. */
  kubeconfig({ server = this.url, token = this.token }: { server?: string; token?: string } = {}): string {
    return sandboxKubeconfig([{ name: this.name, url: server, ca: this.ca, token }]);
  }

  /** Runs kubectl as the administrator, and returns what it prints. */
  async kubectl(...args: string[]): Promise<string> {
    const { binaries, directory } = this.#setup;
    const env = { ...process.env, KUBECONFIG: this.kubeconfigPath, KUBECACHEDIR: join(directory, "kubectl-cache") };
    return (await promisify(execFile)(binaries.kubectl, args, { env, maxBuffer: Infinity })).stdout;
  }

  /** Also ends its controller managers. Its data, address and credentials stay, for `restart`. */
  async stop(): Promise<void> {
    await Promise.all([this.#child, ...this.#controllerManagers.splice(0)].map((child) => child.stop()));
  }

  /** Works on a running server and on a stopped one. */
  async restart(): Promise<void> {
    await this.#child.stop();
    this.#child = await launch(this.#setup);
  }

  /** By default it collects garbage and empties deleted namespaces, neither of which an API server does alone. */
  async startControllerManager(controllers: readonly string[] = defaultControllers): Promise<void> {
    const { binaries, directory, host } = this.#setup;
    if (!binaries.kubeControllerManager) {
      throw new Error("kube-controller-manager was not found: put it on PATH, or beside kube-apiserver");
    }
    const port = await host.port();
    const certificates = join(directory, "certificates");
    const args = [
      `--kubeconfig=${this.kubeconfigPath}`,
      `--controllers=${controllers.join(",")}`,
      `--bind-address=${loopback}`,
      `--secure-port=${port}`,
      `--tls-cert-file=${join(certificates, "apiserver.crt")}`,
      `--tls-private-key-file=${join(certificates, "apiserver.key")}`,
      `--service-account-private-key-file=${join(directory, "signing.key")}`,
      "--leader-elect=false",
      "--kube-api-qps=500",
      "--kube-api-burst=1000",
    ];
    const child = host.run(binaries.kubeControllerManager, args, join(directory, "kube-controller-manager.log"));
    this.#controllerManagers.push(child);
    await child.ready(() => expectOk(`${urlOf(port)}/healthz`, this.ca, {}));
  }
}

async function prepare(options: ApiServerOptions): Promise<Setup> {
  const { name, host } = options;
  if (!/^\w[\w.-]*$/.test(name)) throw new Error(`"${name}" cannot name an API server: use letters, digits and dashes`);
  const port = await host.port();
  const directory = await mkdtemp(join(host.directory, `${name}-`));
  const token = randomBytes(24).toString("hex");
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  await writeFile(join(directory, "signing.key"), privateKey.export({ type: "sec1", format: "pem" }));
  await writeFile(join(directory, "tokens.csv"), `${token},admin,admin,system:masters\n`);
  return { ...options, directory, port, token };
}

async function launch({ host, binaries, etcdUrl, directory, port, token, flags }: Setup): Promise<Child> {
  const args = [
    `--etcd-servers=${etcdUrl}`,
    `--etcd-prefix=/${basename(directory)}`,
    `--bind-address=${loopback}`,
    `--secure-port=${port}`,
    // A loopback address can be advertised only if nothing publishes it as the `kubernetes` Service's endpoint.
    `--advertise-address=${loopback}`,
    "--endpoint-reconciler-type=none",
    // Given no certificate, the server issues its own there, and finds it again after a restart.
    `--cert-dir=${join(directory, "certificates")}`,
    `--token-auth-file=${join(directory, "tokens.csv")}`,
    "--authorization-mode=RBAC",
    "--service-account-issuer=https://kubernetes.default.svc",
    `--service-account-key-file=${join(directory, "signing.key")}`,
    `--service-account-signing-key-file=${join(directory, "signing.key")}`,
    "--service-cluster-ip-range=10.96.0.0/16",
    // It refuses every Pod, unless a controller creates each namespace's default ServiceAccount.
    ...(flags.includes(admitServiceAccounts) ? [] : ["--disable-admission-plugins=ServiceAccount"]),
    "--allow-privileged=true",
    "--profiling=false",
    ...flags,
  ];
  const child = host.run(binaries.kubeApiserver, args, join(directory, "kube-apiserver.log"));
  await child.ready(async () => {
    const ca = issuerIn((await readServingCert(directory)).cert);
    // The built-in namespaces are created in the background, and readiness does not wait for them.
    for (const path of ["/readyz", "/api/v1/namespaces/default"]) {
      await expectOk(urlOf(port) + path, ca, { authorization: `Bearer ${token}` });
    }
  });
  return child;
}

async function readServingCert(directory: string): Promise<ServingCert> {
  const read = (file: string): Promise<string> => readFile(join(directory, "certificates", file), "utf8");
  return { cert: await read("apiserver.crt"), key: await read("apiserver.key") };
}

function issuerIn(chain: string): string {
  return chain.slice(chain.lastIndexOf("-----BEGIN CERTIFICATE-----"));
}

function urlOf(port: number): string {
  return `https://${loopback}:${port}`;
}

/** Health endpoints answer in plain text, which KubeClient does not read. */
function expectOk(url: string, ca: string, headers: Record<string, string>): Promise<void> {
  return new Promise((resolve, reject) => {
    get(url, { ca, headers, agent: false, signal: AbortSignal.timeout(10_000) }, (response) => {
      response.resume();
      if (response.statusCode === 200) resolve();
      else reject(new Error(`${url} answers HTTP ${response.statusCode}`));
    }).on("error", reject);
  });
}
