/** GKE takes an access token of the Application Default Credentials. */
import { GoogleAuth } from "google-auth-library";
import type { TokenSource } from "./token.ts";

export function gcpTokens(): TokenSource {
  // The token is the same for every project. Given none, the library would look for one with gcloud and the metadata server.
  const auth = new GoogleAuth({ scopes: "https://www.googleapis.com/auth/cloud-platform", projectId: "-" });
  return async () => {
    const client = await auth.getClient();
    const { token } = await client.getAccessToken();
    if (!token) throw new Error("the answer has no access token");
    return { token, expiresAt: client.credentials.expiry_date ?? 0 };
  };
}
