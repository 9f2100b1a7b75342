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
    const fresh = ({ issues = [] }: Validated) =>
      issues.filter(({ path }) => !before.some((old) => old.path === path));
    // Where it takes whole euros, 350 cents is within its limits if both 3 and 4 are.
    for (const round of [Math.floor, Math.ceil]) {
      const issues = fresh(await this.#validated(approved, approved, round));
      if (!issues.length) continue;
      throw new Error(this.withoutSecrets(issues.map(({ message }) => message).join("; ")));
    }
    return undefined;
  }

  async #validated(approved: Fields, source: Fields, round?: Round): Promise<Validated> {
    const place = { sent: this.#sent, shown: this.shown, approved, source, schema: this.schema };
    try {
      return (await this.#validate?.(overlaid(place, round))) ?? {};
    } catch (error) {
      return { issues: [{ path: "", message: messageOf(error) }] };
    }
  }
}

type Place = Record<"sent" | "shown" | "approved" | "source" | "schema", unknown>;
type Round = (value: number) => number;

/** What the model sent, with `source`'s value in each place that the reviewer changed. */
function overlaid(place: Place, round?: Round): unknown {
  const { sent, shown, approved, source, schema } = place;
  if (same(shown, approved)) return sent;
  const inner = (key: string | number, schema: unknown) =>
    overlaid({ ...(mapFields(place, (value) => at(value, key)) as Place), schema }, round);
  const all = [sent, shown, approved];
  if (
    Array.isArray(sent) &&
    all.every((rows) => Array.isArray(rows) && rows.length === sent.length)
  ) {
    return sent.map((_, n) => inner(n, at(schema, "items")));
  }
  if (isFields(sent) && isFields(shown) && isFields(approved)) {
    const field = (_: unknown, key: string) => inner(key, at(at(schema, "properties"), key));
    const merged = Object.entries(mapFields({ ...sent, ...approved }, field));
    return Object.fromEntries(merged.filter(([, item]) => item !== undefined));
  }
  return asInput(place, round) ?? inTypeOf(sent, source);
}

/** `source` with the validator's conversion undone, where that is plain from what it was sent. */
function asInput({ sent, shown, source, schema }: Place, round?: Round): unknown {
  if (typeof sent === "string" && shown === `${sent}T00:00:00.000Z`) {
    return typeof source === "string" ? source.replace(/T00:00:00(\.0+)?Z$/, "") : undefined;
  }
  const isText = typeof sent === "string";
  if (!isNumeric(shown) || !isNumeric(source) || !(isText || typeof sent === "number")) return;
  const unit = unitOf(Number(sent), Number(String(shown)));
  const scaled = unit && Number((Number(String(source)) / unit).toPrecision(15));
  if (!isText) return scaled && round && at(schema, "type") === "integer" ? round(scaled) : scaled;
  if (!unit && !same(Number(sent), shown)) return undefined;
  // The validator reads a number from text, and may insist on as many decimal places.
  const [whole, fraction = ""] = String(scaled ?? source).split(".");
  const places = fraction.padEnd(sent.split(".")[1]?.length ?? 0, "0");
  return places ? `${whole}.${places}` : whole;
}

/** 100 from euros to cents, and 1/60 from seconds to minutes. A small factor may be a fee or rounding. */
function unitOf(sent: number, shown: number): number | undefined {
  const factor = Math.round(Math.max(shown / sent, sent / shown));
  if (!Number.isFinite(factor) || factor < 10) return undefined;
  return shown / sent > 1 ? factor : 1 / factor;
}

function inTypeOf(sent: unknown, source: unknown): unknown {
  try {
    return restore(source, sent); // a Date or a bigint, if the validator was given one
  } catch {
    return natural(source);
  }
}
