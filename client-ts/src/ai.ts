/**
 * The adapter for the Vercel AI SDK.
 *
 * It gates each tool's `execute`. The SDK's own `toolApproval` cannot carry an edit, and its
 * approval is a message that can be sent again.
 */
import { types } from "node:util";
import { asSchema, type JSONValue, jsonSchema, type Tool, type ToolSet } from "ai";
import { type Checked, type Gate, isStream } from "./adapters/gate.ts";
import { type AdapterOptions, gateOf } from "./adapters/options.ts";
import { readIssues, type Validate } from "./adapters/standard-schema.ts";
import { type Fields, stringify } from "./json.ts";

export type { AdapterOptions };

type Execute = NonNullable<Tool["execute"]>;
type Output = Awaited<ReturnType<NonNullable<Tool["toModelOutput"]>>>;

interface Settings {
  tools?: ToolSet | undefined;
  prepareCall?: ((options: never) => unknown) | undefined;
}

// By a gated tool's `execute`: the tool that it was made from.
const originals = new WeakMap<Execute, Tool>();

/**
 * The settings for `generateText`, `streamText` or `ToolLoopAgent`, with every tool gated.
 * It throws if one cannot be, unless that is named in `ungated`.
 */
export async function withHandrail<S extends Settings>(
  settings: S,
  options: AdapterOptions = {},
): Promise<S> {
  const gate = gateOf(options);
  const { prepareCall } = settings;
  const gated = await withGatedTools(settings, gate);
  if (!prepareCall) return gated;
  return {
    ...gated,
    prepareCall: async (call: never) => {
      const prepared = (await prepareCall(call)) as Settings | undefined;
      return prepared && withGatedTools(prepared, gate);
    },
  };
}

async function withGatedTools<S extends Settings>(settings: S, gate: Gate): Promise<S> {
  if (!settings.tools) return settings;
  const tools = Object.entries(settings.tools as Record<string, Tool>);
  const bare = tools.filter(([name, tool]) => gate.exempts(name) || !runsHere(tool));
  const names = bare.map(([name]) => name);
  await gate.requireExempt(names, "They do not run through an `execute` in this process.");
  const gated = tools.map(([name, t]) => [
    name,
    names.includes(name) ? t : gateTool(name, t, gate),
  ]);
  return { ...settings, tools: Object.fromEntries(gated) };
}

/** A provider may run a tool itself, and the SDK makes a new `execute` for one that calls others. */
function runsHere(tool: Tool): boolean {
  const isCaller = "experimental_toolCaller" in tool;
  return typeof tool.execute === "function" && !tool.isProviderExecuted && !isCaller;
}

function gateTool(name: string, given: Tool, gate: Gate): Tool {
  // A tool that is gated already would ask twice, so it is gated afresh.
  const earlier = originals.get(given.execute as Execute);
  const tool = { ...given, ...earlier } as Tool;
  const [schema, run] = [asSchema(tool.inputSchema), tool.execute as Execute];
  // Both are by the validated input, which the SDK hands to each of a tool's functions.
  const sentFor = new WeakMap<object, unknown>();
  const checkedFor = new WeakMap<object, Checked<unknown>>();

  const start = async (...[input, options]: Parameters<Execute>) => {
    const checked = await gate.check({
      tool: name,
      input,
      sent: sentFor.get(input),
      validate: validatorOf(schema),
      schema: (await schema.jsonSchema) as Fields,
      step: options.messages,
      signal: options.abortSignal,
    });
    checkedFor.set(Object(input), checked);
    return checked.run((approved) => run.call(tool, approved, options));
  };
  // The SDK looks at what `execute` returns, before any wait, to tell whether the tool streams.
  const execute: Execute = types.isGeneratorFunction(run)
    ? async function* (input, options) {
        yield* (await start(input, options)) as AsyncIterable<unknown>;
      }
    : async (input, options) => lastOf(await start(input, options));
  const { inputSchema, toModelOutput } = tool;
  originals.set(execute, { inputSchema, toModelOutput, execute: run } as Tool);

  return {
    ...tool,
    execute,
    inputSchema: jsonSchema(() => schema.jsonSchema, {
      validate: async (sent) => {
        const result = (await schema.validate?.(sent)) ?? { success: true, value: sent };
        if (result.success) sentFor.set(Object(result.value), sent);
        return result;
      },
    }),
    toModelOutput: async (call) => {
      const verdict = checkedFor.get(call.input)?.verdict;
      const input = verdict?.arguments ?? call.input;
      const output = (await toModelOutput?.({ ...call, input })) ?? asOutput(call.output);
      return verdict?.note ? withNote(verdict.note, output) : output;
    },
  } as Tool;
}

function validatorOf(schema: ReturnType<typeof asSchema>): Validate | undefined {
  const { validate } = schema;
  if (!validate) return undefined;
  return async (input) => {
    const result = await validate(input);
    if (result.success) return { value: result.value };
    const { issues, cause, message } = result.error as Error & { issues?: unknown };
    return readIssues([issues, cause].find(Array.isArray) ?? [{ message }]);
  };
}

async function lastOf(result: unknown): Promise<unknown> {
  if (!isStream(result)) return result;
  let last: unknown;
  for await (last of result);
  return last;
}

function asOutput(result: unknown): Output {
  if (typeof result === "string") return { type: "text", value: result };
  return { type: "json", value: JSON.parse(stringify(result ?? null)) as JSONValue };
}

function withNote(note: string, output: Output): Output {
  switch (output.type) {
    case "text":
    case "error-text":
      return { ...output, value: `${note}\n\n${output.value}` };
    case "json":
    case "error-json":
      return { ...output, value: { note, result: output.value } };
    case "content":
      return { ...output, value: [{ type: "text", text: note }, ...output.value] };
    default:
      return output;
  }
}
