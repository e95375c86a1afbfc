/** Turns what a workload cluster said about one object into a failure that is safe to show. */
import pRetry from "p-retry";
import type { Condition } from "../api/conditions.ts";
import { type Failure, type FailureReason, ReconcileError } from "../api/failure.ts";
import { redactMessage, type Secrecy } from "../api/redaction.ts";
import type { FeatureID } from "../api/resources/cluster-summary.ts";
import {
  ApiError,
  ConnectionError,
  isConflict,
  isNamespaceTerminating,
  isTooLarge,
  isUnauthorized,
} from "../kube/errors.ts";
import { failureOf } from "../runtime/failure.ts";

export interface Problem extends Condition {
  /** A race was lost, or the cluster, a webhook or a gateway failed, which says nothing about the object. */
  readonly isTransient?: boolean;
  /** A webhook or an admission policy refused the object, or could not be asked. */
  readonly isFromAdmission?: boolean;
  readonly feature?: FeatureID;
}

export function isFromAdmission(error: unknown): boolean {
  return error instanceof ApiError && /(admission|calling) webhook|AdmissionPolicy '/.test(error.message);
}

const TRANSIENT_CODES = [408, 409, 429, 500, 502, 503, 504];

/** The API server also answers 500 to an apply that does not fit the schema or etcd, and a webhook may deny with it. */
const OWN_FAULTS = [
  /failed to (create typed|convert new) |field not declared in schema|cannot unmarshal|cannot be handled as/,
  /request is too large|larger than max/,
  /denied (the )?request/,
  // A 409, but one about who owns a field.
  /Apply failed with \d+ conflict/,
];

/** Whether what sounds like a server's failure would meet the same request again. Only the text tells. */
export function blamesRequest(message: string): boolean {
  return OWN_FAULTS.some((pattern) => pattern.test(message));
}

/** Throws whatever is not about this object, since the objects after it would fare no better. */
export function refusalOf(
  error: unknown,
  reason: FailureReason,
  subject: string,
  secrecy: Secrecy = [],
): Failure & Problem {
  if (!(error instanceof ApiError) || isUnauthorized(error)) throw asUnreachable(error);
  const message = `${subject}: ${wordsOf(error, secrecy)}`;
  if (isTooLarge(error)) return { reason: "TooLarge", message };
  const isTransient = TRANSIENT_CODES.includes(error.code) && !blamesRequest(error.message);
  return isTransient ? { reason, message, isTransient } : { reason, message };
}

/** Like `refusalOf`, for work that cannot go on after one. */
export async function about<R>(subject: string, work: () => Promise<R>, secrecy: Secrecy = []): Promise<R> {
  try {
    return await work();
  } catch (error) {
    const { reason, message } = refusalOf(error, "ApplyFailed", subject, secrecy);
    throw new ReconcileError(reason, message);
  }
}

/** Gives an error of the management cluster its reason, or `refusalOf` would take it for the workload cluster's. */
export function failAtHome(error: unknown): never {
  if (!(error instanceof ApiError || error instanceof ConnectionError)) throw error;
  const { reason, message } = failureOf(error);
  throw new ReconcileError(reason, message, { cause: error });
}

function asUnreachable(error: unknown): unknown {
  if (error instanceof ConnectionError)
    return new ReconcileError("ClusterUnreachable", error.message, { cause: error });
  if (!isUnauthorized(error)) return error;
  return new ReconcileError("ClusterUnreachable", "the cluster rejected the kubeconfig's credentials", {
    cause: error,
  });
}

function wordsOf(error: ApiError, secrecy: Secrecy): string {
  if (secrecy === "all") return withoutValues(error);
  // Further lines compare the object with the one that it replaces, whose values are not known here.
  return secrecy.length > 0 ? redactMessage(error.message.replace(/\n.*/s, ""), secrecy) : error.message;
}

const HARMLESS = [
  /^namespaces "[\w.-]+" not found$/,
  /User "[^"]+" cannot \w+ resource "[\w./-]+" in API group "[\w.-]*"/,
  /(\.[\w-]+)+: field not declared in schema/,
];

/** Validation and webhooks quote the values that they refuse, so only field names and known phrases are kept. */
function withoutValues({ code, reason, message, causes }: ApiError): string {
  const phrase = HARMLESS.map((pattern) => pattern.exec(message)?.[0]).find(Boolean);
  if (phrase) return phrase;
  const fields = [...new Set(causes.map(({ field }) => field).filter(Boolean))];
  const observed =
    `the cluster answered ${code} ${reason}`.trim() + (fields.length > 0 ? ` for ${fields.join(", ")}` : "");
  return `${observed}; the details are withheld because they may quote a Secret`;
}

/** The default install gives the controller no right to deploy to the management cluster. */
export function withLocalHint<P extends Problem>(
  problem: P,
  error: unknown,
  { local }: { readonly local?: boolean },
): P {
  if (!local || !(error instanceof ApiError) || error.code !== 403 || isNamespaceTerminating(error)) return problem;
  const hint =
    "deploymentType Local needs the overlay config/overlays/local applied, and a tenant needs rights of its own";
  return { ...problem, message: `${problem.message}; ${hint}` };
}

/** For conditional writes to an object that its own controller may be updating. Each try must read it again. */
export const RACES = {
  retries: 5,
  minTimeout: 5,
  randomize: true,
  shouldRetry: ({ error }: { error: Error }): boolean => isConflict(error),
};

/** Objects that are created side by side race to be counted in their namespace's ResourceQuota. The loser is not stored. */
export const QUOTA_RACES = {
  retries: 6,
  minTimeout: 20,
  randomize: true,
  shouldRetry: ({ error }: { error: Error }): boolean => isConflict(error) && / on resourcequotas /.test(error.message),
};

/** A workload that has just been edited gets a burst of status updates, each of which can defeat a conditional write. */
export function despiteRaces<R>(readAndWrite: () => Promise<R>): Promise<R> {
  return pRetry(readAndWrite, { ...RACES, randomize: false });
}
