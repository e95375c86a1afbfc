/** An EKS token is a signed request for STS's GetCallerIdentity. The cluster sends it to learn who signed it. */
import { fromNodeProviderChain, fromTemporaryCredentials } from "@aws-sdk/credential-providers";
import { Hash } from "@smithy/hash-node";
import { SignatureV4 } from "@smithy/signature-v4";
import type { WorkloadIdentity } from "../../api/resources/sveltos-cluster.ts";
import type { TokenSource } from "./token.ts";

const LIFETIME_SECONDS = 900;

export function awsTokens({ clusterName, roleARN, ...settings }: NonNullable<WorkloadIdentity["aws"]>): TokenSource {
  const region = settings.region || process.env.AWS_REGION;
  if (!region) throw new Error("set aws.region, or AWS_REGION for the controller");
  // It becomes part of a host name that is sent our credentials.
  if (!/^[a-z]+(-[a-z]+)+-\d+$/.test(region)) throw new Error(`${JSON.stringify(region)} is not a region`);
  const clientConfig = { region };
  const own = fromNodeProviderChain({ clientConfig });
  const params = { RoleArn: roleARN, RoleSessionName: "fleetwright" };
  const provider = roleARN ? fromTemporaryCredentials({ masterCredentials: own, params, clientConfig }) : own;
  const hostname = `sts.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;

  return async () => {
    const credentials = await provider();
    const signingDate = new Date();
    const signer = new SignatureV4({ service: "sts", region, credentials, sha256: Hash.bind(null, "sha256") });
    const request = {
      method: "GET",
      protocol: "https:",
      hostname,
      path: "/",
      query: { Action: "GetCallerIdentity", Version: "2011-06-15" },
      headers: { host: hostname, "x-k8s-aws-id": clusterName },
    };
    const { query } = await signer.presign(request, { signingDate, expiresIn: LIFETIME_SECONDS });
    const url = `https://${hostname}/?${new URLSearchParams(query as Record<string, string>).toString()}`;
    return {
      token: `k8s-aws-v1.${Buffer.from(url).toString("base64url")}`,
      expiresAt: Math.min(signingDate.getTime() + LIFETIME_SECONDS * 1000, Number(credentials.expiration ?? Infinity)),
    };
  };
}
