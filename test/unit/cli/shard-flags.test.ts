import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { Output } from "../../../src/cli/common/output.ts";
import { type ControllerFlags, shardingOf } from "../../../src/cli/controller.ts";
import { createProgram } from "../../../src/cli/program.ts";
import { cli } from "../../support/cli.ts";

const out = new Output({ write: () => {} }, {});
const io = { out, err: out, stdin: Readable.from([]), env: {}, isTerminal: false, signal: AbortSignal.abort() };

function shardingFor(args: string[]) {
  const controller = createProgram("fleetwright", io).commands.find((each) => each.name() === "controller")!;
  expect(controller.parseOptions(args)).toEqual({ operands: [], unknown: [] });
  return shardingOf(controller.opts<ControllerFlags>());
}

test.each([
  [[], undefined],
  [["--shard-key="], { type: "key", key: "" }],
  [["--shard-key", ""], { type: "key", key: "" }],
  [["--shard-key=Lima / south=1"], { type: "key", key: "Lima / south=1" }],
  [["--shard-key", "south", "--no-leader-elect"], { type: "key", key: "south" }],
  [["--auto-shard"], { type: "automatic" }],
  [["--auto-shard", "--shard-key="], { type: "automatic" }],
])("%j shards as %j", (args, sharding) => {
  expect(shardingFor(args)).toEqual(sharding);
});

test.each(["--shard-key=south", "--no-leader-elect"])("--auto-shard with %s is refused, naming both", async (flag) => {
  const { code, stderr } = await cli(["controller", "--kubeconfig=/no/such/kubeconfig", "--auto-shard", flag]);

  expect(code).toBe(1);
  expect(stderr).toMatch(new RegExp(`^error: --auto-shard .* ${flag.split("=")[0]}\n$`));
});
