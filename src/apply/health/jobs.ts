/** Checks that run a Job. Each is on record before it is created, and its result before it is deleted. */
import type { Condition } from "../../api/conditions.ts";
import { observedConditionOf, orderOf } from "../../api/desired-state.ts";
import { digestOf } from "../../api/digest.ts";
import { parseDuration } from "../../api/duration.ts";
import { annotations, MANAGED_BY } from "../../api/labels.ts";
import { type Draft, describeObject, type Manifest } from "../../api/object.ts";
import { redactor } from "../../api/redaction.ts";
import { type Job, jobs, namespaces, type Pod, pods } from "../../api/resources/builtin.ts";
import type { JobRun } from "../../api/resources/cluster-summary.ts";
import type { JobCheck } from "../../api/spec/checks.ts";
import { shorten } from "../../api/wording.ts";
import { isConflict, isNotFound } from "../../kube/errors.ts";
import { jobKeyOf, type Revision, type RevisionObject, secrecyOf } from "../../revision/revision.ts";
import { timestamp } from "../../runtime/clock.ts";
import type { Attempt } from "../attempt.ts";
import { refusalOf } from "../errors.ts";
import type { Target } from "../target.ts";
import type { Hold } from "./hold.ts";

interface Runner {
  readonly attempt: Attempt;
  readonly target: Target;
}

const DEFAULT_TIMEOUT = "5m";
/** Kubernetes removes what is left if the controller never comes back to it. */
const TTL_SECONDS = 86_400;

/** `place` tells the check from the others of its attempt. */
export async function runJobCheck(
  runner: Runner,
  { jobRef, timeout = DEFAULT_TIMEOUT }: JobCheck,
  place: string,
  revision: Revision | undefined,
): Promise<Hold | undefined> {
  const { attempt, target } = runner;
  const { client, clock } = target;
  const object = revision?.jobs?.[jobKeyOf(jobRef)];
  const timeoutMs = parseDuration(timeout || DEFAULT_TIMEOUT);
  if (!object) return { message: "its Job is in no stored revision" };
  if (!timeoutMs) return { message: `the timeout ${JSON.stringify(timeout)} is not a duration such as 5m` };
  const { namespace = "default", name: given } = object.manifest.metadata;
  const name = `${given.slice(0, 50).replace(/[.-]+$/, "")}-${digestOf([attemptIdOf(attempt), place]).slice(-10)}`;
  const subject = describeObject("Job", { namespace, name });
  try {
    const earlier = await clearEarlierJobs(runner);
    if (earlier) return earlier;
    let run = attempt.jobs.find((each) => each.name === name);
    run ??= await record(runner, { attempt: attemptIdOf(attempt), namespace, name, startTime: timestamp(clock) });
    if (!run.result) {
      const job = (await client.find(jobs, run)) ?? (await create(target, object.manifest, run, timeoutMs));
      // The start is kept to the second, rounded down.
      const until = Date.parse(run.startTime) + 1000 + timeoutMs;
      const ended = job.status?.conditions?.find(
        ({ type, status }) => status === "True" && ["Complete", "Failed"].includes(type),
      );
      if (!ended && clock.now() < until)
        return {
          message: `${subject} is running`,
          isPending: true,
          until,
          interest: { client, type: jobs, namespace, name },
        };
      const cause = ended
        ? [ended.reason, ended.message].filter(Boolean).join(": ")
        : `it did not finish within ${timeout}`;
      const message =
        ended?.type === "Complete"
          ? undefined
          : [cause, await troubleOf(target, run, object)].filter(Boolean).join("; ");
      run = await record(runner, {
        ...run,
        result: message === undefined ? "Complete" : "Failed",
        message: message && shorten(message, 1000),
      });
    }
    await remove(target, run);
    const remedy = `to run it again, give the ClusterSummary a new ${annotations.retrigger} annotation`;
    return run.result === "Complete" ? undefined : { message: `${subject} failed: ${run.message}; ${remedy}` };
  } catch (error) {
    return { message: refusalOf(error, "CheckFailed", subject, secrecyOf(object)).message };
  }
}

/** Ends the Jobs of earlier attempts. It holds for as long as one still has a Pod, so that no check runs twice at once. */
export async function clearEarlierJobs({ attempt, target }: Runner): Promise<Hold | undefined> {
  const earlier = attempt.jobs.filter((run) => run.attempt !== attemptIdOf(attempt));
  if (earlier.length === 0) return undefined;
  for (const run of earlier) {
    await remove(target, run);
    const isRunning = ({ status }: Pod): boolean => status?.phase !== "Succeeded" && status?.phase !== "Failed";
    if (run.result !== "Complete" && (await podsOf(target, run)).some(isRunning))
      return { message: `${describeObject("Job", run)}, of an earlier attempt, is being stopped`, isPending: true };
  }
  attempt.note({ jobs: attempt.jobs.filter((run) => !earlier.includes(run)) });
  return undefined;
}

function attemptIdOf({ summary: { metadata }, desired }: Attempt): string {
  return digestOf([metadata.uid, desired.attempt, metadata.annotations?.[annotations.retrigger] ?? ""]).slice(-10);
}

async function record({ attempt }: Runner, run: JobRun): Promise<JobRun> {
  const message = `${describeObject("Job", run)} is running`;
  const condition: Condition = observedConditionOf(attempt.summary) ?? {
    reason: orderOf(attempt.summary) ? "Withdrawing" : "AwaitingJob",
    message,
  };
  await attempt.report({ condition, jobs: [...attempt.jobs.filter(({ name }) => name !== run.name), run] });
  return run;
}

/** A check that comes before the first deployment may be the first thing in its namespace. */
async function create(
  target: Target,
  manifest: Manifest,
  { namespace, name }: JobRun,
  timeoutMs: number,
): Promise<Job> {
  const { client } = target;
  const { metadata, spec } = manifest as Manifest & Required<Pick<Job, "spec">>;
  const limits = { activeDeadlineSeconds: Math.ceil(timeoutMs / 1000), ...spec, ttlSecondsAfterFinished: TTL_SECONDS };
  const job: Draft<Job> = {
    metadata: { ...metadata, namespace, name, labels: { ...metadata.labels, ...MANAGED_BY } },
    spec: limits,
  };
  const send = (): Promise<Job> => client.create(jobs, job, { fieldValidation: "Strict" });
  target.checkpoint();
  return send().catch(async (error: unknown) => {
    if (isConflict(error)) return client.get(jobs, { namespace, name });
    if (!isNotFound(error)) throw error;
    await client.create(namespaces, { metadata: { name: namespace } }).catch((cause: unknown) => {
      if (!isConflict(cause)) throw cause;
    });
    return send();
  });
}

async function remove({ client }: Target, run: JobRun): Promise<void> {
  const job = await client.find(jobs, run, { metadataOnly: true });
  if (job) await client.delete(jobs, { ...job.metadata, resourceVersion: undefined });
}

async function podsOf({ client }: Target, { namespace, name }: JobRun): Promise<Pod[]> {
  return (await client.list(pods, { namespace, labelSelector: `job-name=${name}` })).items;
}

/** What its last Pod's containers say. Their logs are not read, as those may hold anything. */
async function troubleOf(target: Target, run: JobRun, object: RevisionObject): Promise<string | undefined> {
  const found = await podsOf(target, run).catch(() => []);
  const { status } =
    found
      .sort((a, b) => String(a.metadata.creationTimestamp).localeCompare(String(b.metadata.creationTimestamp)))
      .at(-1) ?? {};
  const secrecy = secrecyOf(object);
  const [first] = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].flatMap(
    ({ name, state, lastState }) => {
      const ended = state?.terminated ?? lastState?.terminated;
      const what = ended?.exitCode
        ? `exited with ${ended.exitCode}`
        : state?.waiting?.reason && `is in ${state.waiting.reason}`;
      const said = (ended ?? state?.waiting)?.message?.trim();
      return what
        ? [`container ${name} ${what}${said && secrecy !== "all" ? `: ${redactor(secrecy)(said)}` : ""}`]
        : [];
    },
  );
  return first;
}
