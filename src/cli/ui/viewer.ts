/** A person at the dashboard. What they may see and do is asked of the API server, and decided nowhere else. */
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import type { ObjectName, ResourceType } from "../../api/object.ts";
import { selfAccessReviews } from "../../api/resources/access.ts";
import type { KubeClient } from "../../kube/client.ts";

/** How long a right that is given or taken away may go unnoticed by a page. An action is checked when it is made. */
const REVIEW_MS = 20_000;

export class Viewer {
  readonly #reviews = new LRUCache<string, Promise<boolean>>({ max: 50_000, ttl: REVIEW_MS });
  readonly #limit = pLimit(16);

  constructor(
    readonly name: string,
    /** With this person's rights. */
    readonly client: KubeClient,
    /** If so, the server's own watches see more than they may. */
    readonly isImpersonated: boolean,
  ) {}

  may(
    verb: string,
    { group, plural: resource }: ResourceType,
    { namespace, name }: Partial<ObjectName> = {},
  ): Promise<boolean> {
    const resourceAttributes = { verb, group, resource, namespace, name };
    const key = JSON.stringify(resourceAttributes);
    const known = this.#reviews.get(key);
    if (known) return known;
    const review = this.#limit(() =>
      this.client.create(selfAccessReviews, { metadata: { name: "" }, spec: { resourceAttributes } }),
    );
    const verdict = review.then(({ status }) => status?.allowed === true);
    this.#reviews.set(key, verdict);
    verdict.catch(() => this.#reviews.delete(key));
    return verdict;
  }
}
