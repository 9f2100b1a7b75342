/**
 * A call's arguments as its tool will get them, and a reviewer's edits to them.
 *
 * The model's arguments go through the tool's validator, and the result is what everybody sees.
 * Nothing goes through it again on its way to the tool: an edit replaces one validated value.
 */
import { BadArguments, HandrailError, messageOf } from "../errors.ts";
import { at, type Fields, isFields, same } from "../json.ts";
import { inFull, plain, restore, withoutSecrets } from "../values.ts";
import { checkedEdit } from "./edits.ts";
import { JsonSchema, unmarked } from "./json-schema.ts";
import { withParameterDefaults } from "./parameters.ts";
import type { Validate } from "./standard-schema.ts";

export interface Input {
  /** What the tool would get without the gate: the validator's output, if it has one. */
  input: unknown;
  /** What the validator was given, where that is known. */
  sent?: unknown;
  validate?: Validate | undefined;
  /** In place of a validator: what an edit must pass. It fills in no defaults. */
  check?: Validate | undefined;
  schema?: Fields | undefined;
  /** Another JSON Schema, read only for the secrets that it marks. */
  marks?: Fields | undefined;
  /** The function that will get the values. */
  code?: unknown;
}

export class Arguments {
  /** What the gate and the reviewer see. */
  readonly shown: Fields;
  /** What an edit must keep to. */
  readonly schema: Fields | undefined;
  readonly #values: unknown;
  readonly #sent: unknown;
  readonly #markedSent: unknown; // a transform may move a secret to where nothing marks it
  readonly #validate: Validate | undefined;
  readonly #isBare: boolean; // a text or the like, which is shown as `input`

  constructor({ input, sent = input, validate, check, schema, marks, code }: Input) {
    const reader = new JsonSchema(schema ?? {}, Boolean(validate));
    const filled = reader.marked(reader.filled(withParameterDefaults(input, code, schema)), marks);
    this.#isBare = !isFields(plain(filled ?? null, "arguments"));
    this.#values = this.#isBare ? { input: filled } : filled;
    const named = (value: unknown) => (this.#isBare && !isFields(sent) ? { input: value } : value);
    this.#sent = named(sent);
    this.#markedSent = named(reader.marked(sent, marks));
    const own = validate ?? check;
    this.#validate = own && this.#isBare ? underInput(own, !isFields(sent)) : own;
    this.shown = inFull(this.#values, "arguments") as Fields;
    requireExact(this.shown, this.#sent, "arguments");
    this.#requireNoCopiedSecret(this.shown, this.#markedSent, "arguments");
    const forEdits = this.#isBare ? new JsonSchema({}, true) : reader;
    this.schema = forEdits.forEdits(own ? this.#sent : this.shown, this.shown);
  }

  withoutSecrets<T>(value: T): T {
    return withoutSecrets(value, [this.#values, this.#markedSent]);
  }

  /** Masking the copy would let a model hide any argument, by sending part of it as the secret. */
  #requireNoCopiedSecret(shown: unknown, sent: unknown, place: string): void {
    const quotesOne = (value: unknown) => !same(this.withoutSecrets(value), value);
    if (!quotesOne(shown)) return;
    if (typeof sent !== "object" || typeof shown !== "object") {
      if (quotesOne(sent)) return;
      throw new HandrailError(
        `A transform or a default may have copied a secret into ${place}. Have it give a Secret.` +
          " If the text is the same only by chance, send that value in the call.",
      );
    }
    for (const [key, item] of Object.entries(shown ?? {})) {
      this.#requireNoCopiedSecret(item, at(sent, key), `${place}.${key}`);
    }
  }

  /** The approved arguments, for the tool. It throws if the tool would not take an edit. */
  async typed(approved: Fields): Promise<unknown> {
    const typed = (hint?: unknown) => restore(approved, this.#values, { hint, keepNumbers: true });
    const edit = { sent: this.#sent, shown: this.shown, approved, schema: this.schema };
    try {
      const validate = same(approved, this.shown) ? undefined : this.#validate;
      const values = unmarked(validate ? await checkedEdit(edit, validate, typed) : typed());
      return this.#isBare ? at(values, "input") : values;
    } catch (error) {
      throw new Error(this.withoutSecrets(messageOf(error)));
    }
  }
}

/** For a validator whose output is shown as `input`. It may take a bare value too. */
function underInput(validate: Validate, takesBare: boolean): Validate {
  return async (sent) => {
    const result = await validate(takesBare ? at(sent, "input") : sent);
    return { ...result, value: { input: result.value } };
  };
}

/** Frameworks read the model's JSON into `number`, which turns a long id into another one. */
function requireExact(shown: unknown, sent: unknown, place: string): void {
  if (Array.isArray(shown) || isFields(shown)) {
    for (const [key, item] of Object.entries(shown))
      requireExact(item, at(sent, key), `${place}.${key}`);
  }
  const value = typeof sent === "number" ? sent : shown; // a validator may have made it a bigint
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return;
  if (String(value).replace(/e.*|\D/g, "").length < 15) return; // such as 6.02e23
  throw new BadArguments(
    `${place} is too long for a JavaScript number, and may have been rounded.` +
      " Send it as a string.",
  );
}
