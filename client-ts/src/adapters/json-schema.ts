/** What a tool's JSON Schema says of its arguments: defaults, secrets, and limits on an edit. */
import { types } from "node:util";
import { BadArguments, HandrailError } from "../errors.ts";
import { at, type Fields, isFields, isNumeric, mapFields, same, stringify } from "../json.ts";
import { defined, Secret } from "../values.ts";
import { isUnchanged, undoing } from "./conversions.ts";

const MOST_REFERENCES = 8;
const ANY = {};
const FIXED = "The tool works this out from what the agent sent, so it cannot be edited.";
// Keywords whose keys are names, so that a field may be called `default`.
const BY_NAME = /^(properties|patternProperties|\$defs|definitions|dependen.*)$/;
const SECRET_MARK = /"writeOnly":true|"format":"password"/;

/** A secret by its schema, which the tool expects as a plain value. */
class Marked extends Secret<unknown> {}

export function unmarked(value: unknown): unknown {
  if (value instanceof Marked) return value.reveal();
  if (Array.isArray(value)) return value.map(unmarked);
  if (types.isSet(value)) return new Set(Array.from(value, unmarked));
  return isFields(value) ? mapFields(value, unmarked) : value;
}

const isSecret = (part: Fields) => part.writeOnly === true || part.format === "password";
const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const fields = (value: unknown): Fields => (isFields(value) ? value : {});

export class JsonSchema {
  readonly #root: Fields;
  readonly #hasValidator: boolean;

  /** A validator has already filled in the defaults, and dealt with unknown fields. */
  constructor(root: Fields, hasValidator: boolean) {
    this.#root = root;
    this.#hasValidator = hasValidator;
  }

  /** The value with its secrets wrapped: those of this schema, and of any in `others`. */
  marked(value: unknown, ...others: unknown[]): unknown {
    const mark = (value: unknown, schemas: unknown[]): unknown => {
      const parts = schemas.flatMap((schema) => this.#parts(schema, value));
      if (!parts.length || value == null || value instanceof Secret) return value;
      if (parts.some(isSecret)) return new Marked(value);
      const row = (item: unknown, n: number) =>
        mark(
          item,
          parts.map((part) => rowSchema(part, n)),
        );
      if (Array.isArray(value)) return value.map(row);
      if (types.isSet(value)) return new Set(Array.from(value, row));
      const ofField = (name: string) => parts.flatMap((part) => fieldSchemas(part, name));
      return isFields(value) ? mapFields(value, (v, name) => mark(v, ofField(name))) : value;
    };
    return mark(value, [this.#root, ...others]);
  }

  /** The value with its defaults. */
  filled(value: unknown, schemas: unknown[] = [this.#root], place = "", depth = 0): unknown {
    const parts = schemas.flatMap((schema) => this.#parts(schema, value));
    if (parts.some(isSecret)) return value;
    if (Array.isArray(value)) {
      const ofRow = (n: number) => parts.map((part) => rowSchema(part, n));
      return value.map((row, n) => this.filled(row, ofRow(n), `${place}${n}.`, depth));
    }
    if (!isFields(value)) return value;
    const given = defined(value);
    const known = [...new Set(parts.flatMap((part) => Object.keys(fields(part.properties))))];
    const ofField = (name: string) => parts.flatMap((part) => fieldSchemas(part, name));
    const absent = known.filter((name) => !Object.hasOwn(given, name));
    const unknown = Object.keys(given).find((name) => !known.includes(name));
    const isOpen = parts.some((part) => part.additionalProperties || part.patternProperties);
    if (unknown !== undefined && known.length && !isOpen) {
      if (!this.#hasValidator) {
        // The tool would most likely ignore it, and the reviewer would take it for an argument.
        throw new BadArguments(`There is no '${place}${unknown}'. Use: ${known.join(", ")}.`);
      }
      const moved = absent.find((name) => SECRET_MARK.test(stringify(ofField(name))));
      if (moved) {
        throw new HandrailError(
          `A transform may have renamed the secret '${place}${moved}'. Have it give a Secret.`,
        );
      }
    }
    const own = mapFields(given, (v, name) =>
      this.filled(v, ofField(name), `${place}${name}.`, depth),
    );
    const defaults = (this.#hasValidator || depth >= MOST_REFERENCES ? [] : absent).flatMap(
      (name) => {
        // Many schemas give null as the default of a value that may not be null.
        const all = ofField(name).flatMap((schema) => this.#parts(schema, null));
        const fallback = all.find((part) => part.default != null)?.default;
        if (fallback === undefined) return [];
        return [[name, this.filled(fallback, ofField(name), `${place}${name}.`, depth + 1)]];
      },
    );
    return { ...own, ...Object.fromEntries(defaults) };
  }

  /**
   * The schema for edits of `shown`, without its limits wherever a validator has changed a number
   * or a type. They are limits on the model's euros, say, and the reviewer edits the tool's cents.
   * A value whose edits could not be put to the validator is fixed.
   */
  forEdits(sent: unknown, shown: unknown): Fields | undefined {
    const { $defs, definitions } = this.#root;
    const schema = fields(this.#converted(this.#root, sent, shown));
    return Object.keys(schema).length
      ? withoutDefaults({ ...schema, $defs, definitions })
      : undefined;
  }

  #converted(schema: unknown, sent: unknown, shown: unknown): unknown {
    if (sent == null || isUnchanged(sent, shown)) return schema;
    const parts = this.#parts(schema, sent);
    if (isFields(sent) && isFields(shown))
      return this.#convertedFields(parts, sent, shown) ?? schema;
    if (Array.isArray(sent) && Array.isArray(shown) && sent.length === shown.length) {
      const items = parts.find((part) => isFields(part.items) && !part.prefixItems)?.items ?? ANY;
      const rows = sent.map((row, n) => this.#converted(items, row, shown[n]));
      if (rows.some(isFixed)) return fixed(shown);
      const converted = rows.find((row) => row !== items);
      return converted ? { type: "array", items: converted } : schema;
    }
    if (!undoing(sent, shown)) return fixed(shown);
    if (typeof shown === "string") return schema;
    const isWhole = typeof shown === "bigint" || parts.some((part) => part.type === "integer");
    const whole = isWhole && /^-?\d+$/.test(String(shown)) && isNumeric(shown);
    return { type: whole ? "integer" : undefined, title: parts[0]?.title };
  }

  /** Undefined if the object's own schema still describes it. */
  #convertedFields(parts: Fields[], sent: Fields, shown: Fields): Fields | undefined {
    const known = Object.fromEntries(
      parts.flatMap((part) => Object.entries(fields(part.properties))),
    );
    const own = (name: string) => parts.flatMap((part) => fieldSchemas(part, name))[0] ?? ANY;
    const properties = mapFields(shown, (item, name) => {
      const isDerived =
        Object.keys(known).length && own(name) === ANY && !Object.hasOwn(sent, name);
      return isDerived ? fixed(item) : this.#converted(own(name), at(sent, name), item);
    });
    const names = Object.keys(shown);
    const isRenamed = Object.keys(sent).some((name) => !names.includes(name));
    if (!isRenamed && names.every((name) => properties[name] === own(name))) return undefined;
    const needed = parts.flatMap((part) => list(part.required));
    const required = names.filter((name) => needed.includes(name) || isFixed(properties[name]));
    return { type: "object", properties: { ...known, ...properties }, required };
  }

  /** The schema, those that it refers to, and each of its branches that `value` may be of. */
  #parts(schema: unknown, value: unknown, hops = MOST_REFERENCES): Fields[] {
    if (!isFields(schema) || !hops) return [];
    const inner = (part: unknown) => this.#parts(part, value, hops - 1);
    const branches = [...list(schema.anyOf), ...list(schema.oneOf)].map(inner);
    const fitting = branches.filter((parts) => parts.every((part) => mayFit(part, value)));
    return [
      schema,
      ...[this.#target(schema.$ref), ...list(schema.allOf)].flatMap(inner),
      ...fitting.flat(),
    ];
  }

  #target(ref: unknown): unknown {
    if (typeof ref !== "string" || !ref.startsWith("#")) return undefined;
    const keys = ref.split("/").slice(1);
    return keys.reduce<unknown>(
      (found, key) => at(found, key.replaceAll("~1", "/").replaceAll("~0", "~")),
      this.#root,
    );
  }
}

/** A default or an example may be a secret's, and an edit needs neither. */
function withoutDefaults({ default: _default, examples: _examples, ...schema }: Fields): Fields {
  const inner = (part: unknown): unknown => {
    if (Array.isArray(part)) return part.map(inner);
    return isFields(part) ? withoutDefaults(part) : part;
  };
  return mapFields(schema, (value, keyword) => {
    if (keyword === "const" || keyword === "enum") return value;
    return BY_NAME.test(keyword) && isFields(value) ? mapFields(value, inner) : inner(value);
  });
}

/** False where a field with a fixed value, as in a tagged union, rules the branch out. */
function mayFit(schema: Fields, value: unknown): boolean {
  return Object.entries(fields(schema.properties)).every(([name, part]) => {
    const [given, only] = [at(value, name), at(part, "const")];
    return given === undefined || only === undefined || same(given, only);
  });
}

function rowSchema(schema: Fields, row: number): unknown {
  if (Array.isArray(schema.items)) return schema.items[row] ?? schema.additionalItems;
  return list(schema.prefixItems)[row] ?? schema.items;
}

function fieldSchemas(schema: Fields, name: string): unknown[] {
  const patterns = Object.entries(fields(schema.patternProperties));
  const matching = patterns.filter(([pattern]) => matches(pattern, name)).map(([, part]) => part);
  const found = [at(schema.properties, name), ...matching].filter(isFields);
  return found.length ? found : [schema.additionalProperties].filter(isFields);
}

function matches(pattern: string, name: string): boolean {
  try {
    return new RegExp(pattern).test(name);
  } catch {
    return false; // it is in another language's syntax
  }
}

function fixed(value: unknown): Fields {
  return { const: value, readOnly: true, description: FIXED };
}

/** Whether it, or a field in it, is. */
function isFixed(schema: unknown): boolean {
  const inner = Object.values(fields(at(schema, "properties")));
  return at(schema, "description") === FIXED || inner.some(isFixed);
}
