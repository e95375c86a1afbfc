/** The Secret that `register --pull` prints, which is all that an agent starts from. */
import { formatDuration, parseDuration } from "../api/duration.ts";
import { messageOf } from "../api/failure.ts";
import { describeObject, type StringMap } from "../api/object.ts";
import type { Secret } from "../api/resources/builtin.ts";
import { type Endpoint, parseKubeconfig } from "../kube/kubeconfig.ts";
import { selectContext } from "../kube/kubeconfig-schema.ts";
import { type AccountName, accountOf } from "../kube/tokens.ts";

export const AGENT_NAMESPACE = "fleetwright-agent";
export const JOIN_SECRET = "fleetwright-agent-join";

export interface Join {
  readonly hub: Endpoint;
  /** The agent's ServiceAccount on the hub. Its ClusterAgent and its Lease have the same name. */
  readonly account: AccountName;
  /** Short-lived. The agent exchanges it for one of its own. */
  readonly token: string;
  /** How long each of those is to last. */
  readonly tokenMs: number;
}

export function joinData(kubeconfig: string, tokenMs: number): StringMap {
  const base64 = (text: string): string => Buffer.from(text).toString("base64");
  return { kubeconfig: base64(kubeconfig), tokenDuration: base64(formatDuration(tokenMs)) };
}

export async function joinIn({ metadata, data = {} }: Secret): Promise<Join> {
  const read = (key: string): string => Buffer.from(data[key] ?? "", "base64").toString();
  try {
    const { token = "" } = selectContext(read("kubeconfig")).user;
    const account = accountOf(token);
    const tokenMs = parseDuration(read("tokenDuration").trim());
    if (!account) throw new Error("its kubeconfig has no ServiceAccount token");
    if (!tokenMs) throw new Error("its tokenDuration is not a duration such as 720h");
    return { hub: await parseKubeconfig(read("kubeconfig"), { trusted: false }), account, token, tokenMs };
  } catch (error) {
    throw new Error(`${describeObject("Secret", metadata)}: ${messageOf(error)}`, { cause: error });
  }
}
