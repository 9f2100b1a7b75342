/**
 * Holding a reviewer's edit to the tool's validator.
 *
 * The reviewer edits what the validator puts out, and it can only judge what it takes in. So an edit
 * counts only if there is an input that the validator accepts, and turns into the edited values.
 */
import { at, type Fields, isFields, mapFields, same } from "../json.ts";
import { defined, plain } from "../values.ts";
import { inTypeOf, type Round, tidy, undoing } from "./conversions.ts";
import type { Validate } from "./standard-schema.ts";

export type Edit = Record<"sent" | "shown" | "approved" | "schema", unknown>;

/** The edited values, which `typed` puts in the types of a validated example. Otherwise it throws. */
export async function checkedEdit(
  edit: Edit,
  validate: Validate,
  typed: (example: unknown) => unknown,
): Promise<unknown> {
  const validated = async (input: unknown) => {
    const { value, issues } = await validate(input);
    if (issues) throw new Error(issues);
    return value;
  };
  // Where it takes whole euros, 350 cents is within its limits if both 3 and 4 are.
  const low = await validated(inputFor(edit, Math.floor));
  const high = await validated(inputFor(edit, Math.ceil));
  const values = typed(low);
  const outputs = mapFields({ low, high, values, again: await validated(edit.sent) }, (each) =>
    plain(each, "arguments"),
  );
  const [path] = differences({ ...outputs, shown: edit.shown }, []);
  if (path === undefined) return values;
  throw new Error(`After this edit, its validator would give another value for '${path}'.`);
}

/** What the model sent, with the reviewer's changes in the form that the validator takes. */
function inputFor({ sent, shown, approved, schema }: Edit, round: Round): unknown {
  if (same(shown, approved)) return sent;
  if (approved === undefined) return undefined;
  const inner = (key: string | number, approved: unknown, schema: unknown) =>
    inputFor({ sent: at(sent, key), shown: at(shown, key), approved, schema }, round);
  if (Array.isArray(sent) && Array.isArray(shown) && Array.isArray(approved)) {
    // A row that the reviewer added is like the last.
    return approved.map((row, n) => inner(Math.min(n, sent.length - 1), row, at(schema, "items")));
  }
  if (isFields(sent) && isFields(shown) && isFields(approved)) {
    const field = (_: unknown, key: string) =>
      inner(key, at(approved, key), at(at(schema, "properties"), key));
    return defined(mapFields({ ...sent, ...approved }, field));
  }
  const undo = undoing(sent, shown) ?? inTypeOf(sent);
  return undo(approved, at(schema, "type") === "integer" ? round : undefined);
}

/** The paths where the tool's `values` are neither the validator's two outputs, nor between them. */
function* differences(place: Fields, path: string[]): Generator<string> {
  const { low, high, values, shown, again } = place;
  if (same(low, values) && same(high, values)) return;
  const all = [low, high, values];
  if (all.every(isFields) || all.every(Array.isArray)) {
    for (const key of new Set(all.flatMap((each) => Object.keys(each)))) {
      const inner = mapFields(place, (each) => at(each, key));
      yield* differences(inner, [...path, key]);
    }
    return;
  }
  // It was not edited, and is a secret or a default that differs each time.
  if (same(values, shown) && !same(again, shown)) return;
  const [a, b, value] = all.map((each) => (typeof each === "number" ? tidy(each) : each));
  if (isOrdered(a, value, b) || isOrdered(b, value, a)) return;
  yield path.join(".");
}

function isOrdered(a: unknown, b: unknown, c: unknown): boolean {
  const isNumber = (value: unknown) => typeof value === "number" || typeof value === "bigint";
  return isNumber(a) && isNumber(b) && isNumber(c) && a <= b && b <= c;
}
