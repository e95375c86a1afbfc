import { expect, test } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { release, versions } from "../../support/fleet/rollouts.ts";
import { JumpingClock } from "../../support/jumping-clock.ts";

async function startStage(list) {
  const clock = new JumpingClock();
  const fleet = await startFleet({ clusters: { oslo: {} }, controller: { clock } });
  const oslo = fleet.cluster("oslo");
  const pod = {
    restartPolicy: "Never",
    containers: [{ name: "main", image: "smoke", args: ["{{ .Cluster.metadata.name }}"] }],
  };
  const job = {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: "smoke", namespace: fleet.target },
    spec: { template: { spec: pod } },
  };
  const check = {
    name: "smoke",
    featureID: "Resources",
    jobCheck: { jobRef: await fleet.putSource("smoke", job), timeout: "2m" },
  };
  const deploy = async () => fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")], [list]: [check] });
  const running = () =>
    eventually(async () => {
      const jobs = await oslo.list("Job");
      expect(jobs).toHaveLength(1);
      return jobs[0];
    });
  /** Stands in for the Job controller. */
  const end = async (type, message = "") => {
    const now = new Date().toISOString().replace(/\.\d+/, "");
    const types = type === "Complete" ? ["SuccessCriteriaMet", type] : ["FailureTarget", type];
    const conditions = types.map((each) => ({
      type: each,
      status: "True",
      reason: type === "Failed" ? "BackoffLimitExceeded" : undefined,
      message,
    }));
    await oslo.setStatus("Job", (await running()).metadata.name, {
      conditions,
      startTime: now,
      completionTime: type === "Complete" ? now : undefined,
    });
  };
  const created = () =>
    oslo.proxy.history.filter(({ verb, resource, code }) => verb === "create" && resource === "jobs" && code !== 404)
      .length;
  return { fleet, oslo, clock, pod, deploy, running, end, created };
}

test("a Job runs once for an attempt, across crashes, gates what follows, and is removed", async () => {
  const { fleet, oslo, deploy, running, end, created } = await startStage("preDeployChecks");
  await deploy();
  expect((await running()).spec.template.spec.containers[0].args).toEqual(["oslo"]);
  await fleet.reason("web", "AwaitingJob");
  await fleet.kill();
  await fleet.start();
  await fleet.settled();
  expect(await versions(fleet, ["oslo"])).toEqual([undefined]);

  const deletion = oslo.proxy.hang({ verb: "delete", resource: "jobs" });
  await end("Complete");
  await deletion.hit();
  await fleet.kill();
  deletion.release();
  await fleet.start();

  await fleet.ready("web");
  expect([await oslo.names("Job"), created()]).toEqual([[], 1]);
});

test("a failure quotes its cause, a timeout ends a Job, and a new attempt waits for the last one's Pod", async () => {
  const { fleet, oslo, clock, pod, deploy, running, end, created } = await startStage("validateHealths");
  const addPod = async (name, status) => {
    await oslo.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default" } });
    await oslo.apply({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name, labels: { "job-name": (await running()).metadata.name } },
      spec: pod,
    });
    await oslo.setStatus("Pod", name, status);
  };
  await deploy();
  const state = { terminated: { exitCode: 3, message: "no route to the database" } };
  await addPod("first", {
    phase: "Failed",
    containerStatuses: [{ name: "main", image: "smoke", imageID: "", ready: false, restartCount: 0, state }],
  });
  await end("Failed", "Job has reached the specified backoff limit");
  const { message } = await fleet.reason("web", "CheckFailed");
  expect(message).toContain(
    "BackoffLimitExceeded: Job has reached the specified backoff limit; container main exited with 3: no route to the database",
  );
  await fleet.restart();
  await fleet.settled();
  expect([await oslo.names("Job"), created()]).toEqual([[], 1]);

  await release(fleet, "2");
  await addPod("second", { phase: "Running" });
  await release(fleet, "3");
  await fleet.until("web", "a wait", ({ status }) => status.conditions[0].message.includes("of an earlier attempt"));
  expect([await oslo.names("Job"), created()]).toEqual([[], 2]);
  await oslo.setStatus("Pod", "second", { phase: "Failed" });
  await running();
  await fleet.settled();
  clock.jump(125_000);
  expect((await fleet.reason("web", "CheckFailed")).message).toContain("did not finish within 2m");
  expect(await oslo.names("Job")).toEqual([]);
});

test("a Job gates a withdrawal, even if its source went with the profile", async () => {
  const { fleet, oslo, deploy, running, end } = await startStage("preDeleteChecks");
  await deploy();
  await fleet.ready("web");
  await fleet.deleteProfile("web", { wait: false });
  await fleet.admin.delete("ConfigMap", "smoke");
  await running();
  expect(await oslo.names("ConfigMap")).toEqual(["settings"]);
  await end("Complete");
  await fleet.gone("web");
  expect([await oslo.names("ConfigMap"), await oslo.names("Job")]).toEqual([[], []]);
});
