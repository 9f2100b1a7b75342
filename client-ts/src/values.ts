/** A program's values as a reviewer is shown them, and approved values back in their own types. */
import { unescape as unescapeUrl } from "node:querystring";
import { inspect, types } from "node:util";
import {
  at,
  canonical,
  Decimal,
  exactNumber,
  type Fields,
  isFields,
  isNumeric,
  mapFields,
  type Numeric,
  natural,
  same,
  stringify,
} from "./json.ts";

export const MASK = "**********";
const DEEPEST = 200; // well past the server's limit, and short of the stack's
const SHORTEST_SECRET = 3; // masking a shorter one would garble every word that has it
const JSON_LAYERS = 3; // of JSON within JSON
const JSON_ESCAPES = /(?:\\["\\/bfnrt]|\\u(?!0000)[\da-fA-F]{4})+/g;

/** A value that is sent as asterisks, cannot be edited, and comes back untouched. */
export class Secret<T = string> {
  readonly #value: T;

  constructor(value: T) {
    this.#value = value;
  }

  reveal(): T {
    return this.#value;
  }

  toString(): string {
    return MASK;
  }

  toJSON(): string {
    return MASK;
  }
}

/** A copy made only of JSON's types, bigints and Decimals. It throws where JSON would lose data. */
export function plain(value: unknown, place = "value", depth = 0): unknown {
  if (depth > DEEPEST) {
    throw new TypeError(`${place.slice(0, 80)}… is nested too deeply, or contains itself.`);
  }
  const inner = (item: unknown, key: string | number) => plain(item, `${place}.${key}`, depth + 1);
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new TypeError(`${place} is ${value}, which JSON cannot hold.`);
  }
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (isNumeric(value)) return value;
  if (Array.isArray(value) || types.isSet(value)) return Array.from(value, inner);
  if (isFields(value)) return mapFields(defined(value), inner);
  if (types.isDate(value) && Number.isNaN(value.getTime())) {
    throw new TypeError(`${place} is an invalid Date.`);
  }
  const { toJSON, constructor: type } = Object(value) as { toJSON?: () => unknown };
  if (typeof toJSON === "function") return plain(toJSON.call(value), place, depth + 1);
  const what = value === undefined ? "undefined" : `a ${type.name}`;
  throw new TypeError(`${place} is ${what}, which cannot be shown to a reviewer. Use plain data.`);
}

/** `plain`, for what is acted on: it throws where a `toJSON` leaves out one of its object's fields. */
export function inFull(value: unknown, place: string): unknown {
  const shown = plain(value, place);
  const check = (value: unknown, shown: unknown, place: string): void => {
    if (!isFields(shown) && !Array.isArray(shown)) return;
    for (const [key, item] of Object.entries(
      types.isSet(value) ? [...value] : defined(Object(value)),
    )) {
      const isData = /^[a-z]/i.test(key) && typeof item !== "function" && !(item instanceof Secret);
      if (isData && isFields(shown) && !Object.hasOwn(shown, key)) {
        throw new TypeError(
          `A toJSON hides ${place}.${key} from the reviewer. Use plain data, or a Secret.`,
        );
      }
      check(item, at(shown, key), `${place}.${key}`);
    }
  };
  check(value, shown, place);
  return shown;
}

/** A copy in the same types, which the caller's later changes do not reach. */
export function snapshot(value: unknown, depth = 0): unknown {
  if (depth > DEEPEST) throw new TypeError("A value is nested too deeply, or contains itself.");
  const inner = (item: unknown) => snapshot(item, depth + 1);
  if (Array.isArray(value)) return value.map(inner);
  if (types.isSet(value)) return new Set(Array.from(value, inner));
  if (types.isDate(value) && value.constructor === Date) return new Date(value);
  return isFields(value) ? mapFields(value, inner) : value;
}

export function defined(fields: object): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, item]) => item !== undefined));
}

/** The dotted paths of the secrets in what `plain` gave. */
export function maskedPaths(value: unknown, path: string[] = []): string[] {
  if (value === MASK) return [path.map((key) => key.replace(/[\\.]/g, "\\$&")).join(".")];
  if (!Array.isArray(value) && !isFields(value)) return [];
  return Object.entries(value).flatMap(([key, item]) => maskedPaths(item, [...path, key]));
}

function secretTexts(value: unknown, isSecret = false): string[] {
  if (value instanceof Secret) return secretTexts(value.reveal(), true);
  if (Array.isArray(value) || types.isSet(value) || isFields(value)) {
    const items = types.isSet(value) ? [...value] : Object.values(value);
    return items.flatMap((item) => secretTexts(item, isSecret));
  }
  return isSecret && (typeof value === "string" || isNumeric(value)) ? [String(value)] : [];
}

/** A header trims a text, `inspect` breaks it into lines, and a URL's path turns its backslashes. */
function reshaped(text: string): string[] {
  const lines = text.split("\n").map((line) => line.trim());
  return [...new Set([text, text.trim(), ...lines, text.replaceAll("\\", "/")])];
}

/** A text as it is, and as a form, JSON, JSON within JSON or `inspect` would hold it. */
function spellings(text: string): string[] {
  const inForm = new URLSearchParams({ "": text }).toString().slice(1);
  const inJson = stringify(text).slice(1, -1);
  const printed = inspect(text, { breakLength: Infinity, maxStringLength: null }).slice(1, -1);
  return [...new Set([text, inForm, inJson, stringify(inJson).slice(1, -1), printed])];
}

/** Each part of a URL escapes other characters, so a word is also searched with its escapes undone. */
function withoutSecret(text: string, secret: string): string {
  return text.replaceAll(secret, MASK).replace(/(?<!\S)[^\s%]*%\S*/g, (word) => {
    const decoded = unescapeUrl(word);
    const masked = decoded.replaceAll(secret, MASK).replaceAll(unescapeUrl(secret), MASK);
    return masked === decoded ? word : masked;
  });
}

/** Each writer of JSON escapes other characters, so a text is also searched with those undone. */
function withoutAny(text: string, secrets: string[], layers = JSON_LAYERS): string {
  const masked = secrets.reduce(withoutSecret, text);
  const decoded = masked.replace(JSON_ESCAPES, (run) =>
    String(Buffer.from(JSON.parse(`"${run}"`))),
  );
  if (!layers || decoded === masked) return masked;
  const deeper = withoutAny(decoded, secrets, layers - 1);
  return deeper === decoded ? masked : deeper;
}

/** What `plain` gave, with asterisks wherever it quotes one of the secrets in `source`. */
export function withoutSecrets<T>(value: T, source: unknown): T {
  const secrets = secretTexts(source)
    .flatMap(reshaped)
    .filter((secret) => secret.length >= SHORTEST_SECRET)
    .flatMap(spellings)
    .sort((a, b) => b.length - a.length);
  const mask = (item: unknown): unknown => {
    if (Array.isArray(item)) return item.map(mask);
    if (isFields(item)) return mapFields(item, mask);
    const text = withoutAny(String(item), secrets);
    return text === String(item) ? item : text;
  };
  return secrets.length ? (mask(value) as T) : value;
}

export interface Restoring {
  /** What a validator made of the approved value. It gives the type where none was sent. */
  hint?: unknown;
  /** Throws where a `number` would have to become a bigint or a Decimal. */
  keepNumbers?: boolean;
}

/**
 * The `approved` value, as `parse` read it, in the types of what was `sent`.
 *
 * A part of `sent` is reused only if it equals the approved part now, so whatever changed it during
 * the wait has no effect. No validator changes a value on the way.
 */
export function restore(approved: unknown, sent: unknown, how: Restoring = {}): unknown {
  const like = sent ?? how.hint;
  const inner = (item: unknown, origin: unknown, key: string | number) =>
    restore(item, origin, { ...how, hint: at(how.hint, key) });
  if (like instanceof Secret) {
    if (approved === null && sent == null) return null;
    if (approved !== MASK || like !== sent) throw new TypeError("A secret cannot be edited.");
    return sent;
  }
  if (approved === null) return null;
  if (isInstance(like)) return restoreInstance(approved, like);
  if (isNumeric(approved)) return restoreNumber(approved, like, how);
  if (Array.isArray(approved)) {
    const before = Array.isArray(sent) || types.isSet(sent) ? [...sent] : [];
    // A row that the reviewer added is like the last.
    const rows = approved.map((row, n) => inner(row, before[Math.min(n, before.length - 1)], n));
    if (!types.isSet(like)) return rows;
    const set = new Set(rows);
    if (set.size < rows.length) throw new TypeError("A Set cannot hold a value twice.");
    return set;
  }
  return isFields(approved)
    ? mapFields(approved, (v, key) => inner(v, at(sent, key), key))
    : approved;
}

function isInstance(value: unknown): value is object {
  const isData = isFields(value) || isNumeric(value) || Array.isArray(value) || types.isSet(value);
  return typeof value === "object" && value !== null && !isData;
}

function restoreNumber(approved: Numeric, like: unknown, how: Restoring): Numeric {
  if (like instanceof Decimal) return same(approved, like) ? like : new Decimal(String(approved));
  if (typeof like === "bigint") {
    const [digits = "", zeros = "0"] = String(canonical(String(approved))).split("e");
    if (zeros.startsWith("-")) throw new TypeError(`${approved} is not a whole number.`);
    return BigInt(digits) * 10n ** BigInt(zeros);
  }
  if (typeof like === "number" && same(approved, like)) return like;
  if (typeof like === "number" && how.keepNumbers && exactNumber(approved) === undefined) {
    throw new TypeError(`${approved} has more digits than a JavaScript number can hold.`);
  }
  const keeps = typeof like === "number" && how.keepNumbers;
  return keeps ? Number(String(approved)) : natural(approved);
}

/** A Date, a URL, a decimal library's number: whatever is made from the text that it shows. */
function restoreInstance(approved: unknown, like: object): unknown {
  if (same(plain(like), approved)) return like;
  if (typeof approved === "string" && types.isDate(like)) return readDate(approved);
  const type = like.constructor as new (text: string) => unknown;
  if (typeof approved === "string") {
    const made = new type(approved);
    const [shown, number] = [plain(made), canonical(approved)];
    if (shown === approved || (number && number === canonical(String(shown)))) return made;
    if (made instanceof URL) return made;
  }
  throw new TypeError(`A ${type.name} cannot hold the value that was approved.`);
}

function readDate(text: string): Date {
  if (/\.\d{3}0*[1-9]/.test(text)) throw new TypeError(`A Date would round ${text}.`);
  // `Date` would read a time with no offset in this machine's zone, and 30 February as March.
  const day = /^(\d{4}-\d\d-\d\d)(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.exec(text)?.[1];
  const date = new Date(text);
  if (day && !Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day)) {
    return date;
  }
  throw new TypeError(`${text} is not a date, or a time with its offset.`);
}
