/** Where a zod schema marks secrets. Its JSON Schema omits a pipe's later stages and a Set's items. */
import { at, type Fields, mapFields } from "../json.ts";

interface Zod {
  _zod?: { def: Fields; innerType?: unknown };
  meta?(): Fields | undefined;
}

/** A JSON Schema with only the shape and the marks. It contains itself if the schema does. */
export function secretMarks(schema: unknown, seen = new Map<unknown, Fields>()): Fields {
  const zod = Object(schema) as Zod;
  const marks = seen.get(schema) ?? {};
  if (!zod._zod || seen.has(schema)) return marks;
  seen.set(schema, marks);
  const inner = (part: unknown) => secretMarks(part, seen);
  const each = (parts: unknown) => (Array.isArray(parts) ? parts.map(inner) : undefined);
  const { def, innerType = def.innerType } = zod._zod;
  const { format, writeOnly } = zod.meta?.() ?? {};
  return Object.assign(marks, {
    format,
    writeOnly,
    const: at(def.values, "length") === 1 ? at(def.values, 0) : undefined,
    properties: mapFields((def.shape ?? {}) as Fields, inner),
    additionalProperties: inner(def.catchall ?? def.valueType),
    prefixItems: each(def.items),
    items: inner(def.element ?? def.rest ?? def.valueType),
    anyOf: each(def.options),
    allOf: each([innerType, def.in, def.out, def.left, def.right].filter(Boolean)),
  });
}
