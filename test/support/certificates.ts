/** A root authority, an intermediate one, and loopback servers whose certificate that one issued. */
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { createSecureServer } from "node:http2";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** Everything is removed when the test ends. */
export async function startAuthority() {
  const directory = await mkdtemp(join(tmpdir(), "authority-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  const path = (file: string) => join(directory, file);
  const read = (file: string) => readFileSync(path(file), "utf8");
  const openssl = (command: string, input?: Buffer) =>
    execFileSync("openssl", command.split(" "), { cwd: directory, input, stdio: "pipe" });
  const request = (name: string) =>
    `req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key -subj /CN=${name}`;
  /** Writes NAME.crt and NAME.key. */
  const issue = (name: string, issuer = "root", extension = "subjectAltName=IP:127.0.0.1,DNS:server.test") => {
    const signer = `-CA ${issuer}.crt -CAkey ${issuer}.key`;
    openssl(
      `x509 -req ${signer} -copy_extensions copy -out ${name}.crt`,
      openssl(`${request(name)} -addext ${extension}`),
    );
    return { cert: read(`${name}.crt`), key: read(`${name}.key`) };
  };
  openssl(`${request("root")} -x509 -out root.crt`);
  const intermediate = issue("intermediate", "root", "basicConstraints=critical,CA:TRUE").cert;
  const { cert, key } = issue("server", "intermediate");

  /** Returns its URL. It asks for a client certificate, and does without. */
  const serve = async (handler, { http2 = false } = {}) => {
    const tls = { cert: cert + intermediate, key, ca: read("root.crt"), requestCert: true, rejectUnauthorized: false };
    const server = (http2 ? createSecureServer : createServer)(tls, handler);
    const sockets = [];
    server.on("connection", (socket) => sockets.push(socket));
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => {
      server.close();
      for (const socket of sockets) socket.destroy();
    });
    return `https://127.0.0.1:${server.address().port}`;
  };
  return { directory, path, read, issue, serve };
}
