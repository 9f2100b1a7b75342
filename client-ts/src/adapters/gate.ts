/**
 * What the adapters share. Each calls `check` at the last moment before a tool's own code, and waits
 * there. So no framework ever holds a permission that it could save, and give out again on a replay.
 */
import { types } from "node:util";
import * as asking from "../asking.ts";
import { Denied, HandrailError, textOf } from "../errors.ts";
import type { Fields } from "../json.ts";
import type { ToolOptions } from "../options.ts";
import type { Schemas, Verdict } from "../results.ts";
import type { Scope } from "../scope.ts";
import { type Session, segment } from "../session.ts";
import { plain } from "../values.ts";
import { Arguments, type Input } from "./arguments.ts";

export type GateOptions = ToolOptions & {
  /** Tools that may run unchecked, unless the spec blocks them. */
  ungated?: readonly string[] | undefined;
};

export interface Call extends Input {
  tool: string;
  /** The framework's own name for the conversation, for when nothing else names a run. */
  fallbackRunId?: string | undefined;
  /** The same object for calls that the framework runs together. */
  step?: object | undefined;
  signal?: AbortSignal | undefined;
  facts?: Fields;
}

const batches = new WeakMap<object, asking.Batch>();

export class Gate {
  readonly #scope: Scope;
  readonly #options: ToolOptions;
  readonly #ungated: Set<string>;

  constructor(scope: Scope, { ungated = [], ...options }: GateOptions) {
    this.#scope = scope;
    this.#options = options;
    this.#ungated = new Set([ungated].flat());
  }

  /** Waits for whoever must agree, and takes the answer. */
  async check<A = unknown>(call: Call): Promise<Checked<A>> {
    const {
      timeoutMs,
      signal: own,
      onQuestion,
      facts,
      context,
      inputSchema,
      ...others
    } = this.#options;
    const args = new Arguments({ ...call, schema: inputSchema ?? call.schema });
    const resolved = async (value: unknown) =>
      typeof value === "function" ? await value(call.tool, plain(args.shown)) : value;
    const fields = {
      ...this.#scope.fields(others, call.fallbackRunId),
      tool: call.tool,
      arguments: args.shown,
      facts: { ...call.facts, ...(await resolved(facts)) },
      context: args.withoutSecrets(plain((await resolved(context)) ?? null, "context")),
      input_schema: storable(args.schema),
    };
    const signal = own && call.signal ? AbortSignal.any([own, call.signal]) : (own ?? call.signal);
    const session = this.#scope.session({ timeoutMs, signal });
    const how = {
      typed: args.typed.bind(args),
      onQuestion,
      batch: call.step && batchOf(call.step),
    };
    const verdict = await asking.check<A>(session, asking.requestBody(fields, onQuestion), how);
    const checked = new Checked(verdict, session, args);
    if (signal?.aborted && verdict.allowed) {
      await checked.report("The tool did not run: its caller had stopped.");
      signal.throwIfAborted();
    }
    return checked;
  }

  exempts(tool: string): boolean {
    return this.#ungated.has(tool);
  }

  /** Refuses tools that would run unchecked, unless they are named and the spec does not block them. */
  async requireExempt(tools: readonly string[], remedy: string): Promise<void> {
    const missing = [...new Set(tools)].filter((tool) => !this.exempts(tool)).sort();
    if (missing.length) {
      throw new HandrailError(
        `Handrail would not see the calls of these tools: ${missing.join(", ")}. ${remedy}` +
          ` To let them run unchecked, name them: ungated: ${JSON.stringify(missing)}.`,
      );
    }
    for (const { tool, role, rule } of await this.rulesFor(tools)) {
      if (rule !== "blocked") continue;
      throw new HandrailError(
        `The spec blocks '${tool}' for the role '${role}', so it cannot run ungated.` +
          " Gate it, or take it from the agent.",
      );
    }
  }

  /** The spec's rules for these tools: in the acting role, or in all of the key's if none is named. */
  async rulesFor(
    tools: readonly string[],
  ): Promise<{ tool: string; role: string; rule: string }[]> {
    if (!tools.length) return [];
    const session = this.#scope.session({ signal: this.#options.signal });
    const listing = await session.get<Schemas["Roles"]>("/roles");
    const held = listing.items.map(({ role }) => role);
    const acting = this.#scope.fields({ role: this.#options.role }).role ?? listing.default_role;
    const found = [];
    for (const role of held.some((name) => name === acting) ? [String(acting)] : held) {
      const card = await session.get<Schemas["RoleCard"]>(`/roles/${segment(role)}`);
      for (const { tool_id: pattern, invocation_rule: rule } of card.tool_rules) {
        found.push(
          ...tools.filter((tool) => matches(pattern, tool)).map((tool) => ({ tool, role, rule })),
        );
      }
    }
    return found;
  }
}

export interface Reading {
  /** The text of a result that stands for a failure. */
  failure?: (result: unknown) => string | undefined;
  /** Whether an error is only the framework's way to pause. */
  isPause?: (error: unknown) => boolean;
}

/** A call that has had its answer. */
export class Checked<A> {
  readonly verdict: Verdict<A>;
  readonly #session: Session;
  readonly #args: Arguments;

  constructor(verdict: Verdict<A>, session: Session, args: Arguments) {
    this.verdict = verdict;
    this.#session = session;
    this.#args = args;
  }

  /** Runs the tool with the approved arguments, and reports how it went. Throws `Denied`. */
  async run(tool: (args: A) => unknown, reading: Reading = {}): Promise<unknown> {
    if (!this.verdict.allowed) throw new Denied(this.verdict);
    let result: unknown;
    try {
      result = await tool(this.verdict.arguments);
    } catch (error) {
      if (!reading.isPause?.(error)) await this.report(textOf(error));
      throw error;
    }
    if (isGenerator(result)) return this.#reporting(result, reading);
    await this.report(reading.failure?.(result));
    return result;
  }

  report(failure?: string): Promise<void> {
    return asking.reportQuietly(this.#session, this.verdict, this.#args.withoutSecrets(failure));
  }

  /** A generator's work is done only as it is read. */
  async *#reporting(stream: AsyncIterable<unknown>, reading: Reading): AsyncGenerator<unknown> {
    try {
      const result = yield* stream;
      await this.report();
      return result;
    } catch (error) {
      if (!reading.isPause?.(error)) await this.report(textOf(error));
      throw error;
    }
  }
}

export function isStream(value: unknown): value is AsyncIterable<unknown> {
  return typeof value === "object" && value !== null && Symbol.asyncIterator in value;
}

export function isGenerator(value: unknown): value is AsyncGenerator {
  return isStream(value) && types.isGeneratorObject(value);
}

function batchOf(step: object): asking.Batch {
  const batch = batches.get(step) ?? new asking.Batch();
  batches.set(step, batch);
  return batch;
}

/** A schema that JSON cannot hold, such as one with a default of infinity, is left out. */
function storable(schema: Fields | undefined): unknown {
  try {
    return schema && plain(schema);
  } catch {
    return undefined;
  }
}

/** As the spec matches a tool's name: `*`, `?` and `[abc]`, in any letter case. */
function matches(pattern: string, name: string): boolean {
  const source = pattern.replace(
    /\[(!?)([^\]\\]+)\]|[^\w]/gu,
    (text, not?: string, set?: string) => {
      if (set) return `[${not ? "^" : ""}${set.replace("^", "\\^")}]`;
      return { "*": ".*", "?": "." }[text] ?? `\\u{${text.codePointAt(0)?.toString(16)}}`;
    },
  );
  return new RegExp(`^${source}$`, "isu").test(name);
}
