/** JSON with no digit lost: a number that `number` would round is a bigint or a Decimal. */

// Node 22 has `rawJSON` and a number's `source`, and TypeScript does not declare them yet.
const json = JSON as unknown as {
  rawJSON(text: string): unknown;
  parse(
    text: string,
    reviver: (key: string, value: unknown, context: { source: string }) => unknown,
  ): unknown;
  stringify(value: unknown, replacer?: (key: string, value: unknown) => unknown, gap?: 1): string;
};

if (typeof json.rawJSON !== "function") {
  throw new Error("handrail-client needs Node.js 22 or newer, whose JSON keeps every digit.");
}

export type Fields = Record<string, unknown>;
export type Numeric = number | bigint | Decimal;

const NUMBER = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;

/** A number with exactly these digits. For arithmetic, give its text to a decimal library. */
export class Decimal {
  readonly text: string;

  constructor(text: string) {
    if (typeof text !== "string" || !NUMBER.test(text)) {
      throw new TypeError(`A Decimal is made from text such as "420.50", and not from ${text}.`);
    }
    this.text = text;
    Object.freeze(this);
  }

  toString(): string {
    return this.text;
  }

  toJSON(): unknown {
    return json.rawJSON(this.text);
  }

  valueOf(): never {
    throw new TypeError("Arithmetic would round this Decimal. Use its `text`.");
  }
}

export function isNumeric(value: unknown): value is Numeric {
  return typeof value === "number" || typeof value === "bigint" || value instanceof Decimal;
}

/** Whether it is an object as a literal makes it, in this realm or another. */
export function isFields(value: unknown): value is Fields {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** A field or a row, and never what an object inherits. */
export function at(value: unknown, key: string | number): unknown {
  const has = typeof value === "object" && value !== null && Object.hasOwn(value, key);
  return has ? (value as Fields)[key] : undefined;
}

export function mapFields(
  fields: object,
  change: (value: unknown, key: string) => unknown,
): Fields {
  return Object.fromEntries(Object.entries(fields).map(([key, item]) => [key, change(item, key)]));
}

/** The same text for all ways to write one number. Undefined if it is none. */
export function canonical(text: string): string | undefined {
  const [, sign, whole, fraction = "", exponent = "0"] = NUMBER.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const digits = (whole + fraction).replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  if (!end) return "0";
  return `${sign}${digits.slice(0, end)}e${Number(exponent) - fraction.length + digits.length - end}`;
}

/** The number, if it prints as the same value. */
export function exactNumber(value: Numeric): number | undefined {
  const number = Number(String(value));
  return canonical(String(number)) === canonical(String(value)) ? number : undefined;
}

/** Equality of what `plain` or `parse` gave. 5.0 equals 5. */
export function same(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (isNumeric(a) && isNumeric(b)) return canonical(String(a)) === canonical(String(b));
  if (!(Array.isArray(a) && Array.isArray(b)) && !(isFields(a) && isFields(b))) return false;
  const entries = Object.entries(a);
  return entries.length === Object.keys(b).length && entries.every(([k, v]) => same(v, at(b, k)));
}

/** Keeps as a Decimal each number that `number` would print in another way, such as 420.50. */
export function parse(text: string): unknown {
  return json.parse(text, (_, value, { source }) => {
    if (typeof value !== "number") return value;
    if (/^-?\d+$/.test(source)) return Number.isSafeInteger(value) ? value : BigInt(source);
    return String(value) === source ? value : new Decimal(source);
  });
}

/** What `parse` gave, with a `number` wherever one prints as the same value. */
export function natural<T>(value: T): T {
  if (value instanceof Decimal) return (exactNumber(value) ?? value) as T;
  if (Array.isArray(value)) return value.map(natural) as T;
  return isFields(value) ? (mapFields(value, natural) as T) : value;
}

function exactly(_: string, value: unknown): unknown {
  return typeof value === "bigint" ? json.rawJSON(String(value)) : value;
}

export function stringify(value: unknown): string {
  return json.stringify(value, exactly);
}

/** For a sentence: on one line, with a space after each comma and colon. */
export function readable(value: unknown): string {
  return json.stringify(value, exactly, 1).replace(/,\n */g, ", ").replace(/\n */g, "");
}
