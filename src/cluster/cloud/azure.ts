/** AKS takes an Entra ID token, for which the pod's federated token is exchanged. */
import { WorkloadIdentityCredential } from "@azure/identity";
import type { WorkloadIdentity } from "../../api/resources/sveltos-cluster.ts";
import type { TokenSource } from "./token.ts";

/** The application that stands for every AKS API server. */
const SCOPE = "6dae42f8-4368-4678-94ff-3960e28e3630/.default";

export function azureTokens({ tenantID, clientID }: NonNullable<WorkloadIdentity["azure"]>): TokenSource {
  // The authority is the pod's AZURE_AUTHORITY_HOST. Discovery would ask the public cloud about it, which may be out of reach.
  const options = { tenantId: tenantID, clientId: clientID, disableInstanceDiscovery: true };
  const credential = new WorkloadIdentityCredential(options);
  return async () => {
    const { token, expiresOnTimestamp } = await credential.getToken(SCOPE);
    return { token, expiresAt: expiresOnTimestamp };
  };
}
