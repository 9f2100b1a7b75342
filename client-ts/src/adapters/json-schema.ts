/** What a tool's JSON Schema says of its arguments: defaults, secrets, and limits on an edit. */
import { BadArguments, HandrailError } from "../errors.ts";
import { at, type Fields, isFields, isNumeric, mapFields, same, stringify } from "../json.ts";
import { defined, Secret } from "../values.ts";

const MOST_REFERENCES = 8;
const SECRET_MARK = /"writeOnly":true|"format":"password"/;

/** A secret by its schema, which the tool expects as a plain value. */
class Marked extends Secret<unknown> {}

export function unmarked(value: unknown): unknown {
  if (value instanceof Marked) return value.reveal();
  if (Array.isArray(value)) return value.map(unmarked);
  return isFields(value) ? mapFields(value, unmarked) : value;
}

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

  /** The value with its defaults, and with its secrets wrapped. */
  filled(value: unknown, schemas: unknown[] = [this.#root], place = "", depth = 0): unknown {
    const parts = schemas.flatMap((schema) => this.#parts(schema, value));
    if (parts.some((part) => part.writeOnly === true || part.format === "password")) {
      return value == null || value instanceof Secret ? value : new Marked(value);
    }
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
   */
  forEdits(sent: unknown, shown: unknown): Fields {
    const { $defs, definitions } = this.#root;
    return { ...fields(this.#converted(this.#root, sent, shown)), $defs, definitions };
  }

  #converted(schema: unknown, sent: unknown, shown: unknown): unknown {
    if (!isConverted(sent, shown)) return schema;
    const parts = this.#parts(schema, sent);
    if (isFields(sent) && isFields(shown)) {
      const properties = mapFields(shown, (item, name) => {
        const [own = {}] = parts.flatMap((part) => fieldSchemas(part, name));
        return this.#converted(own, at(sent, name), item);
      });
      return { type: "object", properties };
    }
    if (Array.isArray(sent) && Array.isArray(shown)) {
      const n = sent.findIndex((row, n) => isConverted(row, shown[n]));
      const items = parts.find((part) => isFields(part.items) && !part.prefixItems)?.items ?? {};
      return { type: "array", items: this.#converted(items, sent[n], shown[n]) };
    }
    const isWhole = typeof shown === "bigint" || parts.some((part) => part.type === "integer");
    const whole = isWhole && /^-?\d+$/.test(String(shown)) && isNumeric(shown);
    return { type: whole ? "integer" : undefined, title: parts[0]?.title };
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

/** False where a field with a fixed value, as in a tagged union, rules the branch out. */
function mayFit(schema: Fields, value: unknown): boolean {
  return Object.entries(fields(schema.properties)).every(([name, part]) => {
    const [given, fixed] = [at(value, name), at(part, "const")];
    return given === undefined || fixed === undefined || same(given, fixed);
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

function isConverted(sent: unknown, shown: unknown): boolean {
  if (sent === undefined || shown === undefined) return false;
  if (Array.isArray(sent) && Array.isArray(shown)) {
    return sent.some((row, n) => isConverted(row, shown[n]));
  }
  if (isFields(sent) && isFields(shown)) {
    const isRenamed = Object.keys(sent).some((name) => !Object.hasOwn(shown, name));
    return isRenamed || Object.keys(shown).some((name) => isConverted(at(sent, name), shown[name]));
  }
  return typeof shown === "string" ? typeof sent !== "string" : !same(sent, shown);
}
