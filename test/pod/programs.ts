/** What the pod tests need of the machine. */
import { delimiter } from "node:path";
import { findPrograms } from "../../src/sandbox/binaries.ts";
import { controlPlane, findExecutable } from "../../src/sandbox/tools.ts";

const cniDirectories = ["/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"];

/** Each with the Debian package that has it. */
const systemPrograms = {
  buildah: "buildah",
  containerd: "containerd",
  ctr: "containerd",
  runc: "runc",
  ptp: "containernetworking-plugins",
  busybox: "busybox-static",
  ip: "iproute2",
  unshare: "util-linux",
};

export type SystemPrograms = Readonly<Record<keyof typeof systemPrograms, string>>;

/** One error names everything that is missing. */
export async function findSystemPrograms(): Promise<SystemPrograms> {
  if (process.platform !== "linux" || process.getuid?.() !== 0) {
    throw new Error("the pod tests run a kubelet, so they need Linux and root");
  }
  const path = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  const found: Record<string, string | undefined> = {};
  for (const file of Object.keys(systemPrograms)) {
    found[file] = await findExecutable(file, file === "ptp" ? cniDirectories : path);
  }
  const missing = Object.entries(systemPrograms).filter(([file]) => !found[file]);
  if (missing.length === 0) return found as SystemPrograms;
  const packages = [...new Set(missing.map(([, name]) => name))];
  throw new Error(
    `the pod tests need ${missing.map(([file]) => file).join(", ")}. On Debian: apt-get install ${packages.join(" ")}`,
  );
}

/** They come in the API server's package, so this shares the sandbox's cache entry. */
export function findKubernetes(onInstall?: (message: string) => void) {
  const server = (file: string) => ({ ...controlPlane.tools.kubeApiserver, file });
  const tools = {
    ...controlPlane.tools,
    kubeControllerManager: server("kube-controller-manager"),
    kubeScheduler: server("kube-scheduler"),
    kubelet: server("kubelet"),
  };
  return findPrograms<Record<keyof typeof tools, string>>({ title: "the Kubernetes binaries", tools }, { onInstall });
}
