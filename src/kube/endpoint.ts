/** Where an API server is, and how to prove who we are to it. */

export type RequestHeaders = Readonly<Record<string, string | string[]>>;

export interface KubeCredentials {
  readonly headers: RequestHeaders;
  /** A client certificate and its key, as PEM. */
  readonly cert?: string;
  readonly key?: string;
}

export interface Login {
  /** Cheap enough to call for every request. */
  credentials(): Promise<KubeCredentials>;
  /** The server refused the last credentials: get fresh ones next time, where there are any to get. */
  invalidate(): void;
}

export interface Endpoint {
  /** An http(s) URL with any path prefix, and without a trailing slash. */
  readonly server: string;
  /** PEM. Without it, the machine's roots are trusted. */
  readonly ca?: string;
  readonly insecureSkipTlsVerify?: boolean;
  readonly tlsServerName?: string;
  /** An http, https or socks5 URL. It may hold a password. */
  readonly proxyUrl?: string;
  /** The context's namespace, or the pod's. */
  readonly namespace?: string;
  /** Whether this is the cluster of the pod that we run in, reached as its ServiceAccount. */
  readonly isInCluster?: boolean;
  readonly login: Login;
}
