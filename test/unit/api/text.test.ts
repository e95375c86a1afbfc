import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeText } from "../../../src/api/text.ts";

const encodings = {
  "UTF-8": (text) => Buffer.from(text),
  "UTF-8 with a mark": (text) => Buffer.from(`\uFEFF${text}`),
  "UTF-16LE": (text) => Buffer.from(`\uFEFF${text}`, "utf16le"),
  "UTF-16BE": (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16(),
};

test.each(Object.entries(encodings))("reads any text saved as %s", (_, encode) => {
  const texts = fc.string({ unit: "grapheme" });
  fc.assert(
    fc.property(texts, (text) => decodeText(encode(text), "file") === text),
    { seed: 1 },
  );
});

test("a replacement character that was saved as one is text like any other", () => {
  expect(decodeText(Buffer.from("a: \uFFFD"), "file")).toBe("a: \uFFFD");
});

test.each([
  ["Windows-1252", Buffer.from("a: 1\ncity: Zürich\n", "latin1"), "line 2 is not valid UTF-8"],
  ["UTF-16 without a mark", Buffer.from("a: 1", "utf16le"), "UTF-16 without a byte-order mark"],
  ["accented UTF-16 without a mark", Buffer.from("a: é", "utf16le"), "UTF-16 without a byte-order mark"],
  ["truncated UTF-16", encodings["UTF-16LE"]("a: 1").subarray(0, -1), "line 1 is not valid UTF-16LE"],
  ["UTF-32", Buffer.from("fffe000061000000", "hex"), "UTF-32"],
  ["gzip", Buffer.from("1f8b0800", "hex"), "gzip"],
])("refuses %s and names the cause", (_, bytes, cause) => {
  expect(() => decodeText(bytes, "file")).toThrow(
    expect.objectContaining({ reason: "SourceInvalid", message: expect.stringMatching(`^file: .*${cause}`) }),
  );
});
