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
import { secretMarks } from "./adapters/zod.ts";
import { HandrailError } from "./errors.ts";
import { at, type Fields, mapFields, stringify } from "./json.ts";

export type { AdapterOptions };

type Execute = NonNullable<Tool["execute"]>;
type Output = Awaited<ReturnType<NonNullable<Tool["toModelOutput"]>>>;

type Callback = ((event: never) => unknown) | undefined;
type Refine = (input: unknown) => unknown;

interface Settings {
  tools?: ToolSet | undefined;
  prepareCall?: Callback;
  prepareStep?: Callback;
  onStart?: Callback;
  experimental_onStart?: Callback;
  experimental_refineToolInput?: object | undefined;
}

// By a gated tool's `execute`: the tool that it was made from.
const originals = new WeakMap<Execute, Tool>();
// By a validated input, which the SDK hands to each of a tool's functions: what the model sent.
const sentFor = new WeakMap<object, unknown>();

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
  const known: Known = { names: new Set(), exempt: new Set(), later: new Set() };
  const gated = {
    ...(await withGatedTools(settings, gate, known)),
    ...refusingLaterTools(settings, known),
  };
  if (!prepareCall) return gated;
  return {
    ...gated,
    prepareCall: async (call: never) => {
      const prepared = (await prepareCall(call)) as Settings | undefined;
      return prepared && withGatedTools(prepared, gate, known);
    },
  };
}

/** The names of tools: all that went through `withHandrail`, the unchecked ones, and any added since. */
type Known = Record<"names" | "exempt" | "later", Set<string>>;

async function withGatedTools<S extends Settings>(
  settings: S,
  gate: Gate,
  known: Known,
): Promise<S> {
  const tools = Object.entries((settings.tools ?? {}) as Record<string, Tool>);
  const bare = tools.filter(([name, tool]) => gate.exempts(name) || !runsHere(tool));
  const names = bare.map(([name]) => name);
  await gate.requireExempt(names, "They do not run through an `execute` in this process.");
  for (const name of names) known.exempt.add(name);
  for (const [name] of tools) known.names.add(name);
  const refiners = { ...settings.experimental_refineToolInput };
  const gated = tools.map(([name, tool]) => [
    name,
    names.includes(name) ? tool : gateTool(name, tool, gate, at(refiners, name) as Refine),
  ]);
  return {
    ...settings,
    ...(settings.tools && { tools: Object.fromEntries(gated) }),
    experimental_refineToolInput: refusingLaterCalls(mapFields(refiners, keepingSent), known),
  };
}

/** Only `onStart` is shown the tools of a call, and the SDK drops its errors, so `prepareStep` throws. */
function refusingLaterTools(settings: Settings, { exempt, later }: Known): Settings {
  const { prepareStep, onStart = settings.experimental_onStart } = settings;
  return {
    onStart: (event: never) => {
      const tools = Object.entries((at(event, "tools") ?? {}) as Record<string, Tool>);
      for (const [name, { execute }] of tools) {
        if (!originals.has(execute as Execute) && !exempt.has(name)) later.add(name);
      }
      return onStart?.(event);
    },
    prepareStep: (step: never) => (later.size ? refuse(...later) : prepareStep?.(step)),
  };
}

/** A program may replace those two callbacks. The SDK still looks up a refiner for each call. */
function refusingLaterCalls(refiners: Fields, { names, later }: Known): Fields {
  const isKnown = (name: string) => names.has(name) && !later.has(name);
  return new Proxy(refiners, {
    get: (_, name: string) => (isKnown(name) ? at(refiners, name) : () => refuse(name)),
    getOwnPropertyDescriptor: (_, name: string) =>
      Reflect.getOwnPropertyDescriptor(refiners, name) ?? { configurable: true },
  });
}

function refuse(...tools: string[]): never {
  throw new HandrailError(
    `Handrail would not see the calls of these tools: ${tools.join(", ")}.` +
      " Put them in the settings before `withHandrail`.",
  );
}

function keepingSent(refine: unknown): unknown {
  if (typeof refine !== "function") return refine;
  return async (input: object) => {
    const refined = await refine(input);
    sentFor.set(Object(refined), sentFor.get(input) ?? input);
    return refined;
  };
}

/** A provider may run a tool itself, and the SDK makes a new `execute` for one that calls others. */
function runsHere(tool: Tool): boolean {
  const isCaller = "experimental_toolCaller" in tool;
  return typeof tool.execute === "function" && !tool.isProviderExecuted && !isCaller;
}

function gateTool(name: string, given: Tool, gate: Gate, refine?: Refine): Tool {
  // A tool that is gated already would ask twice, so it is gated afresh.
  const earlier = originals.get(given.execute as Execute);
  const tool = { ...given, ...earlier } as Tool;
  const [schema, run] = [asSchema(tool.inputSchema), tool.execute as Execute];
  const checkedFor = new WeakMap<object, Checked<unknown>>(); // by the validated input
  const role = schema.validate ? "validate" : "check";

  const start = async (...[input, options]: Parameters<Execute>) => {
    const checked = await gate.check({
      tool: name,
      input,
      sent: sentFor.get(input),
      ...((schema.validate || refine) && { [role]: validatorOf(schema, refine) }),
      code: run,
      schema: (await schema.jsonSchema) as Fields,
      marks: secretMarks(tool.inputSchema),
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

function validatorOf(schema: ReturnType<typeof asSchema>, refine?: Refine): Validate {
  return async (input) => {
    const result = (await schema.validate?.(input)) ?? { success: true, value: input };
    if (result.success) return { value: refine ? await refine(result.value) : result.value };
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
