/** Random day-two edits on real API servers. `MODEL_SEEDS=1-40` runs more of them than the two below. */
import { dirname } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { cli } from "../../support/cli.ts";
import { eventually } from "../../support/eventually.ts";
import { readyCondition, startFleet } from "../../support/fleet.ts";
import { serveAnyChart } from "../../support/fleet/charts.ts";
import { applyPolicy } from "../../support/fleet/rollouts.ts";
import { sourceManifest } from "../../support/fleet/sources.ts";
import { customKind, namespace, volumeClaim } from "../../support/manifests.ts";
import { contentTools } from "../../support/planes.ts";
import { uniqueName } from "../../support/unique-name.ts";
import { after, edits, firstModel, Random, wantedBy } from "../deletion/model.ts";

const [first = 1, last = first] = (process.env.MODEL_SEEDS ?? "1-2").split("-").map(Number);
const seeds = Array.from({ length: last - first + 1 }, (_, index) => first + index);

const DATA = ["claim", "crd", "namespace"];
const CLUSTERS = ["dev", "prod"];

async function startStage(hasWaves: boolean) {
  const labels = (name: string, generation: string) => ({ ring: name, generation });
  const fleet = await startFleet({
    clusters: Object.fromEntries(CLUSTERS.map((name) => [name, labels(name, "first")])),
  });
  const { release } = await serveAnyChart(fleet);
  const [group, home] = [`${uniqueName("model")}.example.com`, uniqueName("home")];
  const waves = [{ name: "dev", clusterSelector: { matchLabels: { ring: "dev" } }, soak: "1ms" }];
  if (hasWaves) await applyPolicy(fleet, { waves, maxConcurrent: 2 });

  const manifestOf = (name: string) =>
    ({ crd: customKind(group, "Widget"), claim: volumeClaim("claim", fleet.target), namespace: namespace(home) })[
      name
    ] ?? fleet.configMap(name);
  const foreign = [
    { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "foreign", namespace: fleet.target } },
    volumeClaim("foreign", home),
  ];

  /** A profile gets a new source with each edit, so that the edit is one write. */
  const documentsOf = ({ name, selects, dependsOn, objects, release: releaseName }) => {
    const through = (route) =>
      Object.keys(objects)
        .filter((each) => objects[each] === route)
        .map(manifestOf);
    const source = { kind: "ConfigMap", namespace: fleet.namespace, name: uniqueName(name) } as const;
    const spec = {
      clusterSelector: { matchLabels: { ...fleet.labels, generation: selects } },
      dependsOn,
      policyRefs: through("source").length > 0 ? [source] : [],
      helmCharts: through("chart").length > 0 ? [release(releaseName, through("chart"))] : [],
    };
    const profile = {
      apiVersion: "config.projectsveltos.io/v1beta1",
      kind: "ClusterProfile",
      metadata: { name },
      spec,
    };
    return [sourceManifest(source, through("source"), {}), profile];
  };

  const write = async (each, generation: string) => {
    if (each.type === "apply") for (const document of documentsOf(each.profile)) await fleet.admin.apply(document);
    if (each.type === "delete") await fleet.deleteProfile(each.name, { wait: false });
    for (const name of CLUSTERS) {
      if (each.type === "relabel") await fleet.cluster(name).relabel({ generation: each.generation });
      if (each.type === "deregister") await fleet.cluster(name).deregister();
      if (each.type === "register") await fleet.addCluster(name, labels(name, generation));
    }
    if (each.type === "deregister") await expect.poll(() => fleet.summaries()).toEqual([]);
  };

  /** The UID of each that exists and is not on its way out. */
  const uids = async (cluster: string, manifests) => {
    const found = await Promise.all(
      manifests.map(({ apiVersion, kind, metadata }) =>
        fleet.cluster(cluster).find(`${apiVersion}/${kind}`, metadata.name, metadata.namespace),
      ),
    );
    return found.map((live) => (live?.metadata.deletionTimestamp ? undefined : live?.metadata.uid));
  };

  const settle = async (model) => {
    await eventually(async () => {
      await fleet.settled();
      const profiles = await fleet.admin.list("ClusterProfile");
      const states = profiles.map((each) => `${each.metadata.name}: ${readyCondition(each)?.message}`);
      expect(states.sort()).toEqual(model.profiles.map(({ name }) => `${name}: 2 of 2 clusters ready`).sort());
      const inventories = (await fleet.summaries()).flatMap(({ status }) => status?.inventory ?? []);
      expect(inventories.filter(({ pending }) => pending)).toEqual([]);
    }, 90_000);
  };

  const plannedDeletions = async (writes) => {
    const stdin = writes
      .flatMap(({ profile }) => documentsOf(profile))
      .map((each) => `---\n${JSON.stringify(each)}\n`)
      .join("");
    const { stdout, stderr, code } = await cli(["plan", "-f", "-", "-o", "json"], {
      kubeconfig: fleet.management.server.kubeconfigPath,
      stdin,
    });
    expect(code, stdout + stderr).toBe(1);
    const changes = JSON.parse(stdout).profiles.flatMap((profile) => profile.changes);
    expect(changes.filter(({ action }) => action === "Conflict")).toEqual([]);
    return changes
      .filter(({ type, action }) => type === "object" && action === "Delete")
      .flatMap(({ object, clusters }) => clusters.map((cluster) => `${cluster.replace(/.*\//, "")} ${object.name}`));
  };

  const deletions = () =>
    CLUSTERS.flatMap((cluster) =>
      fleet
        .cluster(cluster)
        .proxy.writes({ verb: "delete" })
        .filter(({ name }) => !name.startsWith("sh.helm.release"))
        .map(({ name }) => `${cluster} ${name}`),
    );
  return { fleet, manifestOf, foreign, write, uids, settle, plannedDeletions, deletions };
}

test.each(seeds)(
  "day-two edits lose nothing that is wanted or foreign, as planned (seed %i)",
  { timeout: 600_000 },
  async (seed) => {
    vi.stubEnv("PATH", `${dirname((await contentTools()).helm)}:${process.env.PATH}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    const random = new Random(seed * 7919);
    const { fleet, manifestOf, foreign, write, uids, settle, plannedDeletions, deletions } = await startStage(
      seed % 2 === 0,
    );
    let model = firstModel(random);
    for (const profile of model.profiles) await write({ type: "apply", profile }, model.generation);
    await settle(model);
    for (const name of CLUSTERS) for (const manifest of foreign) await fleet.cluster(name).apply(manifest);

    const story: string[] = [];
    for (const makeEdit of random.shuffled(Object.values(edits))) {
      const edit = makeEdit(model, random);
      if (!edit) continue;
      story.push(edit.title);
      const next = after(model, edit);
      const [before, wanted] = [wantedBy(model), wantedBy(next)];
      const lasting = [...new Set([...DATA, ...before.filter((name) => wanted.includes(name))])].map(manifestOf);
      const lastingUids = () => Promise.all(CLUSTERS.map((cluster) => uids(cluster, [...lasting, ...foreign])));
      const unwanted = before.filter((name) => !wanted.includes(name) && !DATA.includes(name));
      const expected = CLUSTERS.flatMap((cluster) => unwanted.map((name) => `${cluster} ${name}`));
      const told = `after: ${story.join("; ")}`;

      const uidsBefore = await lastingUids();
      if (edit.writes.every(({ type }) => type === "apply"))
        expect(await plannedDeletions(edit.writes), told).toEqual(expected);
      fleet.forget();
      for (const each of edit.writes) await write(each, next.generation);
      await settle(next).catch((error) =>
        Promise.reject(new Error(`${told}\n${error.message}\n${JSON.stringify(error.actual)}\n${fleet.logs.text(30)}`)),
      );

      expect(await lastingUids(), told).toEqual(uidsBefore);
      expect(deletions(), told).toEqual(expected);
      for (const cluster of CLUSTERS)
        expect(await uids(cluster, wanted.map(manifestOf)), told).not.toContain(undefined);
      model = next;
    }
    expect(story.length).toBeGreaterThan(5);
  },
);
