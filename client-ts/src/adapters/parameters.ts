/** The defaults in a function's own parameter, as in `({ amount = 900 }) => ...`, from its source. */
import { BadArguments } from "../errors.ts";
import { at, type Fields, isFields } from "../json.ts";

const HEAD = /^[\w$\s*#]*(?=\()/;
const COMMENT_OR_TEXT = /\/\/[^\n]*|\/\*.*?\*\/|(["'`])(?:\\.|(?!\1)[^\\])*\1/gs;
const TOKEN = /(["'`])(?:\\.|(?!\1)[^\\])*\1|./gs;

/** The input with those defaults that the schema names. It throws if one is not a plain literal. */
export function withParameterDefaults(input: unknown, code: unknown, schema?: Fields): unknown {
  if (typeof code !== "function") return input;
  const source = String(code).replace(COMMENT_OR_TEXT, (text, quote) => (quote ? text : " "));
  const head = HEAD.exec(source)?.[0];
  const [first] = head === undefined ? [] : entriesOf(source.slice(head.length));
  const { target = "", fallback = "" } = first ?? {};
  const whole = input === undefined && fallback ? literal("its argument", fallback) : input;
  return target.startsWith("{") ? filled(whole, target, schema) : whole;
}

/** A function from `bind` has no source to read. */
export function isBound(code: unknown): boolean {
  return String(code) === "function () { [native code] }";
}

function filled(input: unknown, pattern: string, schema: unknown): unknown {
  if (!isFields(input)) return input;
  const [result, known] = [{ ...input }, at(schema, "properties")];
  for (const { target, fallback } of entriesOf(pattern)) {
    const [, name = "", inner = ""] = /^["']?([^:"']*?)["']?\s*(?::\s*(.*))?$/s.exec(target) ?? [];
    if (known && !at(known, name)) continue; // it is private to the function
    if (at(result, name) === undefined && fallback) result[name] = literal(`'${name}'`, fallback);
    if (inner.startsWith("{")) result[name] = filled(at(result, name), inner, at(known, name));
  }
  return result;
}

/** The entries of the `{ ... }` or `( ... )` that the source starts with, each split at its `=`. */
function* entriesOf(source: string): Generator<{ target: string; fallback: string }> {
  let [depth, text, target] = [0, "", ""];
  for (const [token] of source.slice(1).matchAll(TOKEN)) {
    if (!depth && ",})".includes(token)) {
      yield { target: (target || text).trim(), fallback: target && text.trim() };
      if (token !== ",") return;
      [text, target] = ["", ""];
    } else if (!depth && token === "=" && !target) [target, text] = [text, ""];
    else {
      depth += Number("([{".includes(token)) - Number(")]}".includes(token));
      text += token;
    }
  }
}

function literal(what: string, source: string): unknown {
  if (source === "undefined") return undefined;
  try {
    return JSON.parse(source.replace(/^'([^"\\]*)'$/, '"$1"'));
  } catch {
    throw new BadArguments(
      `Send ${what}. The tool's code works out its default, where the gate cannot see it.`,
    );
  }
}
