import { compareVersions, formatVersion, parseConstraint, parseVersion, type Version } from "../../../source/semver.ts";
import { TemplateError } from "../budget.ts";
import { type Callable, define } from "../callable.ts";
import { type Value, wrongType } from "../values.ts";
import { type FunctionFamily, Struct } from "./family.ts";

function read(text: string): Version {
  const version = parseVersion(text);
  if (!version) throw new TemplateError("the text is not a semantic version");
  return version;
}

class Semver extends Struct {
  readonly typeName = "*semver.Version";
  readonly kind = "ptr";

  constructor(readonly version: Version) {
    super();
  }

  toString(): string {
    return formatVersion(this.version);
  }

  protected methods(): FunctionFamily {
    const { version } = this;
    const { major, minor, patch, prerelease, metadata, original } = version;
    const comparing = (result: (order: number) => Value): Callable =>
      define(["any"], ([other]) => {
        if (!(other instanceof Semver)) throw wrongType("a version", other);
        return result(compareVersions(version, other.version));
      });
    const next = (numbers: string): Callable =>
      define([], () => new Semver(read((original.startsWith("v") ? "v" : "") + numbers)));
    return {
      Major: define([], () => BigInt(major)),
      Minor: define([], () => BigInt(minor)),
      Patch: define([], () => BigInt(patch)),
      Prerelease: define([], () => prerelease),
      Metadata: define([], () => metadata),
      Original: define([], () => original),
      String: define([], () => this.toString()),
      Compare: comparing(BigInt),
      Equal: comparing((order) => order === 0),
      LessThan: comparing((order) => order < 0),
      LessThanEqual: comparing((order) => order <= 0),
      GreaterThan: comparing((order) => order > 0),
      GreaterThanEqual: comparing((order) => order >= 0),
      IncMajor: next(`${major + 1}.0.0`),
      IncMinor: next(`${major}.${minor + 1}.0`),
      IncPatch: next(`${major}.${minor}.${prerelease ? patch : patch + 1}`),
    };
  }
}

export const versionFunctions: FunctionFamily = {
  semver: define(["string"], ([text]) => new Semver(read(text))),
  semverCompare: define(["string", "string"], ([range, text], { budget }) => {
    budget.spendSteps(10 * range.length);
    const accepts = parseConstraint(range);
    if (!accepts) throw new TemplateError("the constraint is not a version range");
    return accepts(read(text));
  }),
};
