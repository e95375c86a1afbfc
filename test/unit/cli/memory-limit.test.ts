import { expect, test } from "vitest";
import { memoryLimitIn } from "../../../src/cli/common/daemon.ts";

test("the memory limit is read as the downward API writes it, or with a unit", () => {
  const limits = [undefined, "", "1073741824", "512Mi", "1.5Gi", "2G"].map((MEMORY_LIMIT) =>
    memoryLimitIn({ MEMORY_LIMIT }),
  );

  expect(limits).toEqual([undefined, undefined, 2 ** 30, 2 ** 29, 1.5 * 2 ** 30, 2e9]);
});

test.each(["lots", "0", "1024", "-1Gi"])("a memory limit of %s is refused", (MEMORY_LIMIT) => {
  expect(() => memoryLimitIn({ MEMORY_LIMIT })).toThrow(`MEMORY_LIMIT is "${MEMORY_LIMIT}"`);
});
