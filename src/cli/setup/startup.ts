/** Why the controller's pod is not running. */
import { messageOf } from "../../api/failure.ts";
import { type Deployment, type Pod, pods } from "../../api/resources/builtin.ts";
import type { Endpoint } from "../../kube/endpoint.ts";
import { ApiError } from "../../kube/errors.ts";
import { readText } from "../../kube/http/body.ts";
import { Transport } from "../../kube/http/transport.ts";
import { objectPath, withQuery } from "../../kube/paths.ts";

interface Obstacle {
  readonly problem: string;
  readonly advice: string;
  /** Waiting will not help. */
  readonly isFinal: boolean;
  /** A container whose last lines would say more. `lastWords` is what the kubelet kept of them. */
  readonly log?: {
    readonly pod: Pod;
    readonly container: string;
    readonly previous: boolean;
    readonly lastWords?: string;
  };
}

const PULL_FAILURES = new Set(["ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"]);
const STARTING = new Set(["ContainerCreating", "PodInitializing"]);

/** Undefined once every replica runs the current spec. With `image`, an earlier version's pods are passed over. */
export function startupObstacle(deployment: Deployment, pods: readonly Pod[], image?: string): Obstacle | undefined {
  const { metadata, spec, status = {} } = deployment;
  const describe = `See: kubectl -n ${metadata.namespace} describe deployment,pods -l app.kubernetes.io/name=fleetwright`;
  const wanted = spec?.replicas ?? 1;
  if (wanted === 0) return { problem: "its Deployment is scaled to 0", advice: "Scale it up.", isFinal: true };
  const isObserved = (status.observedGeneration ?? 0) >= (metadata.generation ?? 0);
  const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
  if (isObserved && counts.every((count) => count === wanted)) return undefined;

  const refusal =
    isObserved && status.conditions?.find((each) => each.type === "ReplicaFailure" && each.status === "True");
  if (refusal) return refused(refusal.message ?? "", metadata.namespace);

  const live = pods.filter((pod) => !pod.metadata.deletionTimestamp);
  const current = live.filter((pod) => !image || pod.spec?.containers.some((container) => container.image === image));
  const obstacles = current.flatMap((pod) => obstacleIn(pod) ?? []);
  // A webhook may have rewritten the image, so another pod's trouble is still worth telling.
  const others = live.flatMap((pod) => obstacleIn(pod) ?? []).map((obstacle) => ({ ...obstacle, isFinal: false }));
  const problem = live.length === 0 ? "no pod has been created" : "its pod is starting";
  return (
    obstacles.find(({ isFinal }) => isFinal) ??
    obstacles[0] ??
    others[0] ?? { problem, advice: describe, isFinal: false }
  );
}

function refused(message: string, namespace = ""): Obstacle {
  const isPodSecurity = message.includes("violates PodSecurity");
  const advice = isPodSecurity
    ? `The pod as shipped meets the restricted Pod Security level, so something has changed it, such as a sidecar injector. Turn that off for namespace ${namespace}.`
    : `Check the quotas and admission policies of namespace ${namespace}.`;
  return { problem: `the cluster refuses its pod: ${message}`, advice, isFinal: isPodSecurity };
}

function obstacleIn(pod: Pod): Obstacle | undefined {
  const { namespace, name } = pod.metadata;
  const { conditions = [], containerStatuses = [] } = pod.status ?? {};
  const unscheduled = conditions.find(({ type, status }) => type === "PodScheduled" && status === "False");
  if (unscheduled) {
    // An autoscaler may yet add a node.
    const problem = `no node can take pod ${name}: ${unscheduled.message ?? unscheduled.reason}`;
    return { problem, advice: "Add a node or make room on one, or give the Deployment a toleration.", isFinal: false };
  }

  const container = containerStatuses.find(({ ready }) => !ready);
  if (!container) return undefined;
  const { reason, message } = container.state?.waiting ?? {};
  const log = { pod, container: container.name, previous: false };
  const again = `Then delete the pod, so that it starts at once: kubectl -n ${namespace} delete pod ${name}`;
  const cause = message ? `${reason}: ${message}` : reason;
  if (container.state?.running) {
    return {
      problem: `pod ${name} runs but is not ready`,
      advice: "It is ready once it has listed what it watches.",
      isFinal: false,
      log,
    };
  }
  if (!reason || STARTING.has(reason)) return undefined;
  if (PULL_FAILURES.has(reason)) {
    const advice = `Check --image, and push the image or load it into the nodes. A private registry needs imagePullSecrets on ServiceAccount ${namespace}/fleetwright.\n${again}`;
    // The first failed pull may be the registry's hiccup.
    return { problem: `pod ${name} cannot pull its image (${cause})`, advice, isFinal: reason !== "ErrImagePull" };
  }
  if (reason !== "CrashLoopBackOff")
    return {
      problem: `pod ${name} cannot start (${cause})`,
      advice: again,
      isFinal: reason === "CreateContainerConfigError",
    };

  const ending = container.lastState?.terminated;
  const advice =
    ending?.reason === "OOMKilled"
      ? "It ran out of memory: raise the Deployment's limit."
      : `Mend what the log names; "exec format error" means an image for another architecture.\n${again}`;
  const problem = `pod ${name} keeps crashing (CrashLoopBackOff, exit code ${ending?.exitCode ?? "unknown"})`;
  return { problem, advice, isFinal: true, log: { ...log, previous: true, lastWords: ending?.message } };
}

type Log = NonNullable<Obstacle["log"]>;

const LINES = 10;
const TIMEOUT_MS = 10_000;

/** Never fails: the log only adds to another explanation. */
export async function describeLog(endpoint: Endpoint, log: Log): Promise<string> {
  try {
    return quote((await fetchLog(endpoint, log)) || log.lastWords || "");
  } catch (error) {
    return log.lastWords ? quote(log.lastWords) : `Its log cannot be read: ${messageOf(error)}`;
  }
}

function quote(text: string): string {
  if (text.trim() === "") return "Its log is empty.";
  const lines = text.trimEnd().split(/\r?\n/).slice(-LINES);
  return ["Its last log lines:", ...lines.map((line) => `  | ${line}`)].join("\n");
}

/** A log is plain text, which KubeClient does not read. */
async function fetchLog(endpoint: Endpoint, { pod, container, previous }: Log): Promise<string> {
  const transport = new Transport(endpoint, { timeoutMs: TIMEOUT_MS, pingIntervalMs: TIMEOUT_MS });
  try {
    const prefix = new URL(endpoint.server).pathname.replace(/\/$/, "");
    const query = { container, previous: previous && "true", tailLines: LINES, limitBytes: 32_768 };
    const path = prefix + withQuery(objectPath(pods, pod.metadata, "log"), query);
    const { headers } = await endpoint.login.credentials();
    const { status, body } = await transport.send({ method: "GET", path, headers }, AbortSignal.timeout(TIMEOUT_MS));
    const text = await readText(body);
    if (status >= 300) throw ApiError.fromResponse(status, text);
    return text;
  } finally {
    transport.disconnect();
  }
}
