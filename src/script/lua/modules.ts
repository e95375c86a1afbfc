/** What a script can reach of the host. To offer another module, add it to `moduleLoader`. */
import yaml from "js-yaml";
import { ScriptError } from "../error.ts";
import { formatBytes } from "../limits.ts";
import { type LuaArguments, type HostFunction, type HostModule, Refusal } from "./host.ts";
import { runes } from "./runes.ts";
import { strings } from "./strings.ts";

/** What the file at the `extension` URL of `Scripts` exports. It can live in a layer that this one may not import. */
interface Extension {
  luaModules(): Record<string, HostModule>;
}

/** The function behind `require`. */
export async function moduleLoader(extension: string | undefined): Promise<HostFunction> {
  const added = extension === undefined ? {} : ((await import(extension)) as Extension).luaModules();
  const modules: ReadonlyMap<string, HostModule> = new Map(Object.entries({ json, runes, strings, ...added }));
  return (args) => {
    const name = args.text(1);
    const module = modules.get(name);
    if (module) return module;
    throw new ScriptError(`module "${name}" was not found; the modules are ${[...modules.keys()].join(", ")}`);
  };
}

/** Sveltos answers the empty string with nil, and scripts test for that. */
function nonEmpty(text: string): string {
  if (text === "") throw new Refusal("the string is empty");
  return text;
}

export const hostGlobals: HostModule = {
  base64Encode: (args) => Buffer.from(nonEmpty(args.bytes(1)), "latin1").toString("base64"),
  base64Decode: (args) => {
    const text = nonEmpty(args.bytes(1)).replace(/[\r\n]/g, "");
    if (text.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(text)) throw new Refusal("the string is not base64");
    return Buffer.from(text, "base64");
  },
};

/** Parsed text takes many times its size, before Lua's allocator has seen any of it. */
const EXPANSION = 8;

/** Kubernetes reads YAML 1.1, with its merge keys and its many booleans, and leaves dates as text. */
const schema = yaml.CORE_SCHEMA.extend({
  implicit: [
    new yaml.Type("tag:yaml.org,2002:merge", { kind: "scalar", resolve: (text) => text === "<<" }),
    new yaml.Type("tag:yaml.org,2002:bool", {
      kind: "scalar",
      resolve: (text) => /^([yYnN]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF|[Tt]rue|TRUE|[Ff]alse|FALSE)$/.test(text),
      construct: (text) => /^(y|on|t)/i.test(text),
    }),
  ],
});

function parse(args: LuaArguments, format: string, parser: (text: string) => unknown): unknown {
  const text = args.text(1);
  const limit = Math.floor(args.limits.memoryBytes / EXPANSION);
  if (text.length > limit) throw new ScriptError(`the ${format} text exceeds the size limit of ${formatBytes(limit)}`);
  try {
    return parser(text);
  } catch (error) {
    const line = error instanceof yaml.YAMLException && error.mark ? ` at line ${error.mark.line + 1}` : "";
    throw new Refusal(`invalid ${format}${line}`);
  }
}

function encodable(args: LuaArguments): unknown {
  try {
    return args.data(1);
  } catch (error) {
    throw error instanceof ScriptError ? new Refusal(error.message) : error;
  }
}

/** Failures are returned as `nil, message`, and never quote the text, which may be a Secret's. */
export const json: HostModule = {
  decode: (args) => parse(args, "JSON", JSON.parse),
  encode: (args) => JSON.stringify(encodable(args)),
  fromYAML: (args) => parse(args, "YAML", (text) => yaml.loadAll(text, null, { schema })[0]),
  toYAML: (args) => yaml.dump(encodable(args), { noArrayIndent: true, lineWidth: -1, quotingType: '"' }),
};
