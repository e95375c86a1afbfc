/** `fleetwright render` */
import { describeCluster, describeProfile, profileIdOf } from "../../api/identity.ts";
import { keyOf, type Manifest } from "../../api/object.ts";
import type { Secrecy } from "../../api/redaction.ts";
import type { Profile } from "../../api/resources/profile.ts";
import { objectsIn } from "../../apply/helm/output.ts";
import { CHART_FILE } from "../../apply/helm/options.ts";
import { describeRelease } from "../../apply/helm/records.ts";
import { withoutSecrets } from "../../apply/preview/diff.ts";
import type { Target } from "../../apply/target.ts";
import { type Cluster, isSveltosCluster } from "../../cluster/cluster.ts";
import { readSnapshot } from "../../controllers/profile/read.ts";
import { KubeClient } from "../../kube/client.ts";
import { Discovery } from "../../kube/discovery.ts";
import { subscribingReader } from "../../revision/references.ts";
import { type Revision, secrecyOf, secretsOfRelease, type WantedRelease } from "../../revision/revision.ts";
import { toYaml } from "../common/data.ts";
import { CliError } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import { sanitizeLine } from "../common/sanitize.ts";
import { summaryOf } from "./forecast.ts";
import { onCluster, type PlannedCluster, revisionOf } from "./rehearsal.ts";
import { clusterNameOf } from "./report.ts";
import { withWorld, type World, type WorldFlags } from "./world.ts";

export interface RenderFlags extends WorldFlags {
  readonly cluster: string;
}

interface Document {
  readonly origin: string;
  readonly manifest: Manifest;
  readonly secrecy: Secrecy;
}

export async function runRender(name: string, flags: RenderFlags, io: Io): Promise<void> {
  const warn = (message: string): void => io.err.line(`warning: ${message}`);
  const documents = await withWorld(flags, io, async (world) => {
    const profile = findProfile(world, name, flags.namespace);
    const cluster = findCluster(world, flags.cluster, profile.metadata.namespace ?? flags.namespace);
    const snapshot = await readSnapshot(world, profile, undefined, () => {});
    const title = describeProfile(snapshot.id);
    if (snapshot.content.type === "deleted") throw new CliError(`${title} is being deleted`);
    if ("failure" in snapshot.content) throw new CliError(`${title}: ${snapshot.content.failure.message}`);
    if (!snapshot.selection?.includes(cluster, cluster)) warn(`${title} does not select ${describeCluster(cluster)}`);

    const summary = summaryOf(world, snapshot, cluster);
    const proposal = await world.assigner.propose(
      snapshot,
      cluster,
      summary,
      subscribingReader(world, () => {}),
    );
    const revision = await revisionOf(world, proposal);
    const objects = revision.objects.map((object) => ({
      origin: `${object.location}${object.local ? ", for the management cluster" : ""}`,
      manifest: object.manifest,
      secrecy: secrecyOf(object),
    }));
    return [...objects, ...(await renderReleases(world, { snapshot, cluster, summary, proposal }, revision, warn))];
  });
  for (const { origin, manifest, secrecy } of documents) {
    const shown = flags.showSecrets ? manifest : withoutSecrets(manifest, secrecy);
    io.out.write(`---\n# Source: ${sanitizeLine(origin)}\n${toYaml(shown)}`);
  }
}

function findProfile({ profiles }: World, text: string, namespace: string | undefined): Profile {
  const [first = "", second] = text.split("/");
  const namespaced = second === undefined ? { namespace, name: first } : { namespace: first, name: second };
  const profile =
    (namespaced.namespace === undefined ? undefined : profiles.get({ kind: "Profile", ...namespaced })) ??
    profiles.get({ kind: "ClusterProfile", name: text });
  if (profile) return profile;
  const namesakes = profiles.list().filter(({ metadata }) => metadata.name === namespaced.name);
  const hint = namesakes.map((each) => describeProfile(profileIdOf(each))).join(", ");
  throw new CliError(`there is no profile ${text}${hint && `; did you mean ${hint}?`}`);
}

function findCluster({ clusters }: World, text: string, namespace: string | undefined): Cluster {
  const exact = clusters.list().filter((each) => clusterNameOf(each) === text);
  const named = exact.length > 0 ? exact : clusters.list().filter((each) => [each.name, keyOf(each)].includes(text));
  const near = named.filter((each) => each.namespace === namespace);
  const [cluster, ...others] = near.length > 0 ? near : named;
  if (!cluster) throw new CliError(`there is no cluster ${text}`);
  if (others.length > 0)
    throw new CliError(`several clusters are called ${text}; name one of ${named.map(clusterNameOf).join(", ")}`);
  return cluster;
}

async function renderReleases(
  world: World,
  subject: PlannedCluster,
  revision: Revision,
  warn: (message: string) => void,
): Promise<Document[]> {
  const releases = revision.releases?.filter((release) => release.action === "Install") ?? [];
  if (releases.length === 0) return [];
  const reached = await onCluster(world, subject, revision, async ({ target }) => target);
  if ("unreachable" in reached) warn(`charts are rendered without the cluster: ${reached.unreachable}`);
  const { object } = subject.cluster;
  const version = isSveltosCluster(object) ? object.status?.version : undefined;
  const withoutCluster = (release: WantedRelease): Promise<Document[]> =>
    template(world, nowhere(world, subject), release, version ? [`--kube-version=${version}`] : []);

  const documents: Document[] = [];
  for (const release of releases) {
    if ("unreachable" in reached) documents.push(...(await withoutCluster(release)));
    else {
      // Helm refuses kinds that the cluster does not serve yet. A chart that is broken fails the second time too.
      const rendering = template(world, reached.result, release, ["--dry-run=server", "--take-ownership"]).catch(
        async () => {
          const rendered = await withoutCluster(release);
          warn(`${describeRelease(release)} is rendered without the cluster, which refused it`);
          return rendered;
        },
      );
      documents.push(...(await rendering));
    }
  }
  return documents;
}

async function template(
  world: World,
  target: Target,
  release: WantedRelease,
  flags: readonly string[],
): Promise<Document[]> {
  const { namespace, name, chart, options } = release;
  const secrets = secretsOfRelease(release);
  const args = [
    "template",
    `--namespace=${namespace}`,
    "--values=-",
    "--skip-tests",
    `--include-crds=${!options?.skipCRDs}`,
    `--no-hooks=${Boolean(options?.disableHooks)}`,
    `--skip-schema-validation=${Boolean(options?.skipSchemaValidation)}`,
    ...flags,
    "--",
    name,
    CHART_FILE,
  ];
  const invocation = { release, args, chart: chart.digest, inputs: release, secrets };
  const origin = `${describeRelease(release)}, chart ${chart.name} ${chart.version}`;
  const manifests = await objectsIn(await world.applyTools.helm.run(target, invocation), origin);
  return manifests.map((manifest) => ({ origin, manifest, secrecy: manifest.kind === "Secret" ? "all" : secrets }));
}

/** Helm is always given a kubeconfig, though `template` alone connects to nothing. */
function nowhere({ clock, signal, showsSecrets }: World, { snapshot, cluster }: PlannedCluster): Target {
  const login = { credentials: async () => ({ headers: {} }), invalidate: () => {} };
  const endpoint = { server: "https://cluster.invalid", login };
  const client = new KubeClient(endpoint);
  const connection = { client, discovery: new Discovery(client), endpoint };
  const pair = { profile: snapshot.id, cluster };
  return {
    ...connection,
    pair,
    isLocal: false,
    showsSecrets,
    audit: { deleted() {}, handedOver() {}, kept() {} },
    openLocal: async () => connection,
    clock,
    signal,
    checkpoint: () => {},
  };
}
