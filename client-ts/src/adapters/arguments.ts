/**
 * A call's arguments as its tool will get them, and a reviewer's edits to them.
 *
 * The model's arguments go through the tool's validator, and the result is what everybody sees.
 * Nothing goes through it again on its way to the tool: an edit replaces one validated value.
 */
import { messageOf } from "../errors.ts";
import { at, type Fields, isFields, isNumeric, mapFields, natural, same } from "../json.ts";
import { plain, restore, withoutSecrets } from "../values.ts";
import { JsonSchema, unmarked } from "./json-schema.ts";
import type { Validate, Validated } from "./standard-schema.ts";

export interface Input {
  /** What the tool would get without the gate: the validator's output, if it has one. */
  input: unknown;
  /** What the validator was given, where that is known. */
  sent?: unknown;
  validate?: Validate | undefined;
  schema?: Fields | undefined;
}

export class Arguments {
  /** What the gate and the reviewer see. */
  readonly shown: Fields;
  /** What an edit must keep to. */
  readonly schema: Fields | undefined;
  readonly #values: unknown;
  readonly #sent: unknown;
  readonly #validate: Validate | undefined;
  readonly #isBare: boolean; // a text or the like, which is shown as `input`

  constructor({ input, sent = input, validate, schema }: Input) {
    const reader = schema && new JsonSchema(schema, Boolean(validate));
    const filled = reader ? reader.filled(input) : input;
    this.#isBare = !isFields(plain(filled ?? null, "arguments"));
    this.#values = this.#isBare ? { input: filled } : filled;
    this.#sent = sent;
    this.#validate = this.#isBare ? undefined : validate;
    this.shown = plain(this.#values, "arguments") as Fields;
    this.schema = this.#isBare ? undefined : reader?.forEdits(sent, this.shown);
  }

  withoutSecrets<T>(value: T): T {
    return withoutSecrets(value, this.#values);
  }

  /** The approved arguments, for the tool. It throws if the tool would not take an edit. */
  async typed(approved: Fields): Promise<unknown> {
    const hint = same(approved, this.shown) ? undefined : await this.#checkEdit(approved);
    const values = unmarked(restore(approved, this.#values, { hint, keepNumbers: true }));
    return this.#isBare ? at(values, "input") : values;
  }

  /**
   * What the validator makes of the edited values, for its types only.
   *
   * A reviewer edits what it puts out, which is not always a form that it takes in. So its refusal
   * counts only in places where it accepts the same values without the edit.
   */
  async #checkEdit(approved: Fields): Promise<unknown> {
    const after = await this.#validated(approved, approved);
    if (!after.issues) return after.value;
    const before = (await this.#validated(approved, this.shown)).issues ?? [];
    const fresh = after.issues.filter(({ path }) => !before.some((old) => old.path === path));
    if (!fresh.length) return undefined;
    throw new Error(this.withoutSecrets(fresh.map(({ message }) => message).join("; ")));
  }

  async #validated(approved: Fields, source: Fields): Promise<Validated> {
    try {
      return (await this.#validate?.(overlaid(this.#sent, this.shown, approved, source))) ?? {};
    } catch (error) {
      return { issues: [{ path: "", message: messageOf(error) }] };
    }
  }
}

/** What the model sent, with `source`'s value in each place that the reviewer changed. */
function overlaid(sent: unknown, shown: unknown, approved: unknown, source: unknown): unknown {
  if (same(shown, approved)) return sent;
  const inner = (key: string | number) =>
    overlaid(at(sent, key), at(shown, key), at(approved, key), at(source, key));
  const all = [sent, shown, approved];
  if (
    Array.isArray(sent) &&
    all.every((rows) => Array.isArray(rows) && rows.length === sent.length)
  ) {
    return sent.map((_, n) => inner(n));
  }
  if (isFields(sent) && isFields(shown) && isFields(approved)) {
    const merged = Object.entries(mapFields({ ...sent, ...approved }, (_, key) => inner(key)));
    return Object.fromEntries(merged.filter(([, item]) => item !== undefined));
  }
  if (typeof sent === "string" && isNumeric(source) && same(Number(sent), shown)) {
    // The validator reads a number from text, and may insist on as many decimal places.
    const [whole, fraction = ""] = String(source).split(".");
    const places = fraction.padEnd(sent.split(".")[1]?.length ?? 0, "0");
    return places ? `${whole}.${places}` : whole;
  }
  try {
    return restore(source, sent); // a Date or a bigint, if the validator was given one
  } catch {
    return natural(source);
  }
}
