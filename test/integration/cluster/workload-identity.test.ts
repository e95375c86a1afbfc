/** The clouds are loopback mocks. The controller is a process of its own, whose environment names only those. */
import { spawn } from "node:child_process";
import { createHash, createHmac } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { startAuthority } from "../../support/certificates.ts";
import { MAIN } from "../../support/cli.ts";
import { startFleet } from "../../support/fleet.ts";

const GCP = { provider: "GCP", gcp: { projectID: "p", clusterName: "oslo", location: "europe-north1" } };
const AZURE = { provider: "Azure", azure: { tenantID: "tenant-1", clientID: "client-1" } };
const ROLE = "arn:aws:iam::123456789012:role/eks-admin";
const AWS = { provider: "AWS", aws: { clusterName: "oslo", region: "eu-north-1", roleARN: ROLE } };

async function startClouds(accessToken) {
  const authority = await startAuthority();
  const requests = [];
  const url = await authority.serve(async (request, response) => {
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    requests.push({ path: request.url, authorization: request.headers.authorization, ...form });
    const answer = (body) => response.setHeader("content-type", "application/json").end(JSON.stringify(body));
    if (request.url.endsWith("/openid-configuration")) {
      const tenant = `${url}/tenant-1`;
      return answer({
        issuer: `${tenant}/v2.0`,
        authorization_endpoint: `${tenant}/oauth2/v2.0/authorize`,
        token_endpoint: `${tenant}/oauth2/v2.0/token`,
        jwks_uri: `${tenant}/discovery/v2.0/keys`,
      });
    }
    if (request.url.startsWith("/eks/")) return answer({ gitVersion: "v1.34.1-eks-1" });
    if (!form.Action) return answer({ access_token: accessToken, token_type: "Bearer", expires_in: 3600 });
    const key = form.Action === "AssumeRole" ? "ASSUMED" : "OWN";
    const credentials =
      `<AccessKeyId>${key}</AccessKeyId><SecretAccessKey>${key}-secret</SecretAccessKey>` +
      "<SessionToken>a+session/token=</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>";
    const result = `<${form.Action}Result><Credentials>${credentials}</Credentials></${form.Action}Result>`;
    response.end(`<${form.Action}Response>${result}</${form.Action}Response>`);
  });
  const file = authority.path("federated-token");
  await writeFile(file, "the-pods-token");
  const account = {
    type: "external_account",
    audience: "//iam.googleapis.com/locations/global/workloadIdentityPools/pool/providers/hub",
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    token_url: `${url}/v1/token`,
    credential_source: { file },
  };
  await writeFile(authority.path("gcp.json"), JSON.stringify(account));
  const env = {
    HOME: authority.directory,
    NODE_EXTRA_CA_CERTS: authority.path("root.crt"),
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_ENDPOINT_URL_STS: url,
    AWS_ROLE_ARN: "arn:aws:iam::123456789012:role/fleetwright",
    AWS_WEB_IDENTITY_TOKEN_FILE: file,
    METADATA_SERVER_DETECTION: "none",
    GOOGLE_APPLICATION_CREDENTIALS: authority.path("gcp.json"),
    AZURE_AUTHORITY_HOST: url,
    AZURE_FEDERATED_TOKEN_FILE: file,
  };
  return { authority, url, requests, env };
}

async function addCluster(fleet, name, identity, endpoint, ca) {
  const caSecretRef = { name: `${name}-sveltos-ca` };
  await fleet.admin.apply({ apiVersion: "v1", kind: "Secret", metadata: caSecretRef, stringData: { "ca.crt": ca } });
  await fleet.admin.apply({
    apiVersion: "lib.projectsveltos.io/v1beta1",
    kind: "SveltosCluster",
    metadata: { name, labels: identity === AWS ? {} : fleet.labels },
    spec: { workloadIdentity: { ...identity, endpoint, caSecretRef } },
  });
  return async () => (await fleet.admin.get("SveltosCluster", name)).status;
}

/** Signature Version 4 as STS checks it, given the header that only the right cluster would add. */
function signatureOf(url, clusterName, secret) {
  const query = [...url.searchParams].filter(([key]) => key !== "X-Amz-Signature").sort(([a], [b]) => (a < b ? -1 : 1));
  const sha256 = (data) => createHash("sha256").update(data).digest("hex");
  const hmac = (key, data) => createHmac("sha256", key).update(data).digest();
  const request = [
    "GET\n/",
    query.map((pair) => pair.map(encodeURIComponent).join("=")).join("&"),
    `host:${url.host}\nx-k8s-aws-id:${clusterName}\n\nhost;x-k8s-aws-id`,
    sha256(""),
  ];
  const scope = url.searchParams.get("X-Amz-Credential").split("/").slice(1);
  const signed = ["AWS4-HMAC-SHA256", url.searchParams.get("X-Amz-Date"), scope.join("/"), sha256(request.join("\n"))];
  return hmac(scope.reduce(hmac, `AWS4${secret}`), signed.join("\n")).toString("hex");
}

test("the controller signs in to GKE, AKS and EKS with its own identity", async () => {
  const fleet = await startFleet({ start: false });
  const [gke, aks] = [await fleet.startProxy(), await fleet.startProxy()];
  const { authority, url, requests, env } = await startClouds("from-the-cloud");
  for (const proxy of [gke, aks]) {
    proxy.arrivals.add(({ headers }) => {
      if (headers.authorization === "Bearer from-the-cloud") headers.authorization = `Bearer ${proxy.server.token}`;
    });
  }
  await addCluster(fleet, "gke", GCP, gke.url, gke.server.ca);
  await addCluster(fleet, "gke-twin", GCP, gke.url.replace("https://", ""), gke.server.ca);
  await addCluster(fleet, "aks", AZURE, aks.url, aks.server.ca);
  const eks = await addCluster(fleet, "eks", AWS, `${url}/eks`, authority.read("root.crt"));
  await writeFile(authority.path("kubeconfig"), fleet.proxy.kubeconfig(fleet.management.token));
  const flags = ["--health-addr=0", "--diagnostics-address=0", "--no-leader-elect"];
  const scope = [
    `--workload-identity-namespaces=other,${fleet.namespace}`,
    "--workload-identity-endpoints=127.0.0.0/8",
  ];
  const child = spawn(
    process.execPath,
    [MAIN, "controller", `--kubeconfig=${authority.path("kubeconfig")}`, ...flags, ...scope],
    { env },
  );
  const output = Promise.all([text(child.stdout), text(child.stderr)]);
  onTestFinished(() => void child.kill("SIGKILL"));

  await fleet.deploy("web", fleet.configMap("a"));
  await fleet.until("web", "three clusters", ({ status }) => status?.clusters?.ready === 3);
  await expect.poll(eks).toMatchObject({ connectionStatus: "Healthy" });
  child.kill("SIGTERM");
  await once(child, "close");

  expect(requests.filter(({ path }) => path === "/v1/token")).toMatchObject([
    { subject_token: "the-pods-token", scope: "https://www.googleapis.com/auth/cloud-platform" },
  ]);
  expect(requests.filter(({ path }) => path.startsWith("/tenant-1/oauth2/v2.0/token"))).toMatchObject([
    {
      client_id: "client-1",
      client_assertion: "the-pods-token",
      scope: "6dae42f8-4368-4678-94ff-3960e28e3630/.default",
    },
  ]);
  expect(requests.filter(({ Action }) => Action)).toMatchObject([
    { Action: "AssumeRoleWithWebIdentity", WebIdentityToken: "the-pods-token" },
    { Action: "AssumeRole", RoleArn: ROLE },
  ]);
  const [, encoded] = /^Bearer k8s-aws-v1\.([\w-]+)$/.exec(
    requests.find(({ path }) => path === "/eks/version").authorization,
  );
  const presigned = new URL(Buffer.from(encoded, "base64url").toString());
  expect([presigned.host, Object.fromEntries(presigned.searchParams)]).toMatchObject([
    "sts.eu-north-1.amazonaws.com",
    {
      Action: "GetCallerIdentity",
      "X-Amz-Expires": "900",
      "X-Amz-Signature": signatureOf(presigned, "oslo", "ASSUMED-secret"),
    },
  ]);
  expect((await fleet.admin.get("SveltosCluster", "eks")).metadata.labels).toEqual({
    "projectsveltos.io/k8s-version": "v1.34.1",
  });
  expect((await output).join("")).not.toMatch(/from-the-cloud|the-pods-token|k8s-aws-v1/);
});

test.each([
  ["no list is given", () => undefined, "sends its cloud token nowhere"],
  [
    "its namespace is not listed",
    () => ({ namespaces: ["platform"] }),
    "not in the controller's --workload-identity-namespaces",
  ],
  [
    "its address is not listed",
    (namespace) => ({ namespaces: [namespace], endpoints: ["eks.example.com"] }),
    "not in the controller's --workload-identity-endpoints",
  ],
])("a cluster is sent nothing if %s", async (_, scopeFor, advice) => {
  const fleet = await startFleet({ start: false });
  const proxy = await fleet.startProxy();
  // With no valid region no token is asked for, so that this process would stay off the network even if the guard failed.
  const identity = { provider: "AWS", aws: { clusterName: "oslo", region: "none" } };
  const status = await addCluster(fleet, "eks", identity, proxy.url, proxy.server.ca);

  await fleet.start({ workloadIdentity: scopeFor(fleet.namespace) });

  await expect
    .poll(status)
    .toMatchObject({ failureReason: "KubeconfigInvalid", failureMessage: expect.stringContaining(advice) });
  expect(proxy.connections).toBe(0);
});
