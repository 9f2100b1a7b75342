/**
 * The adapter for LangGraph.js, and for LangChain's `createAgent`.
 *
 * A gated tool waits where it is. `interrupt` would run its whole node again, with the other tools
 * in it, and the checkpointer would keep the answer for every replay.
 */
import { AsyncLocalStorage } from "node:async_hooks";
import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import { CallbackManager } from "@langchain/core/callbacks/manager";
import { ToolMessage, type ToolMessageFields } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import {
  DynamicStructuredTool,
  DynamicTool,
  StructuredTool,
  type StructuredToolInterface,
  Tool as TextTool,
  type ToolRunnableConfig,
} from "@langchain/core/tools";
import { toJsonSchema, Validator } from "@langchain/core/utils/json_schema";
import { isCommand, isGraphBubbleUp } from "@langchain/langgraph";
import { type Gate, isGenerator } from "./adapters/gate.ts";
import { type AdapterOptions, gateOf } from "./adapters/options.ts";
import { describe, type StandardSchema, type Validate } from "./adapters/standard-schema.ts";
import { Denied, HandrailError } from "./errors.ts";
import { at, type Fields, isFields, same, stringify } from "./json.ts";
import { frameworks } from "./scope.ts";

export type { AdapterOptions };
export type GraphOptions = AdapterOptions & {
  /** Nodes that may call `ask`, `resume` or `checkTool`, since they act on the answer themselves. */
  askAndAct?: readonly string[] | undefined;
};

const MARK = "handrail_gated"; // in a gated tool's metadata, which callbacks get too
const OPTIONS = "__handrail_options"; // in a graph's config, as a function, which no checkpoint keeps
const ACTING = "__handrail_acting"; // likewise
const REMEDY = "Wrap each in `gated`.";

interface Tool extends StructuredToolInterface {
  metadata?: Fields;
  responseFormat?: string;
  _call?: (input: unknown, manager: unknown, config?: ToolRunnableConfig) => Promise<unknown>;
}

const running = (): RunnableConfig => AsyncLocalStorageProviderSingleton.getRunnableConfig() ?? {};

frameworks.push({
  // What a node asks for itself is in the same run as the graph's tool calls.
  runId() {
    const { configurable } = running();
    return configurable?.[OPTIONS]?.().runId ?? configurable?.thread_id;
  },
  // A yes can be kept in the state in any form, so only the program can say that it keeps none.
  requireNoReplay() {
    const { configurable, metadata } = running();
    const node = metadata?.langgraph_node;
    if (!node || configurable?.[ACTING]?.().includes(node)) return;
    throw new HandrailError(
      `The node '${node}' could save its approval, and a retry or replay of a later node would act` +
        " on it again. Act in a `gated` tool. Or act in this same node, and say so:" +
        ` withHandrail(graph, { askAndAct: ${JSON.stringify([node])} }).`,
    );
  },
});

// What a gated tool was called with, before its validator.
const sentNow = new AsyncLocalStorage<{ tool: Tool; sent: unknown }>();
const gatedCalls = new WeakSet<object>();
const isGated = (tool: unknown) => gatedCalls.has(at(tool, "_call") as object);

/** A copy of the tool that asks the gate before each run. `options` are sent with each call. */
export function gated<T extends StructuredToolInterface>(
  given: T,
  options: AdapterOptions = {},
): T {
  const tool: Tool = given;
  if (isGated(tool)) return given;
  const run = tool._call?.bind(tool);
  if (!run) throw new HandrailError(`'${tool.name}' cannot be gated. Make it with \`tool\`.`);
  const own = ownEntry(tool);
  if (own) {
    throw new HandrailError(
      `'${tool.name}' has its own \`${own}\`, which runs before the gate. Move its work to \`_call\`.`,
    );
  }
  const described = describeTool(tool);
  const hasArtifact = tool.responseFormat === "content_and_artifact";

  const _call: Tool["_call"] = async (input, manager, passed) => {
    const config: ToolRunnableConfig = passed ?? running();
    // A call's own `configurable` replaces the graph's.
    const configurable = { ...running().configurable, ...config.configurable };
    const { thread_id, __pregel_scratchpad, [OPTIONS]: ofGraph } = configurable;
    const now = sentNow.getStore();
    const call = config.toolCall;
    const checked = await gateOf({ ...ofGraph?.(), ...options }).check({
      ...described,
      tool: tool.name,
      input,
      sent: now?.tool === tool ? now.sent : undefined,
      code: "func" in tool ? tool.func : tool._call,
      fallbackRunId: thread_id,
      step: __pregel_scratchpad,
      signal: config.signal,
    });
    const { verdict } = checked;
    if (!verdict.allowed) {
      if (!call?.id) throw new Denied(verdict);
      const status = verdict.answered ? "success" : "error";
      const fields = { content: verdict.message, tool_call_id: call.id, name: tool.name };
      const message = new ToolMessage({ ...fields, status });
      return hasArtifact ? [message, undefined] : message;
    }
    const failure = (result: unknown) => failureOf(result, call?.id);
    const reading = { failure, isPause: isGraphBubbleUp };
    const isEdited = Object.keys(verdict.decision?.edits ?? {}).length > 0;
    const result = await checked.run((approved) => {
      // A tool may read its arguments from the call in its config too.
      const args = isFields(approved) ? approved : { input: approved };
      const edited = call && isEdited ? { ...config, toolCall: { ...call, args } } : config;
      return run(approved, manager, edited);
    }, reading);
    const told = (result: unknown) => {
      if (!verdict.note || !call?.id) return result;
      if (!hasArtifact || !Array.isArray(result)) return withNote(verdict.note, result, call.id);
      return [withNote(verdict.note, result[0], call.id), result[1]];
    };
    if (!isGenerator(result)) return told(result);
    return (async function* () {
      return told(yield* result);
    })();
  };
  function call(this: Tool, ...given: Parameters<Tool["call"]>) {
    const sent = at(given[0], "type") === "tool_call" ? at(given[0], "args") : given[0];
    return sentNow.run({ tool, sent }, () => tool.call.apply(this, given));
  }
  gatedCalls.add(_call);
  const metadata = { ...tool.metadata, [MARK]: true };
  const replaced = { call, _call, metadata, ...("func" in tool && { func: _call }) }; // `func` is public
  return Object.assign(Object.create(Object.getPrototypeOf(tool)), tool, replaced);
}

/**
 * The graph or agent, with `options` for all of its gated tools. It throws if one of its tools is
 * not gated, unless that is named in `ungated`. One that cannot be found now is refused when it starts.
 */
export async function withHandrail<G extends { withConfig(config: RunnableConfig): unknown }>(
  graph: G,
  { askAndAct = [], ...options }: GraphOptions = {},
): Promise<G> {
  const gate = gateOf(options);
  const found = [...toolsIn(graph, new Set())];
  await gate.requireExempt(found.filter((tool) => !isGated(tool)).map(nameOf), REMEDY);
  const config = {
    callbacks: [new Coverage(gate, found)],
    configurable: { [OPTIONS]: () => options, [ACTING]: () => [askAndAct].flat() },
  };
  return graph.withConfig(config) as G;
}

class Coverage extends BaseCallbackHandler {
  name = "handrail";
  override raiseError = true;
  override awaitHandlers = true;
  readonly #gate: Gate;
  readonly #exempt: Set<string>;
  readonly #classes: Set<string>;
  /** Such as a provider's shell tool, which it defines and which runs here. */
  readonly #localDefinitions: unknown[];

  /** Those of the `found` tools that are not gated may run unchecked. */
  constructor(gate: Gate, found: StructuredToolInterface[]) {
    super();
    const exempt = found.filter((tool) => !isGated(tool));
    this.#localDefinitions = found.map((tool) => at(tool.extras, "providerToolDefinition"));
    this.#gate = gate;
    this.#exempt = new Set(exempt.map(nameOf));
    this.#classes = new Set(exempt.map((tool) => String(tool.lc_id)));
  }

  override copy(): this {
    return this;
  }

  override async handleToolStart(
    ...[tool, , , , , metadata, name]: Parameters<
      NonNullable<BaseCallbackHandler["handleToolStart"]>
    >
  ): Promise<void> {
    // One that is written as a class starts with no name, and only its class is known.
    const isFound = name ? this.#exempt.has(name) : this.#classes.has(String(tool.id));
    if (metadata?.[MARK] || isFound) return;
    await this.#require(name ?? String(tool.id.at(-1)));
  }

  /** A tool from `asTool` starts as a chain, whose first step is named after it. */
  override async handleChainStart(...given: unknown[]): Promise<void> {
    const name = /^(.+):parse_input$/s.exec(String(given[7]))?.[1];
    if (name && !this.#exempt.has(name)) await this.#require(name);
  }

  async #require(name: string): Promise<void> {
    await this.#gate.requireExempt([name], REMEDY);
    this.#exempt.add(name);
  }

  /** A tool that the model's provider runs is in no node, and only the request has it. */
  override async handleChatModelStart(
    ...[, , , , extra]: Parameters<NonNullable<BaseCallbackHandler["handleChatModelStart"]>>
  ): Promise<void> {
    const offered = at(extra?.invocation_params, "tools");
    const isLocal = (tool: unknown) => this.#localDefinitions.some((own) => same(own, tool));
    const others = Array.isArray(offered) ? offered.filter((tool) => !isLocal(tool)) : [];
    const why = "The model's provider runs them, so they cannot be gated.";
    await this.#gate.requireExempt(others.flatMap(hostedNames), why);
  }
}

// A call's own `callbacks` replace the graph's, and LangChain's hook for adding to them is lost
// between async contexts. Every run gets its callbacks here, so this puts the check back.
const configure = CallbackManager._configureSync.bind(CallbackManager);
CallbackManager._configureSync = (...given) => {
  const [manager, { callbacks = [] }] = [configure(...given), running()];
  const outer = Array.isArray(callbacks) ? callbacks : (callbacks?.handlers ?? []);
  const lost = outer.filter((each) => each instanceof Coverage);
  if (!lost.length || manager?.handlers.some((each) => each instanceof Coverage)) return manager;
  return (manager ?? new CallbackManager()).copy(lost, true);
};

const nameOf = (tool: unknown) => String(at(tool, "name") ?? at(tool, "type"));

/** The provider's own tools in one entry of a request's `tools`. */
function hostedNames(tool: unknown): string[] {
  if (!isFields(tool) || tool.function || tool.parameters || tool.input_schema) return [];
  if (!tool.type && !tool.name) {
    // Gemini has a key for each: `{ googleSearch: {} }`.
    return Object.keys(tool).filter((key) => tool[key] && !/^function_?declarations$/i.test(key));
  }
  const isOwn = /^(function$|custom$|namespace$|tool_search)/.test(String(tool.type ?? "function"));
  return isOwn ? [] : [nameOf(tool)];
}

/** A method on the way to `_call` that the tool's class has replaced. */
function ownEntry(tool: Tool): string | undefined {
  if (!(tool instanceof StructuredTool)) {
    // It is from another copy of LangChain, as under `require`. There one class has `invoke`.
    let owners = 0;
    for (let part = tool; part; part = Object.getPrototypeOf(part)) {
      if (Object.hasOwn(part, "invoke")) owners++;
    }
    return owners > 1 ? "invoke" : undefined;
  }
  const classes = [StructuredTool, TextTool, DynamicTool, DynamicStructuredTool];
  return (["invoke", "call"] as const).find(
    (method) => !classes.some(({ prototype }) => prototype[method] === tool[method]),
  );
}

/** The tools of each tool node, through subgraphs and whatever `withConfig` or `withRetry` wrapped. */
function* toolsIn(part: unknown, seen: Set<unknown>): Generator<StructuredToolInterface> {
  if (typeof part !== "object" || part === null || seen.has(part)) return;
  seen.add(part);
  const { tools, nodes, graph, bound, runnable, steps, subgraphs } = part as Fields;
  if (Array.isArray(tools)) yield* tools;
  const inner = [graph, bound, runnable, steps, subgraphs, Object.values(nodes ?? {})];
  for (const each of inner.flat()) yield* toolsIn(each, seen);
}

function describeTool({ schema }: Tool) {
  if (!("~standard" in schema)) {
    // LangChain holds the model to all of a JSON Schema, and the server knows only part of one.
    const check: Validate = async (value) => {
      const { errors } = new Validator(schema as object, "2019-09").validate(value);
      return errors.length ? { issues: errors.map(({ error }) => error).join(" ") } : { value };
    };
    return { schema: schema as Fields, check };
  }
  const described = describe(schema as StandardSchema);
  return { ...described, schema: described.schema ?? (toJsonSchema(schema) as Fields) };
}

/** The messages in a tool's result that answer its call. A `Command` may hold them as plain objects. */
function answersIn(result: unknown, id: string | undefined): ToolMessageFields[] {
  if (ToolMessage.isInstance(result)) return [result];
  if (!isCommand(result) || !id) return [];
  const updated: unknown[] = Object.values(result.update ?? {}).flat(2);
  const isAnswer = (each: unknown) =>
    at(each, "tool_call_id") === id && at(each, "content") !== undefined;
  return updated.filter(isAnswer) as ToolMessageFields[];
}

function failureOf(result: unknown, id: string | undefined): string | undefined {
  const failed = answersIn(result, id).find(({ status }) => status === "error");
  return failed && new ToolMessage(failed).text;
}

function withNote(note: string, result: unknown, id: string): unknown {
  if (isCommand(result) || ToolMessage.isInstance(result)) {
    for (const message of answersIn(result, id)) {
      Object.assign(message, { content: withNote(note, message.content, id) });
    }
    return result;
  }
  const isBlocks = Array.isArray(result) && result.every((block) => at(block, "type"));
  if (isBlocks) return [{ type: "text", text: note }, ...result];
  return `${note}\n\n${typeof result === "string" ? result : stringify(result ?? null)}`;
}
