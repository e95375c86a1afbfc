import { digestOf } from "../../../src/api/digest.ts";
import { contentSpecOf, resolveVersion, versionDigest } from "../../../src/revision/profile-version.ts";
import { Renderer } from "../../../src/revision/renderer.ts";
import { revisionDigest } from "../../../src/revision/revision.ts";
import { systemClock } from "../../../src/runtime/clock.ts";
import { objectKey } from "../../../src/source/objects.ts";
import { sourceKey } from "../../../src/source/sources.ts";

export const profile = { kind: "ClusterProfile", name: "web" };

export const ref = (name, fields = {}) => ({ kind: "ConfigMap", namespace: "shared", name, ...fields });

export const source = (files, annotations = {}) => ({ digest: digestOf({ annotations, files }), annotations, files });

/** Serves sources and objects by key, and records what was asked for. */
export function reader(things) {
  const reads = [];
  const serve = (keyOf) => async (id) => {
    reads.push(keyOf(id));
    return things[keyOf(id)];
  };
  return { read: { source: serve(sourceKey), object: serve(objectKey) }, reads };
}

export function cluster(name = "oslo", { namespace = "east", labels = {}, type = "Sveltos", ...fields } = {}) {
  const object = { metadata: { name, namespace, labels, uid: name, resourceVersion: "1" }, ...fields };
  return { type, namespace, name, uid: name, object };
}

export function newRenderer(deps = {}, worker?) {
  const chartStore = { pin: async ({ name, version }) => ({ name, version, digest: "v1-chart" }) };
  return new Renderer({ clock: systemClock, chartStore, ...deps }, worker);
}

export async function gather(spec, things, { on = cluster(), owner = profile, renderer = newRenderer() } = {}) {
  const { read } = reader(things);
  const version = await resolveVersion(owner, contentSpecOf(owner, spec), read);
  return renderer.gather({ digest: versionDigest(version), version }, on, read);
}

export async function revisionOf(
  spec,
  things,
  { previous, live = async () => undefined, renderer = newRenderer(), ...options } = {},
) {
  const inputs = await gather(spec, things, { ...options, renderer });
  return (
    await renderer.render(inputs, {
      key: previous ? revisionDigest(previous) : "",
      previous: async () => previous,
      isApplied: true,
      live,
    })
  ).revision;
}
