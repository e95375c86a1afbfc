/** Builds the reconcilers that look into clusters or tell people. Only the leader runs them, with or without sharding. */
import { causeIndexes, causeLabels } from "../api/cause.ts";
import { configMaps, secrets as secretType } from "../api/resources/builtin.ts";
import { classifierReports } from "../api/resources/classifier.ts";
import { eventReports, eventSources } from "../api/resources/event-trigger.ts";
import { healthCheckReports, healthChecks } from "../api/resources/health-check.ts";
import { Answers } from "../cluster/answers.ts";
import { DirectInquiry } from "../cluster/direct-inquiry.ts";
import { ClassifierReconciler } from "../controllers/classifier/reconciler.ts";
import { agentInquiry } from "../controllers/cluster-agent/inquiry.ts";
import { EventTriggerReconciler } from "../controllers/event-trigger/reconciler.ts";
import { HealthCheckReconciler } from "../controllers/health-check/reconciler.ts";
import { Notifier } from "../controllers/notification/notifier.ts";
import { rolloutSituations } from "../controllers/notification/rollouts.ts";
import type { ReconcilerEnv } from "../controllers/shared/environment.ts";
import { Reports } from "../controllers/shared/reports.ts";
import { CachedClient } from "../kube/cached-client.ts";
import type { EventRecorder } from "../runtime/events.ts";
import type { Loop } from "./loops.ts";
import { type Feature, OnDemand } from "./on-demand.ts";
import { backoffOf, timingsOf } from "./options.ts";
import type { Parts } from "./parts.ts";

export function featureLoops(parts: Parts, events: EventRecorder): Loop[] {
  const { client, namespace, clock, log, observer } = parts;
  const env = { clock, log, observer, events };
  const shared = { ...parts, ...timingsOf(parts), backoff: backoffOf(parts) };

  const healthCheckFeature = (): Feature => {
    const own = {
      healthChecks: new CachedClient(client, healthChecks, { log }),
      reports: new Reports(client, healthCheckReports, log),
    };
    return {
      informers: [own.healthChecks, own.reports.cache],
      loops: () =>
        withAnswers(
          parts,
          (answers) =>
            new HealthCheckReconciler({ ...shared, ...own, answers, owners: parts.clusterHealthChecks }, env),
        ),
    };
  };
  const classifierFeature = (): Feature => {
    const reports = new Reports(client, classifierReports, log);
    return {
      informers: [reports.cache],
      loops: () =>
        withAnswers(
          parts,
          (answers) => new ClassifierReconciler({ ...shared, reports, answers, owners: parts.classifiers }, env),
        ),
    };
  };
  const triggerFeature = (): Feature => {
    const copying = { namespace, labelSelector: causeLabels.trigger, log, indexes: causeIndexes };
    const own = {
      eventSources: new CachedClient(client, eventSources, { log }),
      reports: new Reports(client, eventReports, log),
      copies: {
        ConfigMap: new CachedClient(client, configMaps, copying),
        Secret: new CachedClient(client, secretType, copying),
      },
      clusterProfiles: parts.profiles.of({ kind: "ClusterProfile" }),
    };
    return {
      informers: [own.eventSources, own.reports.cache, own.copies.ConfigMap, own.copies.Secret],
      loops: () => withAnswers(parts, (answers) => new EventTriggerReconciler({ ...shared, ...own, answers }, env)),
    };
  };
  return [
    policyNotifier(parts, env),
    new OnDemand(parts.clusterHealthChecks, healthCheckFeature, parts),
    new OnDemand(parts.classifiers, classifierFeature, parts),
    new OnDemand(parts.triggers, triggerFeature, parts),
  ];
}

function withAnswers(parts: Parts, build: (answers: Answers) => Loop): Loop[] {
  const { clusters, connections, channels, clock, log, observer } = parts;
  const direct = { ...parts, ...timingsOf(parts), mayWatch: connections.keepsOpen.bind(connections) };
  const answers = new Answers({
    inquire: (cluster, id, query, wake) =>
      cluster.hasAgent ? agentInquiry(channels, cluster, id, query) : new DirectInquiry(direct, query, wake),
    backoff: backoffOf(parts),
    clusters,
    clock,
    log,
    observer,
  });
  channels.news.add((cluster, id) => answers.askAgain(cluster, id));
  connections.replacements.add((cluster) => answers.askAgain(cluster));
  return [answers, build(answers)];
}

function policyNotifier(parts: Parts, env: ReconcilerEnv): Loop {
  const { policies, profiles, secrets, clock } = parts;
  const notifier = new Notifier(
    {
      ...timingsOf(parts),
      secrets,
      backoff: backoffOf(parts),
      senders: policies,
      situationsOf: ({ metadata }, record) =>
        rolloutSituations(
          profiles.list().filter(({ status }) => status?.policy === metadata.name),
          record,
          clock.now(),
        ),
    },
    env,
  );
  profiles.onChange((_id, current, previous) => {
    for (const profile of [current, previous]) if (profile?.status?.policy) notifier.wake(profile.status.policy);
  });
  return notifier;
}
