import { expect, test } from "vitest";
import { definitions, problemWith } from "../../../src/api/crd/check.ts";
import { crdOf } from "../../../src/api/crd/generate.ts";

const summaries = definitions.find(({ type }) => type.kind === "ClusterSummary");
const SUBJECT = "CRD clustersummaries.config.projectsveltos.io";

function problemAfter(edit) {
  const crd = structuredClone(crdOf(summaries));
  const [version] = crd.spec.versions;
  edit({ version, ...version.schema.openAPIV3Schema.properties });
  return problemWith(summaries, crd);
}

test("our own CRDs have no problem", () => {
  for (const definition of definitions) expect(problemWith(definition, crdOf(definition))).toBeUndefined();
});

test("a missing CRD is named", () => {
  expect(problemWith(summaries, undefined)).toBe(`${SUBJECT} is not installed`);
});

test.each([{ served: false }, { name: "v1alpha1" }])(
  "a CRD whose only version has %o does not serve ours",
  (change) => {
    expect(problemAfter(({ version }) => Object.assign(version, change))).toBe(`${SUBJECT} does not serve v1beta1`);
  },
);

test("missing fields are named by their outermost path, inside lists too", () => {
  const problem = problemAfter(({ status }) => {
    delete status.properties.conditions;
    delete status.properties.featureSummaries.items.properties.hash;
  });

  expect(problem).toBe(`${SUBJECT} is out of date: it lacks status.conditions, status.featureSummaries[].hash`);
});

test("a missing enum value is named", () => {
  const problem = problemAfter(({ status }) =>
    status.properties.featureSummaries.items.properties.featureID.enum.pop(),
  );

  expect(problem).toBe(`${SUBJECT} is out of date: it lacks value Kustomize of status.featureSummaries[].featureID`);
});

test("a missing status subresource is named", () => {
  expect(problemAfter(({ version }) => delete version.subresources)).toMatch(/lacks the status subresource$/);
});

test("a long list of gaps is cut short", () => {
  const problem = problemAfter(({ status }) => delete status.properties);

  expect(problem).toMatch(/lacks (status\.\w+, ){4}status\.\w+ and \d+ more$/);
});

test("a newer CRD with more fields and values will do", () => {
  const problem = problemAfter(({ status }) => {
    status.properties.novelty = { type: "string" };
    status.properties.featureSummaries.items.properties.featureID.enum.push("Novelty");
  });

  expect(problem).toBeUndefined();
});

test("a CRD that keeps unknown fields will do", () => {
  const problem = problemAfter(({ status }) => {
    delete status.properties;
    status["x-kubernetes-preserve-unknown-fields"] = true;
  });

  expect(problem).toBeUndefined();
});
