import { execFileSync } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { expect, onTestFinished, test } from "vitest";
import { proxyFor } from "../../../src/kube/http/hosts.ts";
import { fetchUrl } from "../../../src/source/http.ts";

test.each([
  ["https://charts.example.test", "other.test,ample.test", true],
  ["https://charts.example.test", "other.test, .example.test", false],
  ["https://charts.example.test", "example.test:443", false],
  ["https://charts.example.test", "*", false],
  ["https://10.1.2.3", "10.0.0.0/8", false],
  ["https://11.1.2.3", "10.0.0.0/8", true],
  ["https://localhost", "", false],
  ["http://charts.example.test", "", false],
])("whether %s goes through the proxy when NO_PROXY is '%s': %s", (url, NO_PROXY, expected) => {
  expect(proxyFor(new URL(url), { HTTPS_PROXY: "proxy.test:3128", NO_PROXY }) !== undefined).toBe(expected);
});

test("through a proxy, the server's certificate is still checked and the proxy sees only its own login", async () => {
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=test";
  const pem = execFileSync("openssl", request.split(" "), { encoding: "utf8", stdio: "pipe" });
  const origin = https.createServer({ key: pem, cert: pem }, ({ headers }, response) =>
    response.end(`${headers.host} ${headers.authorization}`),
  );
  const seen = [];
  const proxy = http.createServer().on("connect", ({ url, headers }, socket) => {
    seen.push([url, headers["proxy-authorization"], headers.authorization]);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    origin.emit("connection", socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  // The proxy's own port, in a spelling of loopback that is not exempt, so nothing else could be reached.
  const target = `[::ffff:7f00:1]:${proxy.address().port}`;
  const env = { HTTPS_PROXY: `http://a:b@127.0.0.1:${proxy.address().port}` };
  const options = { timeoutMs: 25_000, maxBytes: 100, env, credentials: { token: "t" } };

  expect(String((await fetchUrl(`https://${target}/`, { ...options, insecureSkipVerify: true })).body)).toBe(
    `${target} Bearer t`,
  );
  await expect(fetchUrl(`https://${target}/`, options)).rejects.toThrow(/self.signed/);
  expect(seen[0]).toEqual([target, `Basic ${btoa("a:b")}`, undefined]);
});
