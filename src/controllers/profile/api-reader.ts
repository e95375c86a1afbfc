import { definitions } from "../../api/crd/definitions.ts";
import { crdName } from "../../api/crd/generate.ts";
import { type ProfileId, profileKey } from "../../api/identity.ts";
import { isTerminating } from "../../api/object.ts";
import { type CustomResourceDefinition, customResourceDefinitions } from "../../api/resources/builtin.ts";
import type { Profile } from "../../api/resources/profile.ts";
import type { RolloutPolicy } from "../../api/resources/rollout-policy.ts";
import type { ProfileScope, Sets } from "../../cluster/sets.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import type { KubeClient } from "../../kube/client.ts";
import { Coalescer } from "../../runtime/coalescer.ts";
import type { Profiles } from "./profiles.ts";

/** Live reads on which a withdrawal rests. A thousand clusters that leave together share a handful of them. */
export class ApiReader {
  readonly #profiles = new Coalescer<Profile | undefined>();
  readonly #definitions = new Coalescer<CustomResourceDefinition | undefined>();
  readonly #lists = new Coalescer<void>();

  constructor(
    private readonly client: KubeClient,
    private readonly profiles: Profiles,
    private readonly policies: CachedClient<RolloutPolicy>,
    private readonly sets: Sets,
  ) {}

  profile(id: ProfileId): Promise<Profile | undefined> {
    return this.#profiles.read(profileKey(id), () => this.profiles.fetch(id));
  }

  /** Brings in policies that the watch has not delivered yet. */
  refreshPolicies(): Promise<void> {
    return this.#lists.read("policies", () => this.policies.refresh());
  }

  /** Likewise for the profiles that might depend on this one. */
  refreshPeers({ kind, namespace }: ProfileScope): Promise<void> {
    return this.#lists.read(`${kind}/${namespace}`, () => this.profiles.of({ kind }).refresh({ namespace }));
  }

  refreshSets(id: ProfileId): Promise<void> {
    return this.#lists.read(`sets/${id.namespace}`, () => this.sets.refresh(id));
  }

  /**
   * Deleting a CRD deletes every object of its kind, which looks just like a user deleting them. The CRD is marked
   * before they are, so a read made after seeing one of them go cannot miss it.
   */
  async isUninstalling(): Promise<boolean> {
    const read = (name: string): Promise<CustomResourceDefinition | undefined> =>
      this.#definitions.read(name, () => this.client.find(customResourceDefinitions, { name }, { metadataOnly: true }));
    const installed = await Promise.all(definitions.map(({ type }) => read(crdName(type))));
    return installed.some((definition) => !definition || isTerminating(definition));
  }
}
