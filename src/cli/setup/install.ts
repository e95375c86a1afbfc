/** `fleetwright install`. */
import { messageOf } from "../../api/failure.ts";
import { labels } from "../../api/labels.ts";
import { describeObject, isTerminating, type Manifest } from "../../api/object.ts";
import { customResourceDefinitions, deployments, namespaces } from "../../api/resources/builtin.ts";
import type { KubeClient } from "../../kube/client.ts";
import { Discovery } from "../../kube/discovery.ts";
import { howToStop, runningSveltos } from "../../runtime/predecessor.ts";
import { withClient } from "../common/connect.ts";
import { toYaml } from "../common/data.ts";
import { CliError, explain } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import { DEFAULT_CONTROLLER_NAMESPACE, type GlobalFlags } from "../common/options.ts";
import { paint } from "../common/output.ts";
import { version } from "../common/package.ts";
import { readBundle } from "./bundle.ts";
import {
  CONTROLLER,
  controllerPods,
  INSTALL_FIELD_MANAGER,
  isInstalledByUs,
  locateInstallation,
  requestedNamespace,
  resourceTypeOf,
} from "./installation.ts";
import { type PollResult, waitFor } from "./patience.ts";
import { describeLog, startupObstacle } from "./startup.ts";

export interface InstallFlags extends GlobalFlags {
  readonly image?: string;
  readonly allowLocal: boolean;
  readonly export: boolean;
  readonly wait: boolean;
  readonly timeout: number;
}

const HOW_TO_BUILD = `--image is required, because no image is published yet. Build one in a checkout of Fleetwright.

For a registry, on amd64 and arm64:
  docker buildx build --platform linux/amd64,linux/arm64 --push -t REGISTRY/fleetwright:${version} .
  fleetwright install --image REGISTRY/fleetwright:${version}

For a cluster on this machine:
  docker build -t fleetwright:${version} .
  kind load docker-image fleetwright:${version}    # or: minikube image load, k3d image import
  fleetwright install --image fleetwright:${version}`;

export async function runInstall(flags: InstallFlags, io: Io): Promise<void> {
  const { image, allowLocal } = flags;
  if (!image) throw new CliError(HOW_TO_BUILD);
  if (flags.export) {
    const namespace = requestedNamespace(flags) ?? DEFAULT_CONTROLLER_NAMESPACE;
    for (const manifest of await readBundle({ namespace, image, allowLocal })) io.out.write(`---\n${toYaml(manifest)}`);
    return;
  }
  await withClient(flags, io, async (client) => {
    const { namespace, revisionsIn } = await locateInstallation(client, flags);
    if (revisionsIn) {
      throw new CliError(
        `an earlier installation's revisions are in namespace ${revisionsIn}, and without them generated passwords would change. ` +
          `Use -n ${revisionsIn}, or give them up with: kubectl -n ${revisionsIn} delete secrets -l ${labels.digest}`,
      );
    }
    await refuseBesideSveltos(client);
    io.out.line(`Installing Fleetwright ${version} in namespace ${namespace} of ${client.server}`);
    await applyAll(client, await readBundle({ namespace, image, allowLocal }), flags.timeout, io);
    if (allowLocal)
      io.out.line("With --allow-local, whoever can write a ClusterProfile is an administrator of this cluster.");
    if (!flags.wait) return io.out.line('Installed. To see whether the controller runs, use "fleetwright check".');
    await waitFor(io, flags.timeout, () => lookAtController(client, namespace, image));
    io.out.line(paint("green", "The controller is running."), ' Add a cluster with "fleetwright register".');
  });
}

async function refuseBesideSveltos(client: KubeClient): Promise<void> {
  const [sveltos] = await runningSveltos(client);
  if (!sveltos) return;
  throw new CliError(
    `Sveltos is running, and installing would replace its CRDs. Run "fleetwright check", follow docs/guides/migrate-from-sveltos.md, and stop it first:\n  ${howToStop(sveltos)}`,
  );
}

async function applyAll(client: KubeClient, manifests: readonly Manifest[], timeoutMs: number, io: Io): Promise<void> {
  const discovery = new Discovery(client);
  const crds = manifests.filter(({ kind }) => kind === customResourceDefinitions.kind);
  for (const manifest of manifests) {
    const subject = describeObject(manifest.kind, manifest.metadata);
    // The controller exits if it finds a CRD that is not served.
    if (manifest.kind === deployments.kind) await waitFor(io, timeoutMs, () => lookAtCrds(client, crds));
    const type = await resourceTypeOf(discovery, manifest);
    const before = await client.find(type, manifest.metadata, { metadataOnly: true });
    if (before && isTerminating(before))
      throw new CliError(`${subject} is being deleted; install again once it is gone`);
    // Our Pod Security labels would shut out the pods of a namespace that is also someone else's.
    if (before && type.kind === namespaces.kind && !isInstalledByUs(before)) {
      io.out.line(`  ${subject} exists, and is left as it is`);
      continue;
    }
    const after = await client
      .apply(type, manifest, { fieldManager: INSTALL_FIELD_MANAGER, metadataOnly: true })
      .catch((cause: unknown) => {
        const isOld = messageOf(cause).includes("storedVersions");
        throw new CliError(
          `cannot apply ${subject}: ${explain(cause)}${isOld ? "; see docs/guides/migrate-from-sveltos.md" : ""}`,
          {
            cause,
          },
        );
      });
    const isSame = before?.metadata.resourceVersion === after.metadata.resourceVersion;
    io.out.line(`  ${subject} ${isSame ? "unchanged" : before ? "configured" : "created"}`);
  }
}

async function lookAtCrds(client: KubeClient, crds: readonly Manifest[]): Promise<PollResult<true>> {
  for (const { metadata } of crds) {
    const { status } = await client.get(customResourceDefinitions, metadata);
    const isServed = status?.conditions?.some((each) => each.type === "Established" && each.status === "True");
    if (!isServed) return { awaiting: `CRD ${metadata.name} to be served` };
  }
  return { done: true };
}

async function lookAtController(client: KubeClient, namespace: string, image: string): Promise<PollResult<true>> {
  const deployment = await client.get(deployments, { namespace, name: CONTROLLER });
  const obstacle = startupObstacle(deployment, await controllerPods(client, namespace), image);
  if (!obstacle) return { done: true };
  const { problem, log } = obstacle;
  const advice = log ? `${await describeLog(client.endpoint, log)}\n${obstacle.advice}` : obstacle.advice;
  if (obstacle.isFinal) throw new CliError(`the controller does not start: ${problem}\n${advice}`);
  return { awaiting: `the controller: ${problem}`, advice };
}
