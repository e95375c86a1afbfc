import { load } from "js-yaml";
import { expect, test } from "vitest";
import { renderTasks } from "../../../src/render/event/jobs.ts";

function render(template, text, use = {}) {
  const data = { text, map: { a: text, b: [1, 2] } };
  const [result] = renderTasks([{ data, texts: [{ text: template, location: "source", ...use }] }], 0);
  return result.outputs?.[0].text ?? `${result.failure.reason}: ${result.failure.message}`;
}

const REFUSED = /^TemplateInvalid: source: a value would change the YAML around it/;

test.each([
  ["a field on a new line", "spec:\n  image: {{ .text }}", "web\n  hostPID: true"],
  ["a field after a carriage return", "spec:\n  script: |\n{{ .text | indent 4 }}", "run\r  hostPID: true"],
  ["a way out of double quotes", 'spec:\n  image: "{{ .text }}"', 'web"\n  hostPID: "true'],
  ["a way out of single quotes", "spec: { image: '{{ .text }}' }", "web', hostPID: 'true"],
  ["a way out of quoted JSON", "spec: { note: '{{ toJson .map }}' }", "', hostPID: true, x: '"],
  ["a way out of a block", "spec:\n  image: {{ toYaml .text }}", "a: b\nhostPID: true"],
  ["a new value for an earlier field", "namespace: team\nname: {{ .text }}", "web\nnamespace: kube-system"],
  ["one field in place of another", "spec: { image: {{ .text }}, limit: 1 }", "web, hostPID: true } #"],
  ["another item", "hosts: [{{ .text }}]", "a, b"],
  ["a map in place of text", "values: {{ .text }}", "{ admin: true }"],
  ["a field in encoded text", "name: {{ b64dec .text }}", btoa("web\nadmin: true")],
])("text cannot bring %s", (_, template, text) => {
  expect(render(template, text)).toMatch(REFUSED);
  expect(render(`a: b\n---\n${template}`, text, { isManifests: true })).toMatch(REFUSED);
  expect(render(`{{ \`{{ if true }}\` }}\n${template}\n{{ \`{{ end }}\` }}`, text, { isTemplate: true })).toMatch(
    REFUSED,
  );
});

const hostile = 'x\', "y": [z] #\nadmin: true';

test.each([
  ["name: {{ .text }}", "registry:5000/web, and more", { name: "registry:5000/web, and more" }],
  ["name: {{ .text | quote }}", hostile, { name: hostile }],
  ["name: |-{{ .text | nindent 2 }}", hostile, { name: hostile }],
  ["{{ .text | quote }}: name", hostile, { [hostile]: "name" }],
  ["map: {{ toJson .map }}", hostile, { map: { a: hostile, b: [1, 2] } }],
  ["map: {{ nindent 2 (toYaml .map) }}", hostile, { map: { a: hostile, b: [1, 2] } }],
  ["map: {{ fromYaml .text | toYaml | nindent 2 }}", "a: 1\nb: 2", { map: { a: 1, b: 2 } }],
  ['map: {{ "{ a: 1 }" }}', "", { map: { a: 1 } }],
  ["{{ .text }}", "a: 1\nb: 2", { a: 1, b: 2 }],
])("%s takes text with punctuation", (template, text, expected) => {
  expect(load(render(template, text))).toEqual(expected);
});

test("a file that is not YAML takes any text", () => {
  expect(render("[server]\nname = {{ .text }}\n", hostile)).toBe(`[server]\nname = ${hostile}\n`);
});

test("a template that is not YAML until its second pass takes only words and quoted text", () => {
  const use = { isTemplate: true };
  const template = (value) => `{{ \`{{ if true }}\` }}- a\n{{ \`{{ else }}\` }}\n- b\nname: ${value}`;
  expect(render(template("{{ .text }}"), "web", use)).toMatch(/name: web$/);
  expect(render(template("{{ quote .text }}"), "a: b", use)).toMatch(/name: "a: b"$/);
  expect(render(template("{{ .text }}"), "web\nadmin: true", use)).toMatch(REFUSED);
});
