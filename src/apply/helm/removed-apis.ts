/** Helm can neither upgrade nor uninstall a release whose record names an API version that the cluster has dropped. */
import { apiVersionOf, groupVersionKindOf, type Manifest, type ResourceType } from "../../api/object.ts";
import type { Target } from "../target.ts";
import { mapObjects } from "./output.ts";
import { describeRelease, readHeads, type ReleaseName, rewriteManifests } from "./records.ts";

/** The kinds of the former group `extensions` live on in these. */
const SUCCESSORS: Readonly<Record<string, readonly string[]>> = { extensions: ["apps", "networking.k8s.io"] };

/** Helm starts from the newest record, or from the last that was deployed. */
export async function replaceRemovedApis(target: Target, release: ReleaseName): Promise<void> {
  const heads = await readHeads(target.client, release);
  const origin = `the manifest of ${describeRelease(release)}`;
  const serve = servedVersions(target);
  for (const head of heads.filter((each) => each === heads.at(-1) || each.status === "deployed")) {
    target.checkpoint();
    await rewriteManifests(target.client, head, (text) => mapObjects(text, origin, serve));
  }
}

export async function namesRemovedApi(target: Target, manifests: readonly Manifest[]): Promise<boolean> {
  return (await servedVersions(target)(manifests)).some((served, index) => served !== manifests[index]);
}

/** Each object under a version that is served. One whose kind is not served at all has gone with it. */
function servedVersions({ discovery }: Target): (objects: readonly Manifest[]) => Promise<(Manifest | undefined)[]> {
  const types = new Map<string, ResourceType | undefined>();
  const keyOf = ({ apiVersion, kind }: Manifest): string => `${apiVersion}/${kind}`;
  return async (objects) => {
    const unseen = new Map(objects.filter((each) => !types.has(keyOf(each))).map((each) => [keyOf(each), each]));
    // Discovery remembers a kind for as long as nothing says otherwise.
    for (const object of unseen.values()) discovery.forget(groupVersionKindOf(object));
    for (const [key, object] of unseen) {
      const gvk = groupVersionKindOf(object);
      let type = await discovery.resolveAnyVersion(gvk);
      for (const group of SUCCESSORS[gvk.group] ?? [])
        type ??= await discovery.resolveAnyVersion({ ...gvk, group, version: "" });
      types.set(key, type);
    }
    return objects.map((object) => {
      const type = types.get(keyOf(object));
      return (
        type && (apiVersionOf(type) === object.apiVersion ? object : { ...object, apiVersion: apiVersionOf(type) })
      );
    });
  };
}
