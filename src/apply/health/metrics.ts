/** A check's Prometheus queries. The controller sends them, with credentials from the workload cluster. */
import { z } from "zod";
import { parseJson } from "../../api/json.ts";
import { describeObject } from "../../api/object.ts";
import { secrets } from "../../api/resources/builtin.ts";
import type { Check } from "../../api/spec/checks.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { AddressRule } from "../../source/address.ts";
import { type Credentials, type Fetched, FetchError, fetchUrl, httpUrl } from "../../source/http.ts";
import { refusalOf } from "../errors.ts";
import type { MetricValues } from "./judge.ts";

type MetricSource = NonNullable<Check["metricSource"]>;

/** A value could not be had. The message is safe to show. */
export class MetricError extends Error {}

const LIMITS = { timeoutMs: 10_000, maxBytes: 1 << 20 };

const sample = z.tuple([z.number(), z.string()]);
const reply = z.union([
  z.object({ status: z.literal("error"), error: z.string() }),
  z.object({ data: z.object({ resultType: z.literal("scalar"), result: sample }) }),
  z.object({ data: z.object({ resultType: z.literal("vector"), result: z.array(z.object({ value: sample })) }) }),
]);

/** A namespaced Profile's check must come with the rule from `refusePrivate`. */
export async function queryMetrics(
  client: KubeClient,
  check: Check,
  signal: AbortSignal,
  addressRule?: AddressRule,
): Promise<MetricValues> {
  const { metricSource: source, metricQueries = [] } = check;
  if (metricQueries.length === 0) return {};
  if (!source) throw new MetricError("it has metricQueries but no metricSource");
  const credentials = await credentialsOf(client, source);
  const values: [string, number][] = [];
  for (const { name, query } of metricQueries) {
    try {
      values.push([
        name,
        valueIn(await fetchUrl(queryUrl(source, query), { ...LIMITS, credentials, signal, addressRule })),
      ]);
    } catch (error) {
      if (!(error instanceof FetchError || error instanceof MetricError)) throw error;
      throw new MetricError(`query ${name}: ${error.message}`, { cause: error });
    }
  }
  return Object.fromEntries(values);
}

export function queryUrl({ url: address, path }: MetricSource, query: string): string {
  const url = httpUrl(address);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/${(path || "api/v1/query").replace(/^\//, "")}`;
  url.searchParams.set("query", query);
  return url.href;
}

/** Quotes no answer but Prometheus's own error, or status would be a way to read whatever the controller can reach. */
export function valueIn({ status, body }: Pick<Fetched, "status" | "body">): number {
  const { data: parsed } = reply.safeParse(parseJson(body));
  if (parsed && "error" in parsed) throw new MetricError(`the server answered HTTP ${status}: ${parsed.error}`);
  if (status !== 200) throw new MetricError(`the server answered HTTP ${status}`);
  if (!parsed) throw new MetricError("the answer is not a Prometheus scalar or instant vector");
  const { data } = parsed;
  const [first, ...more] = data.resultType === "scalar" ? [data.result] : data.result.map(({ value }) => value);
  if (!first) throw new MetricError("it yields no value");
  if (more.length > 0) throw new MetricError(`it yields ${more.length + 1} values; aggregate them into one`);
  return Number(first[1].replace("Inf", "Infinity"));
}

async function credentialsOf(client: KubeClient, { secretRef }: MetricSource): Promise<Credentials | undefined> {
  if (!secretRef) return undefined;
  if (!secretRef.name) throw new MetricError("metricSource.secretRef has no name");
  const name = { namespace: secretRef.namespace || "default", name: secretRef.name };
  const where = describeObject("Secret", name);
  const secret = await client.find(secrets, name).catch((error: unknown) => {
    throw new MetricError(refusalOf(error, "CheckFailed", `reading ${where}`).message);
  });
  if (!secret) throw new MetricError(`${where} does not exist in the workload cluster`);
  const text = (key: string): string => Buffer.from(secret.data?.[key] ?? "", "base64").toString();
  if (text("token")) return { token: text("token").trim() };
  if (text("username") && text("password")) return { username: text("username"), password: text("password") };
  throw new MetricError(`${where} has neither a token nor a username and password`);
}
