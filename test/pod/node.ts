/** A real node for one of the sandbox's API servers: containerd and a kubelet, in namespaces of their own. */
import { mkdir, mkdtemp, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "smol-toml";
import { admitServiceAccounts } from "../../src/sandbox/api-server.ts";
import { Child } from "../../src/sandbox/child.ts";
import type { ApiServer, Sandbox } from "../../src/sandbox/sandbox.ts";
import { cleanUp } from "../support/cleanup.ts";
import { createCgroups } from "./cgroups.ts";
import { images } from "./images.ts";
import { addresses, podSubnet } from "./network.ts";
import { findKubernetes, findSystemPrograms } from "./programs.ts";

const nodeName = "node";
const init = fileURLToPath(new URL("node-init.sh", import.meta.url));

/** For the node's API server. The node's name is in no DNS. */
export const nodeFlags = [admitServiceAccounts, "--kubelet-preferred-address-types=InternalIP"];

const controllers = [
  "deployment-controller",
  "replicaset-controller",
  "statefulset-controller",
  "daemonset-controller",
  "job-controller",
  "disruption-controller",
  "garbage-collector-controller",
  "namespace-controller",
  // Takes the not-ready taint off the node.
  "node-lifecycle-controller",
  "serviceaccount-controller",
  "serviceaccount-token-controller",
  "root-ca-certificate-publisher-controller",
];

/** Resolves once the node is Ready and has every image. The server must have been started with `nodeFlags`. */
export async function startNode(sandbox: Sandbox, server: ApiServer): Promise<void> {
  const [programs, { kubelet, kubeScheduler }] = await Promise.all([findSystemPrograms(), findKubernetes()]);
  const directory = await mkdtemp(join(sandbox.directory, "node-"));
  const path = (name: string) => join(directory, name);
  await mkdir(path("cni"));
  await writeFile(path("cni/pods.conflist"), JSON.stringify(podNetwork));
  await writeFile(path("containerd.toml"), stringify(containerdConfig(dirname(programs.ptp), path("cni"))));
  await writeFile(path("kubelet.json"), JSON.stringify(kubeletConfig));
  await writeFile(path("kubeconfig"), server.kubeconfig());

  const cgroups = await createCgroups();
  const start = (program: string, args: string[], log: string) => {
    const child = new Child(program, args, path(log));
    cleanUp(() => child.stop());
    return child;
  };
  const schedulerFlags = [`--kubeconfig=${server.kubeconfigPath}`, "--leader-elect=false", "--secure-port=0"];
  start(kubeScheduler, schedulerFlags, "kube-scheduler.log");
  const joinCgroups = 'while [ "$1" != -- ]; do echo $$ > "$1/cgroup.procs" || exit; shift; done; shift; exec "$@"';
  const unshare = [programs.unshare, "--pid", "--mount-proc", "--cgroup", "--uts", "--ipc", "--kill-child"];
  const command = ["bash", init, directory, kubelet, nodeName, addresses.node, ...cgroups.hierarchies];
  const node = start("sh", ["-c", joinCgroups, "sh", ...cgroups.directories, "--", ...unshare, ...command], "node.log");

  await server.startControllerManager(controllers);
  await node.ready(() => server.kubectl("wait", `node/${nodeName}`, "--for=condition=Ready", "--timeout=5s"));
}

const podNetwork = {
  cniVersion: "0.4.0",
  name: "pods",
  plugins: [{ type: "ptp", ipam: { type: "host-local", subnet: podSubnet, routes: [{ dst: "0.0.0.0/0" }] } }],
};

function containerdConfig(cniPrograms: string, cniConfig: string) {
  return {
    version: 2,
    // It would create /opt/containerd.
    disabled_plugins: ["io.containerd.internal.v1.opt"],
    plugins: {
      "io.containerd.grpc.v1.cri": {
        sandbox_image: images.busybox,
        // Each of these needs something that a virtual machine or a CI container may lack.
        disable_apparmor: true,
        restrict_oom_score_adj: true,
        disable_hugetlb_controller: true,
        cni: { bin_dir: cniPrograms, conf_dir: cniConfig },
      },
    },
  };
}

const kubeletConfig = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
  // The sandbox's API server has no client certificate to show when it asks for logs, and only the tests share this network.
  address: addresses.node,
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: "AlwaysAllow" },
  clusterDNS: [addresses.dns],
  clusterDomain: "cluster.local",
  resolvConf: "",
  makeIPTablesUtilChains: false,
  volumePluginDir: "/var/lib/kubelet/volume-plugins",
  // The machine is not the node's to manage, whatever its swap or free disk.
  cgroupDriver: "cgroupfs",
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  oomScoreAdj: 0,
  failSwapOn: false,
  failCgroupV1: false,
  evictionHard: { "nodefs.available": "0%" },
  imageGCHighThresholdPercent: 100,
};
