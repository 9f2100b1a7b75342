/** The optional parts of a request: the API's own fields, with their names in camel case. */
import { type Fields, isFields } from "./json.ts";
import type { Question, Schemas } from "./results.ts";
import type { Limits } from "./session.ts";
import { defined } from "./values.ts";

type CamelName<Name> = Name extends `${infer Head}_${infer Tail}`
  ? `${Head}${Capitalize<CamelName<Tail>>}`
  : Name;
type Camel<T> = { [Name in keyof T as CamelName<Name>]: T[Name] };
type Optional<T> = { [Name in keyof T]?: T[Name] | undefined };

interface Advice {
  recommendation: Camel<Schemas["Recommendation"]>;
  candidates: Camel<Schemas["Candidate"]>[];
  sources: Camel<Schemas["Source"]>[];
}
const ADVICE = ["recommendation", "candidates", "sources"];
type OptionsOf<Request, Own extends string> = Optional<
  Camel<Omit<Request, Own | keyof Advice | "masked">> & Advice
>;

export type Reply = string | Schemas["AnswerToQuestion"];
/** `kind` and `payload` say what the question is about. A tool call's kind is `tool:NAME`. */
export type OnQuestion = (
  question: Question & { kind: string; payload: Fields },
) => Reply | PromiseLike<Reply>;

export interface Waiting extends Limits {
  /** With this, reviewers may ask questions meanwhile, and it returns each answer. */
  onQuestion?: OnQuestion | undefined;
}

export type HandoffOptions = OptionsOf<Schemas["OpenRequest"], "kind" | "payload">;

/** A value, or a function that gets the tool's name and its arguments as they are shown. */
type OfCall<T> = T | ((tool: string, args: Fields) => T | PromiseLike<T>) | undefined;

export type ToolOptions = OptionsOf<
  Schemas["ToolCall"],
  "tool" | "arguments" | "facts" | "context"
> &
  Waiting & { facts?: OfCall<Fields>; context?: OfCall<object | string> };

/** The options under the API's names. The server refuses one that it does not know. */
export function forApi(options: object): Fields {
  const renamed = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(renamed);
    return isFields(value) ? forApi(value) : value;
  };
  return Object.fromEntries(
    Object.entries(defined(options)).map(([name, value]) => [
      name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
      ADVICE.includes(name) ? renamed(value) : value,
    ]),
  );
}
