/** A Helm chart: how it is asked for, and what is kept of it. */
import { digestOf } from "../api/digest.ts";
import type { ObjectName } from "../api/object.ts";
import type { Identity } from "./charts/signers.ts";
import type { Confinable } from "./scope.ts";

/** A chart in an HTTP or OCI repository. Its templates are rendered, and its Secrets' namespaces settled. */
export interface ChartRequest extends Confinable {
  readonly repositoryURL: string;
  /** Without the repository's name in front. */
  readonly name: string;
  /** Exact, or a range. */
  readonly version: string;
  readonly credentials?: Required<ObjectName> & { readonly key?: string };
  readonly ca?: Required<ObjectName>;
  /** Set when the chart's provenance has to be verified. */
  readonly keyring?: Required<ObjectName>;
  /** Set when its Cosign signature has to be: the Secret with the key, or the identities to trust. */
  readonly signedBy?: { readonly key: Required<ObjectName> } | { readonly identities: readonly Identity[] };
  readonly insecureSkipTLSVerify?: boolean;
  readonly plainHTTP?: boolean;
  readonly passCredentialsAll?: boolean;
  readonly dependencyUpdate?: boolean;
}

/** From its Chart.yaml. */
export interface ChartInfo {
  readonly name: string;
  readonly version: string;
  readonly appVersion?: string;
  readonly icon?: string;
}

/** It is stored beside the revisions that use it, so that deploying and rolling back download nothing. */
export interface Chart {
  readonly info: ChartInfo;
  /** The .tgz file, in base64. */
  readonly archive: string;
}

/** The request as it goes into digests. */
export function unconfined(request: ChartRequest): ChartRequest {
  return { ...request, confined: undefined };
}

export function chartDigest({ archive }: Chart): string {
  return digestOf(archive);
}
