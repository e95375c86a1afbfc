/** YAML schemas for files that Go reads into string fields: a version 1.10 is not the number 1.1. */
import { FAILSAFE_SCHEMA, type Schema, Type } from "js-yaml";

/** Go reads past any tag. Some generators write one on every date, as `!!timestamp`. */
export const STRINGS: Schema = FAILSAFE_SCHEMA.extend({
  explicit: [
    new Type("tag:yaml.org,2002:binary", {
      kind: "scalar",
      construct: (value: string | null) => Buffer.from(value ?? "", "base64").toString(),
    }),
    ...(["scalar", "sequence", "mapping"] as const).map((kind) => new Type("", { kind, multi: true })),
  ],
});

export const STRINGS_AND_NULL: Schema = STRINGS.extend({
  implicit: [
    new Type("tag:yaml.org,2002:null", {
      kind: "scalar",
      resolve: (value: string | null) => value === null || /^(|~|null|Null|NULL)$/.test(value),
      construct: () => null,
    }),
    new Type("tag:yaml.org,2002:merge", { kind: "scalar", resolve: (value: string | null) => value === "<<" }),
  ],
});
