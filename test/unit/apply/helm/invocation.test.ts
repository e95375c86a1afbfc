import { expect, test } from "vitest";
import { objectsIn } from "../../../../src/apply/helm/output.ts";
import { complaintIn } from "../../../../src/apply/helm/errors.ts";
import { argumentsFor, checkReleases } from "../../../../src/apply/helm/options.ts";
import { patchRendered } from "../../../../src/apply/helm/post-renderer.ts";
import { release } from "./fixtures.ts";

test("neither values nor a description become an argument of their own", () => {
  const args = argumentsFor("upgrade", release({ options: { description: "--debug" } }));

  expect(args.filter((arg) => /debug|colour|red\b/.test(arg))).toEqual(["--description=--debug"]);
  expect(args.slice(-3)).toEqual(["--", "web", "./chart.tgz"]);
});

test.each([
  [{ name: "--debug" }, "releaseName must"],
  [{ namespace: "a,b" }, "releaseNamespace must"],
  [{ options: { timeout: "soon" } }, "options.timeout must"],
  [{ options: { labels: { team: "a,owner=b" } } }, '"team" is not a valid label'],
  [{ options: { labels: { "fleetwright.io/owner-name": "a" } } }, "is reserved"],
  [{}, "listed twice"],
])("%j is refused before Helm starts", (fields, message) => {
  expect(() => checkReleases([release(), release({ name: "other", ...fields }), release()])).toThrow(message);
});

test("patches leave other documents as Helm wrote them, and hooks too under nohooks", async () => {
  const job = "apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: a-}\nspec: {big: 9223372036854775807}\n";
  const hook = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, annotations: {helm.sh/hook: pre-install}}\n";
  const patches = [{ patch: "[{op: add, path: /data, value: {a: b}}]", target: { kind: "ConfigMap" }, location: "p" }];
  const text = `---\n${job}---\n${hook}`;

  expect(await patchRendered(text, release({ patches, options: { postRenderStrategy: "nohooks" } }))).toBe(text);
  expect(await patchRendered(text, release({ patches }))).toContain(`${job}---\napiVersion: v1\ndata:\n  a: b\n`);
});

test("a chart's long integers and repeated keys are no obstacle to reading or patching it", async () => {
  const text = "apiVersion: v1\nkind: A\nmetadata: {name: a}\nmax: 9223372036854775807\nb: 1\nb: 2\n";
  const patches = [{ patch: "[{op: add, path: /c, value: 3}]", target: { kind: "A" }, location: "p" }];

  expect(await patchRendered(text, release({ patches }))).toContain("b: 2\nc: 3\nkind: A\nmax: 9223372036854775807\n");
  expect(await objectsIn(text, "chart")).toMatchObject([{ max: 2 ** 63, b: 2 }]);
});

test("what Helm says is shown without its warnings and without the secret values", () => {
  const stderr = 'level=WARN msg="x"\nError: UPGRADE FAILED: "hunter2":\n  context deadline exceeded\n';

  expect(complaintIn(stderr, ["hunter2"])).toBe('UPGRADE FAILED: "***": context deadline exceeded');
});

test("a patch that multiplies what a chart rendered is TooLarge", async () => {
  const text = "---\napiVersion: v1\nkind: A\nmetadata: {name: a}\n".repeat(100);
  const patches = [{ patch: `[{op: add, path: /a, value: ${"x".repeat(1e6)}}]`, target: { kind: "A" }, location: "p" }];

  await expect(patchRendered(text, release({ patches }))).rejects.toMatchObject({
    reason: "TooLarge",
    message: expect.stringMatching(/^the output of .*web.*characters when rendered/),
  });
});
