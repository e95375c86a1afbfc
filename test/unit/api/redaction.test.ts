import fc from "fast-check";
import { expect, test } from "vitest";
import { redactMessage, redactor } from "../../../src/api/redaction.ts";

const passwords = fc.stringMatching(/^[A-Z\d]{4}[!-~]{8,30}$/);
const spellings = (secret: string) => [
  secret,
  secret.toLowerCase(),
  JSON.stringify(secret).slice(1, -1),
  ...["", "u", "u:", "us:"].map((lead) => btoa(`${lead}${secret}@db`)),
];

test("a value is withheld as it is, quoted or inside base64, and the rest stays", () => {
  const property = fc.property(passwords, (secret) => {
    for (const spelling of spellings(secret)) {
      for (const redact of [(text) => redactMessage(text, [secret]), redactor([secret])]) {
        expect(redact(`image nginx:1.27 wants ${spelling} now`)).toMatch(
          /^image nginx:1\.27 wants \S{0,4}\*\*\*\S{0,4} now$/,
        );
      }
    }
  });
  fc.assert(property, { seed: 1 });
});

test("a message that quotes only a piece of a value withholds the piece", () => {
  expect(redactMessage("error near ...|horse-battery|...", ["correct-horse-battery-staple"])).toBe(
    "error near ...|***|...",
  );
});

test("a short value is withheld only where it stands alone", () => {
  expect(redactMessage('port 12 of "1" in v1', ["1"])).toBe('port 12 of "***" in v1');
});

test("a checksum is withheld from a field, and an image's digest is not", () => {
  const sum = "a".repeat(64);

  expect([sum, `nginx@sha256:${sum}`].map(redactor(["hunter2"]))).toEqual(["***", `nginx@sha256:${sum}`]);
});
