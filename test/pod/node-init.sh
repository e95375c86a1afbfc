#!/usr/bin/env bash
# The first process of a node's namespaces. When it ends, the kernel ends every container and drops every mount.
# Usage: node-init.sh DIRECTORY KUBELET NODE_NAME NODE_IP [CGROUP_V1_HIERARCHY...]
set -euo pipefail
[ $$ = 1 ] || { echo "this mounts over system directories, and runs only in the namespaces that node.ts makes" >&2; exit 1; }
directory=$1 kubelet=$2 name=$3 address=$4
shift 4

# Mounted afresh, a hierarchy has this node's cgroup as its root.
umount --recursive /sys/fs/cgroup
if [ $# = 0 ]; then
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  # Only a cgroup without processes can hand its controllers on.
  mkdir /sys/fs/cgroup/init
  mapfile -t processes < /sys/fs/cgroup/cgroup.procs
  for process in "${processes[@]}"; do echo "$process" > /sys/fs/cgroup/init/cgroup.procs; done
  read -ra controllers < /sys/fs/cgroup/cgroup.controllers
  echo "${controllers[@]/#/+}" > /sys/fs/cgroup/cgroup.subtree_control
else
  mount -t tmpfs cgroups /sys/fs/cgroup
  for hierarchy; do
    mkdir "/sys/fs/cgroup/$hierarchy"
    mount -t cgroup -o "$hierarchy" cgroup "/sys/fs/cgroup/$hierarchy"
  done
fi

# The kubelet sets these, and they belong to the whole machine.
for sysctl in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_max{keys,bytes}; do
  cat "/proc/sys/$sysctl" > "$directory/${sysctl//\//.}"
  mount --bind "$directory/${sysctl//\//.}" "/proc/sys/$sysctl"
done

# Some of the paths that containerd and the kubelet write under these cannot be configured.
for path in /run /var/lib /var/log; do
  mkdir -p "$directory$path"
  mount --bind "$directory$path" "$path"
done
mount --make-rshared /

containerd --config "$directory/containerd.toml" > "$directory/containerd.log" 2>&1 &
for archive in "$FLEETWRIGHT_POD_IMAGES"/*.tar; do
  # ctr waits for the socket.
  ctr --connect-timeout 60s --namespace k8s.io images import "$archive"
done
"$kubelet" --config "$directory/kubelet.json" --kubeconfig "$directory/kubeconfig" \
  --hostname-override "$name" --node-ip "$address" &
wait -n
