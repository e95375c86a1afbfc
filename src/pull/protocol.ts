/**
 * What an agent and the controller may ask of each other. A release may add methods and optional fields under the same
 * number, since a side that meets one which it does not know says so. Anything else needs a new number.
 */
import { z } from "zod";
import { reportStatus } from "../api/resources/cluster-report.ts";
import { type ClusterSummary, type InventoryEntry, summaryStatus } from "../api/resources/cluster-summary.ts";
import type { ProfileId } from "../api/identity.ts";
import type { ObjectName } from "../api/object.ts";
import type { Shape } from "../api/crd/fields.ts";
import type { Deployed } from "../apply/generated.ts";
import type { Query } from "../cluster/queries.ts";

export const PROTOCOL = 1;
/** The controller serves agents from this one on. It must cover those of the release before. */
export const OLDEST_PROTOCOL = 1;

const name = z.string().max(253);
const profile = z.object({ kind: z.enum(["ClusterProfile", "Profile"]), namespace: name.optional(), name });

/** The controller checks every call against these. A `name` is that of one of the agent's own summaries. */
export const hubArguments = {
  hello: z.object({}),
  summary: z.object({ name, isLive: z.boolean() }),
  updateStatus: z.object({ name, resourceVersion: name, status: summaryStatus }),
  claimants: z.object({ cause: z.string().max(1000) }),
  cachedClaimants: z.object({ profile }),
  summaryOf: z.object({ profile }),
  share: z.object({ revision: name }),
  report: z.object({ name, status: reportStatus }),
  recorded: z.object({ name }),
  answerChanged: z.object({ id: z.string().max(300) }),
  event: z.object({
    name,
    type: z.enum(["Normal", "Warning"]),
    reason: z.string().regex(/^\w{1,64}$/),
    message: z.string(),
  }),
};

/** A `Claimant`, with names and digests in place of objects. */
export interface SentClaimant {
  readonly profile: ProfileId;
  readonly summary?: string;
  readonly tier: number;
  readonly next?: string;
  readonly isCurrent: boolean;
  readonly revisions: readonly string[];
  readonly namedReleases?: readonly Required<ObjectName>[];
}

export interface HubResults {
  /** The controller's time, in which deadlines are given. */
  readonly hello: { readonly now: number };
  /** Absence comes from a live read. */
  readonly summary: { readonly summary?: ClusterSummary };
  /** A compare-and-swap. The summary is the newest, whether or not it was written. */
  readonly updateStatus: { readonly summary?: ClusterSummary; readonly isWritten: boolean };
  readonly claimants: readonly SentClaimant[];
  readonly cachedClaimants: readonly SentClaimant[];
  readonly summaryOf: { readonly name: string };
  /** Lets the agent read the revision and its charts, and says under which name the revision is stored. */
  readonly share: { readonly noun: "revision" | "copy" };
  readonly report: void;
  readonly recorded: readonly InventoryEntry[];
  readonly event: void;
  readonly answerChanged: void;
}

export type HubMethod = keyof typeof hubArguments;
export type HubArguments<M extends HubMethod> = Shape<(typeof hubArguments)[M]>;

export interface Hub {
  call<M extends HubMethod>(method: M, args: HubArguments<M>): Promise<HubResults[M]>;
}

/** The controller's call for the answer to a query, which the agent then keeps current. Without a query, it stops that. */
export const QUERY = "query";

export interface QueryArguments {
  /** `KIND/NAME`. */
  readonly id: string;
  readonly query?: Query;
  /** Calls may overtake each other, so one to stop counts only if it is from whoever asked last. */
  readonly asker: string;
  /** The answer may have Secrets, and is sealed with this. */
  readonly publicKey: string;
}

/** Its call for what the cluster holds where a generated value would go. */
export const READ_DEPLOYED = "readDeployed";

export interface ReadDeployedArguments {
  readonly tenant?: Required<ObjectName>;
  readonly of: Deployed;
  /** The answer may be a Secret, and is sealed with this. */
  readonly publicKey: string;
}
