/**
 * Shorthands for the fields that our schemas are made of. The schemas yield types and CRDs and parse nothing:
 * the API server validates, so a rule goes in `rules()`, where `.refine()` would be dropped without a word.
 */
import { z } from "zod";

type DeepReadonly<T> = T extends object ? { readonly [Key in keyof T]: DeepReadonly<T[Key]> } : T;

/** The type of what a schema accepts. Fields with a default are optional, as they are to a writer. */
export type Shape<Schema extends z.ZodType> = DeepReadonly<z.input<Schema>>;

type Optional<Schema extends z.ZodType> = z.ZodOptional<Schema>;

export function text(description: string): Optional<z.ZodString> {
  return z.string().optional().describe(description);
}

export function nonEmpty(description: string): z.ZodString {
  return z.string().min(1).describe(description);
}

export function flag(description: string, byDefault = false): z.ZodDefault<z.ZodBoolean> {
  return z.boolean().default(byDefault).describe(description);
}

/** A flag that the API server does not fill in. */
export function bareFlag(description: string): Optional<z.ZodBoolean> {
  return z.boolean().optional().describe(description);
}

export function integer(description: string): Optional<z.ZodInt> {
  return z.int().optional().describe(description);
}

export function dateTime(description: string): Optional<z.ZodString> {
  return z.string().optional().meta({ description, format: "date-time" });
}

/** Base64 in JSON. */
export function bytes(description: string): Optional<z.ZodString> {
  return z.string().optional().meta({ description, format: "byte" });
}

export function stringMap(description: string): Optional<z.ZodRecord<z.ZodString, z.ZodString>> {
  return z.record(z.string(), z.string()).optional().describe(description);
}

export function optional<Schema extends z.ZodType>(schema: Schema, description: string): Optional<Schema> {
  return schema.optional().describe(description);
}

export function list<Item extends z.ZodType>(item: Item, description: string): Optional<z.ZodArray<Item>> {
  return optional(z.array(item), description);
}

export function atomicList<Item extends z.ZodType>(item: Item, description: string): Optional<z.ZodArray<Item>> {
  return list(item, description).meta({ "x-kubernetes-list-type": "atomic" });
}

/**
 * A long list that only the controller writes. The CRD leaves out the schema of its items, because checking thousands
 * of them against it was two thirds of what a write cost the API server.
 */
export function uncheckedList<Item extends z.ZodObject>(item: Item, description: string): Optional<z.ZodArray<Item>> {
  return atomicList(item.meta({ "x-kubernetes-preserve-unknown-fields": true }), description);
}

/** A list whose items are unique by `key`, and which server-side apply merges item by item. */
export function keyedList<Item extends z.ZodObject>(
  item: Item,
  key: keyof Item["shape"],
  description: string,
): Optional<z.ZodArray<Item>> {
  return list(item, description).meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key] });
}

/** An object that server-side apply replaces whole. It takes one entry in `managedFields`, not one for each field. */
export function atomicObject<Fields extends z.ZodRawShape>(fields: Fields): z.ZodObject<Fields> {
  return z.object(fields).meta({ "x-kubernetes-map-type": "atomic" });
}

/** For `.meta()`: CEL that the API server enforces, with the message it gives when the rule is false. */
export function rules(...validations: readonly { rule: string; message: string }[]): z.GlobalMeta {
  return { "x-kubernetes-validations": validations };
}
