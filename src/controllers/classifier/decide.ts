/** Which labels classifiers give one cluster. Who owns each is kept on the cluster, so it changes in the same write. */
import { z } from "zod";
import { canonicalJson } from "../../api/digest.ts";
import { ReconcileError } from "../../api/failure.ts";
import { parseJson } from "../../api/json.ts";
import { annotations } from "../../api/labels.ts";
import type { ObjectMeta, StringMap } from "../../api/object.ts";
import type { Classifier, VersionConstraint } from "../../api/resources/classifier.ts";
import { compileSelector } from "../../api/selector.ts";
import { parseConstraint, parseVersion } from "../../source/semver.ts";

export interface Claim {
  readonly classifier: string;
  readonly labels: StringMap;
  /** Undefined where that is not known, and its labels have to stay as they are. */
  readonly isMatch: boolean | undefined;
}

const stored = z.record(z.string(), z.object({ by: z.string(), was: z.string().optional() }));

/** By key: the classifier, and the value that someone else had put there. */
export type Owners = z.output<typeof stored>;

export function ownersIn(metadata: ObjectMeta): Owners {
  return stored.safeParse(parseJson(Buffer.from(metadata.annotations?.[annotations.classified] ?? ""))).data ?? {};
}

/** `claims` are in order of age, and the first to want a key that is free gets it. */
export function classified(
  metadata: ObjectMeta,
  claims: readonly Claim[],
  inherited: Owners,
): { readonly labels: StringMap; readonly owners: Owners; readonly annotation: string | undefined } {
  const labels = new Map(Object.entries(metadata.labels ?? {}));
  const owners = new Map(Object.entries({ ...inherited, ...ownersIn(metadata) }));
  const wants = (claim: Claim, key: string): boolean => claim.isMatch === true && Object.hasOwn(claim.labels, key);
  for (const [key, { by, was }] of owners) {
    const claim = claims.find(({ classifier }) => classifier === by);
    if (claim && (claim.isMatch === undefined || wants(claim, key))) continue;
    const heir = claims.find((each) => wants(each, key));
    // One that may turn out to want it must not find that profiles have left the cluster meanwhile.
    const doubter = claims.find(
      (each) => each.isMatch === undefined && Object.hasOwn(each.labels, key) && each.labels[key] === labels.get(key),
    );
    const next = heir ?? doubter;
    if (next) owners.set(key, { by: next.classifier, was });
    else {
      owners.delete(key);
      if (was === undefined) labels.delete(key);
      else labels.set(key, was);
    }
  }
  for (const { classifier, labels: wanted } of claims.filter(({ isMatch }) => isMatch)) {
    for (const [key, value] of Object.entries(wanted)) {
      if (!owners.has(key)) owners.set(key, { by: classifier, was: labels.get(key) });
      if (owners.get(key)?.by === classifier) labels.set(key, value);
    }
  }
  const record = Object.fromEntries(owners);
  return {
    labels: Object.fromEntries(labels),
    owners: record,
    annotation: owners.size > 0 ? canonicalJson(record) : undefined,
  };
}

/** Throws `InvalidSpec` for one that the API server would refuse on a cluster. */
export function labelsOf({ spec }: Classifier): StringMap {
  const matchLabels = Object.fromEntries((spec?.classifierLabels ?? []).map(({ key, value }) => [key, value]));
  try {
    compileSelector({ matchLabels }, "");
  } catch (error) {
    throw new ReconcileError("InvalidSpec", (error as Error).message.replace(".matchLabels", "spec.classifierLabels"));
  }
  return matchLabels;
}

const OPERATORS = {
  Equal: "=",
  NotEqual: "!=",
  GreaterThan: ">",
  LessThan: "<",
  GreaterThanOrEqualTo: ">=",
  LessThanOrEqualTo: "<=",
};

/** Undefined if the version is not known. A provider's suffix, as in v1.34.1-eks-1, plays no part. Throws `InvalidSpec`. */
export function meetsVersion(constraints: readonly VersionConstraint[] = [], gitVersion = ""): boolean | undefined {
  const version = parseVersion(/^v?\d+\.\d+\.\d+/.exec(gitVersion)?.[0] ?? "");
  const tests = constraints.map(({ comparison, version: text }, index) => {
    const test = text.trim() && parseConstraint(`${OPERATORS[comparison]} ${text.trim()}`);
    if (test) return test;
    throw new ReconcileError(
      "InvalidSpec",
      `spec.kubernetesVersionConstraints[${index}]: ${JSON.stringify(text)} is not a version`,
    );
  });
  return tests.length === 0 || (version && tests.every((test) => test(version)));
}
