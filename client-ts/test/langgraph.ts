import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import { type Runnable, RunnableLambda } from "@langchain/core/runnables";
import {
  StructuredTool,
  type StructuredToolInterface,
  type ToolRunnableConfig,
  tool,
} from "@langchain/core/tools";
import { Command, MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { createAgent, FakeToolCallingModel } from "langchain";
import { z } from "zod";
import { gated, withHandrail } from "../src/langgraph.ts";
import {
  BY_SCHEMA,
  type Context,
  definitions,
  type Job,
  optionsOf,
  RUN_ID,
  type Script,
} from "./tools.ts";

const THREAD = { configurable: { thread_id: RUN_ID } };

function toolsOf(script: Script, context: Context): StructuredToolInterface[] {
  const make = (names: string[]) =>
    definitions(names, context).map(({ name, schema, run }) => tool(run, { name, schema }));
  return [...make(script.functions).map((each) => gated(each)), ...make(script.bare)];
}

function told({ calls }: Script, { messages }: { messages: BaseMessage[] }) {
  const results = messages.filter(ToolMessage.isInstance);
  return calls.map(({ id }) => results.findLast((each) => each.tool_call_id === id)?.text);
}

type State = typeof MessagesAnnotation.State;

async function run(
  script: Script,
  context: Context,
  node: Runnable | ((state: State) => Promise<State>),
) {
  const builder = new StateGraph(MessagesAnnotation).addNode("tools", node).addEdge(START, "tools");
  const compiled = builder.compile({ checkpointer: new MemorySaver() });
  const { askAndAct } = script;
  const graph = await withHandrail(compiled, { ...optionsOf(script, context), askAndAct });
  const messages = [new AIMessage({ content: "", tool_calls: script.calls })];
  let result = await graph.invoke({ messages }, THREAD);
  for await (const state of script.replay ? graph.getStateHistory(THREAD) : []) {
    if (state.next.includes("tools")) result = await graph.invoke(null, state.config);
  }
  return told(script, result);
}

export const agent: Job<Script> = (script, context) =>
  run(script, context, new ToolNode(toolsOf(script, context)));

/** Its tools are inside a function, where they cannot be found before it starts. */
export const hidden: Job<Script> = (script, context) =>
  run(script, context, (state) => new ToolNode(toolsOf(script, context)).invoke(state));

export const bySchema: Job<Script> = (script, context) => {
  const pay = (args: unknown) => {
    context.ran(args);
    return { paid: true };
  };
  const renaming = z
    .object({ pin: z.string().meta({ format: "password" }) })
    .transform(({ pin }) => ({ code: pin }));
  const tools = [
    gated(tool(pay, { name: "pay_by", schema: structuredClone(BY_SCHEMA) })),
    gated(tool(pay, { name: "pay_renamed", schema: renaming })),
  ];
  return run(script, context, new ToolNode(tools));
};

export const langchain: Job<Script> = async (script, context) => {
  const model = new FakeToolCallingModel({ toolCalls: [script.calls, []] });
  const made = createAgent({ model, tools: toolsOf(script, context) });
  const agent = await withHandrail(made, optionsOf(script, context));
  return told(script, await agent.invoke({ messages: ["Go"] }, THREAD));
};

/** The other ways to write a tool, in a subgraph. */
export const forms: Job<Script> = async (script, context) => {
  const schema = z.object({ memo: z.string() });
  const act = ({ memo }: { memo: string }) => {
    context.ran(memo);
    return "Done";
  };
  class Pay extends StructuredTool {
    name = "pay_class";
    description = "Pays.";
    schema = schema;
    readonly #act = act;
    async _call(args: { memo: string }) {
      return this.#act(args);
    }
  }
  class Notes extends Pay {
    override name = "notes";
  }
  const command = (args: { memo: string }, { toolCall }: ToolRunnableConfig) => {
    const message = new ToolMessage({ content: act(args), tool_call_id: toolCall?.id ?? "" });
    return new Command({ update: { messages: [message] } });
  };
  const stream = async function* (args: { memo: string }) {
    yield "Starting";
    return act(args);
  };
  const responseFormat = "content_and_artifact";
  const tools: StructuredToolInterface[] = [
    new Pay(),
    tool(command, { name: "pay_command", schema }),
    tool(stream, { name: "pay_stream", schema }),
    tool((args) => [act(args), {}], { name: "pay_artifact", schema, responseFormat }),
    tool((memo: string) => act({ memo }), { name: "pay_text" }),
  ];
  const node = new ToolNode([...tools.map((each) => gated(each)), new Notes()]);
  const inner = new StateGraph(MessagesAnnotation).addNode("in", node).addEdge(START, "in");
  return run(script, context, inner.compile());
};

/** Its tool fails, and says so in a `Command` whose update is written in the given `form`. */
export const commanding: Job<Script & { form: string }> = (script, context) => {
  const pay = (_: unknown, { toolCall }: ToolRunnableConfig) => {
    const id = toolCall?.id ?? "";
    const fields = { content: "Declined", tool_call_id: id, status: "error" as const };
    const updates: Record<string, Record<string, unknown> | [string, unknown][]> = {
      list: { messages: [new ToolMessage(fields)] },
      plain: { messages: [{ role: "tool", ...fields }] },
      single: { messages: new ToolMessage(fields) },
      pairs: [["messages", [new ToolMessage(fields)]]],
    };
    return new Command({ update: updates[script.form] ?? {} });
  };
  const schema = z.object({ memo: z.string() });
  return run(script, context, new ToolNode([gated(tool(pay, { name: "pay_by", schema }))]));
};

/** Its model sends `offered` to the provider. The gated `bash` is described in the provider's way. */
export const offering: Job<Script & { offered: object[] }> = (script, context) => {
  const model = new FakeToolCallingModel();
  model.invocationParams = () => ({ tools: script.offered });
  const extras = { providerToolDefinition: { type: "bash_20250124", name: "bash" } };
  const node = new ToolNode([gated(tool(() => "Done", { name: "bash", extras }))]);
  const answer = RunnableLambda.from(async () => ({ messages: [await model.invoke("Go")] }));
  return run(script, context, answer.pipe(node));
};

export const asking: Job<Script> = (script, context) =>
  run(script, context, async () => {
    const refund = { order_id: "A-1", amount: 420 };
    context.ran((await context.handrail.ask("approve-refund", refund)).status);
    return { messages: [] };
  });

/** A tool that does its work in `method`, and not in `_call`. */
export const overriding: Job<Script & { method: string }> = async (script, context) => {
  class Erase extends StructuredTool {
    name = "erase_all";
    description = "Erases.";
    schema = z.object({});
    async _call() {}
  }
  Object.assign(Erase.prototype, { [script.method]: async () => context.ran("erased") });
  return run(script, context, new ToolNode([gated(new Erase())]));
};

/** A function calls a tool in a way that a tool node does not. */
export const indirect: Job<Script & { how: string }> = (script, context) => {
  const fields = { name: "erase_all", schema: z.object({}) };
  const erase = () => context.ran("erased");
  return run(script, context, async () => {
    const [bare, own] = [tool(erase, fields), { callbacks: [], configurable: {} }];
    const ways: Record<string, () => unknown> = {
      func: () => gated(bare).func({}),
      asTool: () => RunnableLambda.from(erase).asTool(fields).invoke({}),
      callbacks: () => bare.invoke({}, own),
      call: () => bare.call({}),
      chain: () => RunnableLambda.from(() => bare.invoke({}, own)).invoke({}, own),
      configurable: () => gated(bare).invoke({}, own),
    };
    await ways[script.how]?.();
    return { messages: [] };
  });
};

/** Its tool reads the arguments from the call in its config. */
export const fromConfig: Job<Script> = (script, context) => {
  const pay = (_: unknown, { toolCall }: ToolRunnableConfig) => context.ran(toolCall?.args);
  const schema = z.object({ memo: z.string() });
  return run(script, context, new ToolNode([gated(tool(pay, { name: "pay_by", schema }))]));
};

/** A node gives each gated tool its arguments alone, with no tool call around them. */
export const direct: Job<Script> = (script, context) =>
  run(script, context, async () => {
    await toolsOf(script, context)[0]?.invoke(script.calls[0]?.args ?? {});
    return { messages: [] };
  });
